package kernel_test

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/warpline/warpline/kernel"
)

func ExampleBuild() {
	launch := kernel.Launch{Name: "sum", Grid: kernel.Linear(1), Block: kernel.Linear(8)}
	k := kernel.Build(launch, func(w *kernel.Builder) {
		w.Loop(2, func(i int) {
			w.Strided("LDG.E", 0x1000+uint64(i)*32, 4, 4, 2)
			w.Op("FADD", 6, 6, 4)
		})
	})
	err := kernel.EachBlock(k, func(b *kernel.Block) error {
		return b.Each(0, func(e kernel.Executed) { fmt.Printf("%04x %08x %s\n", e.Instr.PC, e.Mask, e.Instr.Opcode) })
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 0000 000000ff LDG.E
	// 0010 000000ff FADD
	// 0000 000000ff LDG.E
	// 0010 000000ff FADD
}

func TestTheBuilderRefusesWhatIsNoInstruction(t *testing.T) {
	for want, body := range map[string]func(*kernel.Builder){
		"FMA is not a SASS opcode": func(w *kernel.Builder) { w.Op("FMA", 0) },
		"LDG.E needs addresses":    func(w *kernel.Builder) { w.Op("LDG.E", 0) },
		"FADD takes no address":    func(w *kernel.Builder) { w.Strided("FADD", 0, 4, 0) },
		"does not exist":           func(w *kernel.Builder) { w.Op("FADD", 999) },
		"Transfer adds TMA":        func(w *kernel.Builder) { w.Op("UTMALDG.2D", kernel.RZ) },
	} {
		_, err := kernel.Build(kernel.Launch{Grid: kernel.Linear(1), Block: kernel.Linear(1)}, body).NextBlock()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestABoxAndItsListOfElementsCoverTheSameBytes(t *testing.T) {
	box := kernel.Bulk(kernel.Data{}.AppendBox(kernel.Box{Base: 100, Pitch: 50, Rows: 2, RowBytes: 6, Bytes: 24, ElementBytes: 2}, 0, 0))
	list := kernel.Bulk(kernel.Data{}.AppendBulk(box.Info(), box.Addresses()))
	want := []kernel.Span{{Address: 100, Bytes: 6}, {Address: 150, Bytes: 6}}
	if a, b := slices.Collect(box.Runs()), slices.Collect(list.Runs()); !slices.Equal(a, want) || !slices.Equal(b, want) {
		t.Errorf("the box covers %v and the list %v, want %v", a, b, want)
	}
	if info := box.Info(); info.BytesOutOfBounds != 12 || info.Elements != 12 {
		t.Errorf("got %+v, want 12 elements, with 12 bytes out of bounds", info)
	}
}
