package gpu_test

import (
	"reflect"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

type watchLog struct {
	blocks  []gpu.BlockStay
	samples []gpu.Totals
	ended   int
}

func (l *watchLog) BlockEnded(b gpu.BlockStay)   { l.blocks = append(l.blocks, b) }
func (l *watchLog) WorkEnded(uint64, *gpu.Event) { l.ended++ }
func (l *watchLog) Sample(t gpu.Totals) gpu.Cycle {
	l.samples = append(l.samples, t)
	return t.Now + 500
}

func TestWatchingChangesNothingAndMissesNothing(t *testing.T) {
	const blocks = 2000
	run := func(options gpu.Options) *gpu.KernelResult {
		spec, err := gpu.LoadSpec("a100")
		if err != nil {
			t.Fatal(err)
		}
		d, err := gpu.New(spec, options)
		if err != nil {
			t.Fatal(err)
		}
		defer d.Close() //nolint:errcheck // its kernel has ended
		_, err = d.Launch(kernel.Build(kernel.Launch{Grid: kernel.Linear(blocks), Block: kernel.Linear(256)}, func(w *kernel.Builder) {
			w.Strided("LDG.E", uint64(1<<32+4*w.Thread), 4, 8, 2)
			w.Op("FADD", 8, 8)
		}))
		if err != nil {
			t.Fatal(err)
		}
		event, err := d.Advance(t.Context(), gpu.Never)
		if err != nil {
			t.Fatal(err)
		}
		return event.Kernel
	}
	var one, two watchLog
	unwatched := run(gpu.Options{})
	if watched := run(gpu.Options{Watcher: &one, Threads: 1}); !reflect.DeepEqual(watched, unwatched) {
		t.Errorf("watched: %+v\nunwatched: %+v", watched, unwatched)
	}
	if run(gpu.Options{Watcher: &two, Threads: 2}); !reflect.DeepEqual(one, two) {
		t.Error("the watcher was told other things on two threads")
	}
	if len(one.blocks) != blocks || one.ended != 1 || len(one.samples) < 4 {
		t.Errorf("saw %d blocks, %d ends and %d samples", len(one.blocks), one.ended, len(one.samples))
	}
	want := gpu.Totals{Now: unwatched.Start + unwatched.Cycles, WarpInstructions: unwatched.WarpInstructions,
		L2Sectors: unwatched.L2.ReadSectors, DRAM: unwatched.DRAM}
	if last := one.samples[len(one.samples)-1]; last != want {
		t.Errorf("the last sample is %+v, want %+v", last, want)
	}
}
