package gpu_test

import (
	"strings"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/kernel"
)

func TestADependentChainTakesItsLatencies(t *testing.T) {
	r := run(t, testSpec(t), shape(1, 1), func(w *kernel.Builder) { w.Loop(10, func(int) { w.Op("FFMA", 1, 1, 2) }) })
	wantEqual(t, "cycles", r.Cycles, 1+10*4)
	wantEqual(t, "warp instructions", r.WarpInstructions, 10)
	wantEqual(t, "thread instructions", r.ThreadInstructions, 320)
	wantEqual(t, "dependency stalls", r.Stalls.Dependency, 9*3)
	wantEqual(t, "FP32 operations", r.Rates.FP32.Count, 640)
}

func TestCyclesOfALoop(t *testing.T) {
	type step = func(w *kernel.Builder, i int)
	rotating := func(i int) kernel.Reg { return kernel.Reg(8 + i%16*4) }
	shared := func(opcode string, stride int32) step {
		return func(w *kernel.Builder, i int) { w.Strided(opcode, 0, stride, rotating(i), 1) }
	}
	for _, c := range []struct {
		name  string
		warps int
		sets  []string
		step  step
		want  float64
	}{
		{"a unit's interval", 1, nil, func(w *kernel.Builder, i int) { w.Op("MUFU", rotating(i), 1) }, 8},
		{"a fractional interval", 1, []string{"ops.fp32.interval_cycles=1.5"}, func(w *kernel.Builder, i int) { w.Op("FFMA", rotating(i), 1) }, 1.5},
		{"an interval beyond the wheel", 8, []string{"ops.special.interval_cycles=100"}, func(w *kernel.Builder, i int) { w.Op("MUFU", rotating(i), 1) }, 200},
		{"a latency beyond the wheel", 1, []string{"ops.fp32.latency_cycles=1000"}, func(w *kernel.Builder, _ int) { w.Op("FFMA", 1, 1) }, 1000},
		{"register ports", 1, []string{"ops.fp32.interval_cycles=1", "sm.operand_ports=4"}, func(w *kernel.Builder, i int) { w.Op("FFMA", rotating(i), 1, 2, 3) }, 1.25},
		{"two warps a sub-core", 8, nil, func(w *kernel.Builder, i int) { w.Op("FFMA", rotating(i), 1) }, 4},
		{"one unit for four sub-cores", 4, []string{"units.fp64=1"}, func(w *kernel.Builder, i int) { w.Op("DFMA", rotating(i), 2) }, 16},
		{"the upper half of a wide result", 1, nil, func(w *kernel.Builder, _ int) { w.Op("IMAD.WIDE", 2, 3) }, 4},
		{"the zero register", 1, nil, func(w *kernel.Builder, _ int) { w.Op("IADD3", none, none) }, 2},
		{"a tensor chain", 1, nil, func(w *kernel.Builder, _ int) { w.Op("HMMA.16816.F32", 8, 0, 4, 8) }, 8 + 17},
		{"tensor throughput", 1, nil, func(w *kernel.Builder, i int) { w.Op("HMMA.16816.F32", rotating(i), 0, 4, rotating(i)) }, 16 * 8 * 16 / 256},
		{"a taken branch", 1, nil, func(w *kernel.Builder, _ int) { w.Op("BRA", none) }, 11},
		{"a branch not taken", 1, nil, func(w *kernel.Builder, _ int) { w.Masked(0, func() { w.Op("BRA", none) }) }, 2},
		{"a barrier", 4, nil, func(w *kernel.Builder, _ int) { w.Op("BAR.SYNC", none) }, 20},
		{"a chain of shared loads", 1, nil, func(w *kernel.Builder, _ int) { w.Strided("LDS", 0, 4, 1, 1) }, 24},
		{"no bank conflict", 4, nil, shared("STS", 4), 4},
		{"a broadcast", 8, nil, shared("LDS", 0), 8},
		{"a two-way conflict", 4, nil, shared("LDS", 8), 4 * 2},
		{"a 32-way conflict", 4, nil, shared("LDS", 128), 4 * 32},
		{"a padded row", 8, nil, shared("LDS", 132), 8},
		{"16 bytes a lane", 4, nil, shared("LDS.128", 16), 4 * 4},
		{"atomics on one word", 1, nil, shared("ATOMS.ADD", 0), 32},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantNear(t, "cycles a step", perStep(t, testSpec(t, c.sets...), shape(1, c.warps), c.step), c.want, 0.02)
		})
	}
}

func TestSchedulersChooseInTheirOrder(t *testing.T) {
	// Each of three warps has its own opcode, so the stalls say which went when.
	opcodes := []string{"FADD", "FMUL", "FFMA"}
	for scheduler, want := range map[string][3]int64{"gto": {0, 4, 8}, "gty": {0, 8, 4}, "lrr": {6, 7, 8}} {
		spec := testSpec(t, "sm.sub_cores=1", "units.fma=2", "sm.scheduler="+scheduler)
		r := run(t, spec, shape(1, 3), func(w *kernel.Builder) {
			w.Loop(4, func(i int) { w.Op(opcodes[w.Warp], kernel.Reg(i)) })
		})
		var got [3]int64
		for _, pc := range r.PCs {
			got[strings.Index(strings.Join(opcodes, ""), pc.Opcode)/4] += pc.Stalls.NotSelected + pc.Stalls.UnitBusy
		}
		wantEqual(t, scheduler+"'s waits", got, want)
	}
}

type wrongScheduler struct{}

func (wrongScheduler) Pick(policy.WarpSet) int { return 63 }

func TestASchedulerThatPicksWronglyIsNamed(t *testing.T) {
	wrong := policy.Policy{Name: "wrong", WarpScheduler: func([]policy.Warp) policy.WarpScheduler { return wrongScheduler{} }}
	d := newDevice(t, testSpec(t, "sm.scheduler=wrong"), gpu.Options{Policies: []policy.Policy{wrong}})
	_, err := tryOn(d, shape(1, 1), func(w *kernel.Builder) { w.Op("EXIT", none) })
	wantError(t, err, "the warp scheduler wrong picked a warp that is not ready")
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want one with %q", err, text)
	}
}

func TestOccupancyNamesItsLimit(t *testing.T) {
	for _, c := range []struct {
		threads, registers, shared, blocks int
		limit                              string
	}{{32, 16, 0, 32, "blocks"}, {256, 16, 0, 8, "warps"}, {128, 121, 0, 4, "registers"}, {128, 16, 40 << 10, 4, "shared"}} {
		launch := kernel.Launch{Grid: kernel.Linear(1), Block: kernel.Linear(c.threads), Registers: c.registers, SharedBytes: c.shared}
		o, err := testSpec(t).Occupancy(launch)
		check(t, err)
		wantEqual(t, "blocks an SM", o.BlocksPerSM, c.blocks)
		wantEqual(t, "the limit", o.Limit, c.limit)
	}
}

func TestBlocksRunInWaves(t *testing.T) {
	spec := testSpec(t, "sm.max_blocks=1", "launch.block_latency_cycles=50", "launch.latency_cycles=1000")
	for blocks, waves := range map[int]gpu.Cycle{1: 1, 4: 1, 5: 2, 12: 3} {
		r := run(t, spec, shape(blocks, 1), func(w *kernel.Builder) { w.Loop(101, func(int) { w.Op("FFMA", 1, 1) }) })
		wantEqual(t, "cycles", r.Cycles, 1000+waves*(50+100*4)+4)
	}
}

func TestABarrierWaitsForTheSlowestWarpButNotForOneThatExited(t *testing.T) {
	r := run(t, testSpec(t), shape(1, 3), func(w *kernel.Builder) {
		if w.Warp == 2 {
			w.Op("EXIT", none)
			return
		}
		w.Loop(1+100*w.Warp, func(int) { w.Op("FFMA", 1, 1) })
		w.Op("BAR.SYNC", none)
		w.Op("FFMA", 1, 1)
	})
	wantEqual(t, "cycles", r.Cycles, 1+400+1+20+4)
}

func dawdle(w *kernel.Builder, n int) { w.Loop(n, func(int) { w.Op("FFMA", 1, 1) }) }

func TestAWarpThatArrivesAndExitsCountsOnce(t *testing.T) {
	r := run(t, testSpec(t), shape(1, 3), func(w *kernel.Builder) {
		dawdle(w, 1+w.Warp%2*100)
		if w.Warp < 2 {
			w.Imm("BAR.ARV", 1, 96)
			return
		}
		w.Imm("BAR.SYNC", 1, 96)
		dawdle(w, 100)
	})
	wantEqual(t, "cycles", r.Cycles, 1+400+1+20+400)
}

func TestBarriersKnownOnlyByTheirCountDoNotDeadlock(t *testing.T) {
	// Warps 0 and 1 meet at one barrier, and 2 and 3 at another. Warp 0 is late, so warp 1 is paired with the wrong ones.
	r := run(t, testSpec(t), shape(1, 4), func(w *kernel.Builder) {
		dawdle(w, 1+100*(1-min(w.Warp, 1)))
		w.Loop(4, func(int) { w.Imm("BAR.SYNC", 64) })
		w.Imm("BAR.SYNC", 0)
		w.Op("EXIT", none)
	})
	wantNear(t, "cycles", float64(r.Cycles), 400+5*20, 0.03)
}

func TestADeadlockNamesItsPlace(t *testing.T) {
	_, err := tryOn(newDevice(t, testSpec(t), gpu.Options{}), shape(1, 2), func(w *kernel.Builder) {
		w.Imm("BAR.SYNC", int64(1+w.Warp), 0)
		w.Op("EXIT", none)
	})
	wantError(t, err, "deadlock: warp 0 of block 0,0,0 waits at PC 0x0000 on barrier 1, where 1 of 2 warps have arrived")
}
