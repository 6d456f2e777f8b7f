package inspect

import (
	"reflect"
	"testing"

	"github.com/warpline/warpline/kernel"
)

func oneWarp(body func(w *kernel.Builder)) kernel.Command {
	return kernel.Launch{Grid: kernel.Linear(1), Block: kernel.Linear(32), SharedBase: 1 << 40, LocalBase: 1 << 41}.Command(body)
}

func TestCounts(t *testing.T) {
	each, all, err := Launches(t.Context(), []kernel.Command{
		oneWarp(func(w *kernel.Builder) {
			w.Loop(3, func(int) { w.Strided("LDG.E", 0x1000, 4, 8, 4) }) // 4 sectors, three times
			w.Strided("STG.E.64", 0x1040, 8, kernel.RZ, 4, 8)            // 8, of which 2 were read
			w.Strided("LD.E", 1<<40, 4, 8, 4)
			w.Strided("ST.E", 1<<41, 0, kernel.RZ, 4, 8)
			w.Masked(0, func() { w.Strided("LDG.E", 0x9000, 4, 8, 4) })
		}),
		oneWarp(func(w *kernel.Builder) {
			w.Masked(0b111, func() { // one lane is null, and one is in a sector that the first kernel read
				w.Scattered("RED.E.ADD", func(lane int) uint64 { return [...]uint64{0, 0x1000, 1 << 32}[lane] }, kernel.RZ, 4, 8)
			})
			w.Op("FFMA", 1, 2, 3, 4)
		}),
	})
	if err != nil {
		t.Fatal(err)
	}
	want := Summary{
		Blocks: 2, WarpInstructions: 9, ThreadInstructions: 7*32 + 3,
		Classes:  []Count{{"memory", 8}, {"fp32", 1}},
		Opcodes:  []Count{{"LDG", 4}, {"FFMA", 1}, {"LD", 1}, {"RED", 1}, {"ST", 1}, {"STG", 1}},
		Accesses: Accesses{Global: 5, Shared: 1, Local: 1}, Footprint: Footprint{Bytes: 11 * 32, ReadBytes: 5 * 32, WrittenBytes: 10 * 32},
	}
	if !reflect.DeepEqual(all, want) {
		t.Errorf("together they are %+v, want %+v", all, want)
	}
	if first, second := each[0].Footprint, each[1].Footprint; first != (Footprint{320, 128, 256}) || second != (Footprint{64, 64, 64}) {
		t.Errorf("their footprints are %+v and %+v", first, second)
	}
}

func TestAStrideCoversWhatItsLanesDo(t *testing.T) {
	for _, stride := range []int32{-64, -4, 0, 4, 20, 32, 33, 36, 4096} {
		const base = 1<<30 - 24 // across two pages
		each, _, err := Launches(t.Context(), []kernel.Command{
			oneWarp(func(w *kernel.Builder) { w.Strided("LDG.E.64", base, stride, 8, 4) }),
			oneWarp(func(w *kernel.Builder) {
				w.Scattered("LDG.E.64", func(lane int) uint64 { return uint64(base + lane*int(stride)) }, 8, 4)
			}),
		})
		if err != nil || each[0].Footprint != each[1].Footprint {
			t.Errorf("a stride of %d gives %+v, %v", stride, each, err)
		}
	}
}
