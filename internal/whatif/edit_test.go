package whatif

import (
	"io"
	"maps"
	"reflect"
	"testing"

	"github.com/warpline/warpline/kernel"
)

// visited lists every step of a command, with its addresses.
func visited(t *testing.T, c kernel.Command) (steps [][]uint64) {
	t.Helper()
	k, err := c.Open()
	if err == nil {
		err = kernel.EachBlock(k, func(b *kernel.Block) (err error) {
			for warp := 0; warp < len(b.Warps) && err == nil; warp++ {
				err = b.Each(warp, func(e kernel.Executed) {
					step := []uint64{e.Instr.PC, uint64(e.Mask)}
					if e.Access != nil {
						step = append(step, e.Access.Addresses(e.Mask, new([kernel.WarpSize]uint64))...)
					}
					steps = append(steps, step)
				})
			}
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

var oneWarp = kernel.Launch{Grid: kernel.Linear(1), Block: kernel.Linear(kernel.WarpSize)}

func TestCoalescingTouchesTheSameData(t *testing.T) {
	for _, fields := range []int{2, 3, 8, 32} { // of a structure, read one at a time; 32 is a matrix read by columns
		c := oneWarp.Command(func(w *kernel.Builder) {
			w.Loop(fields, func(field int) { w.Strided("LDG.E", uint64(1<<30+4*field), int32(4*fields), 8, 4) })
		})
		touched := func(steps [][]uint64) map[uint64]int {
			counts := map[uint64]int{}
			for _, step := range steps {
				for _, address := range step[2:] {
					counts[address]++
				}
			}
			return counts
		}
		after := visited(t, edit{step: coalesce}.apply(c, []uint64{0}))
		if !maps.Equal(touched(visited(t, c)), touched(after)) {
			t.Errorf("%d fields: other addresses are touched", fields)
		}
		for _, step := range after {
			if step[len(step)-1]-step[2] != 4*(kernel.WarpSize-1) {
				t.Errorf("%d fields: %x is not coalesced", fields, step[2:])
			}
		}
	}
}

func TestPackingKeepsTheWork(t *testing.T) {
	const lanes = 5
	c := kernel.Launch{Grid: kernel.Linear(8), Block: kernel.Linear(128)}.Command(func(w *kernel.Builder) {
		w.Masked(1<<lanes-1, func() { w.Op("FFMA", 8, 8) })
	})
	if got := len(visited(t, edit{step: pack}.apply(c, []uint64{0}))); got != lanes {
		t.Errorf("32 warps of %d lanes became %d full ones", lanes, got)
	}
}

// inPieces hands out a kernel's warps one step at a time, as a long trace comes.
type inPieces struct{ kernel.Kernel }

type pieces struct {
	code []kernel.Instr
	left kernel.Segment
}

func (k inPieces) NextBlock() (*kernel.Block, error) {
	b, err := k.Kernel.NextBlock()
	if err == nil {
		b.Warps[0] = kernel.Warp{Rest: &pieces{b.Code, b.Warps[0].First}}
	}
	return b, err
}

func (p *pieces) NextSegment() (s kernel.Segment, err error) {
	if len(p.left.Steps) == 0 {
		return s, io.EOF
	}
	if s.Steps, p.left.Steps = p.left.Steps[:1], p.left.Steps[1:]; p.code[s.Steps[0].Instr()].Records() > 0 {
		s.Data = p.left.Data.Next()
	}
	return s, nil
}

func TestAWarpInSegmentsIsEditedAsAWholeOneIs(t *testing.T) {
	whole := oneWarp.Command(func(w *kernel.Builder) {
		w.Loop(9, func(i int) {
			w.Masked(0xff, func() { w.Op("FFMA", 8, 8) })
			w.Strided("LDG.E", uint64(1<<30+4*i), 128, 9, 4)
		})
	})
	split := whole
	split.Open = func() (kernel.Kernel, error) {
		k, err := whole.Open()
		return inPieces{k}, err
	}
	e := edit{everywhere: true, step: func(s *step) { pack(s); coalesce(s) }}
	want := visited(t, e.apply(whole, nil))
	if got := visited(t, e.apply(split, nil)); !reflect.DeepEqual(got, want) || len(want) != 9+2 {
		t.Errorf("in segments: %x\nwhole: %x", got, want)
	}
}
