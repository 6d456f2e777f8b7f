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
	run := func(watcher gpu.Watcher, threads int) *gpu.KernelResult {
		d := newDevice(t, testSpec(t), gpu.Options{Threads: threads})
		d.Watch(watcher)
		_, err := d.Launch(kernel.Build(shape(blocks, 8), func(w *kernel.Builder) {
			w.Strided("LDG.E", uint64(base+4*w.Thread), 4, 8, 2)
			w.Op("FADD", 8, 8)
		}))
		check(t, err)
		events, err := drain(d)
		check(t, err)
		return events[0].Kernel
	}
	var one, two watchLog
	unwatched := run(nil, 1)
	if watched := run(&one, 1); !reflect.DeepEqual(watched, unwatched) {
		t.Errorf("watched: %+v\nunwatched: %+v", watched, unwatched)
	}
	if run(&two, 2); !reflect.DeepEqual(one, two) {
		t.Error("the watcher was told other things on two threads")
	}
	if len(one.blocks) != blocks || one.ended != 1 || len(one.samples) < 4 {
		t.Errorf("saw %d blocks, %d ends and %d samples", len(one.blocks), one.ended, len(one.samples))
	}
	want := gpu.Totals{Now: unwatched.Start + unwatched.Cycles, WarpInstructions: unwatched.WarpInstructions,
		Traffic: gpu.Traffic{L2Sectors: unwatched.L2.ReadSectors, DRAMReadSectors: unwatched.DRAM.ReadSectors}}
	if last := one.samples[len(one.samples)-1]; last != want {
		t.Errorf("the last sample is %+v, want %+v", last, want)
	}
}
