package gpu_test

import (
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

func TestThePowerLimitSlowsOnlyTheSMs(t *testing.T) {
	spec := testSpec(t, "sustained_clock_mhz=600", "power_window_us=100")
	wantEqual(t, "the clock with no load", spec.UnderLoad(0, 1e9).ClockMHz, 1000)
	wantEqual(t, "the clock after one window", spec.UnderLoad(1, 100).ClockMHz, 800)
	loaded := spec.UnderLoad(1, 1e9)
	wantEqual(t, "the clock under a long load", loaded.ClockMHz, 600)
	wantEqual(t, "L2's latency", loaded.Microseconds(gpu.Cycle(loaded.L2.LatencyCycles)), 0.2)
	wantNear(t, "L2's bandwidth", loaded.L2.BytesPerCycle*loaded.ClockMHz, 64000, 1e-9)
}

func TestCodeIsFetchedOnceUntilL2IsEmptied(t *testing.T) {
	d, launch := newDevice(t, testSpec(t, "launch.code_prefetch_bytes=1024"), gpu.Options{Threads: 1}), shape(1, 1)
	launch.CodeBytes = 4096
	once := func() gpu.Cycle { return runOn(t, d, launch, func(w *kernel.Builder) { w.Op("EXIT", none) }).Cycles }
	cold, warm := once(), once()
	wantEqual(t, "the wait for four trips to DRAM", cold-warm, 4*500)
	d.FlushL2()
	wantEqual(t, "the time after a flush", once(), cold)
}

// columnOfLines loads a sector from each of 32 lines.
func columnOfLines(opcode string, pitch int32) func(*kernel.Builder, int) {
	return func(w *kernel.Builder, i int) { w.Strided(opcode, base, pitch, kernel.Reg(8+i%64), 2) }
}

func TestASliceTakesItsLeastTimeOverSmallRequests(t *testing.T) {
	spec := testSpec(t, "dram.channels=1", "l2.slices_per_channel=1", "l2.request_cycles=3")
	wantNear(t, "the time of 32 requests", perStep(t, spec, shape(1, 1), columnOfLines("LDG.E.STRONG.GPU", 128)), 32*3, 0.02)
}

func TestHashedSetsHoldAColumnOfAMatrix(t *testing.T) {
	hits := func(set string) int64 {
		spec, load := testSpec(t, "l1.size_kib=32", set), columnOfLines("LDG.E", 2048)
		spec.Shared.CarveoutsKiB = nil
		return run(t, spec, shape(1, 1), func(w *kernel.Builder) {
			w.Loop(2, func(int) { load(w, 0) })
		}).L1.ReadHits
	}
	wantEqual(t, "the hits with hashed sets", hits("l1.hashed_sets=true"), 32)
	wantEqual(t, "the hits with one set of 16 ways", hits("l1.hashed_sets=false"), 0)
}

func TestANarrowDataPathSlowsSharedMemory(t *testing.T) {
	load := func(w *kernel.Builder, i int) { w.Strided("LDS.128", 0, 16, kernel.Reg(8+4*(i%32)), 2) }
	wantNear(t, "the time of four passes", perStep(t, testSpec(t, "shared.extra_pass_cycles=1"), shape(1, 1), load), 8, 0.02)
}

func TestCopiesOfHalfLinesShareCycles(t *testing.T) {
	spec := testSpec(t, "crossbar.bytes_per_cycle=512", "crossbar.credits=4096", "l2.bytes_per_cycle=512", "l2.request_cycles=0")
	copyRows := func(w *kernel.Builder, _ int) {
		w.Loop(16, func(int) {
			w.Shaped("LDGSTS.E.BYPASS.128", func(lane int) uint64 { return base + uint64(lane/4*4096+lane%4*16) }, none, 1, 2)
		})
	}
	wantNear(t, "the time of 8 KiB", perStep(t, spec, shape(1, 1), copyRows), 64, 0.05)
}
