package gpu_test

import (
	"testing"
	"time"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

const full, empty = 0x400, 0x440 // where the mbarriers start

func tile(address uint64, rows int) kernel.Box {
	return kernel.Box{Base: address, Pitch: 4096, Rows: rows, RowBytes: 128, Bytes: rows * 128, ElementBytes: 2}
}

func TestATransferEndsItsMbarriersPhase(t *testing.T) {
	for _, inBounds := range []int{64, 10, 0} {
		box := tile(base, 64)
		box.Rows = inBounds
		d := newDevice(t, testSpec(t), gpu.Options{})
		d.WarmL2(kernel.Span{Address: base, Bytes: 64 * 4096})
		r := runOn(t, d, shape(1, 1), func(w *kernel.Builder) {
			w.InitMbarrier(full, 1)
			w.ExpectBytes(full, box.Bytes)
			w.Transfer("UTMALDG.2D", box, full, 0)
			w.WaitPhase(full, 0)
		})
		want := 30 + 170 + min(inBounds, 1)*200 + inBounds*128/64
		wantNear(t, "cycles", float64(r.Cycles), float64(want), 0.05)
		wantNear(t, "cycles in the wait", float64(r.Stalls.Copies), float64(want), 0.05)
		wantEqual(t, "sectors read", r.L2.ReadSectors, int64(inBounds*4))
	}
}

func TestATransferOutIsACopyGroup(t *testing.T) {
	r := run(t, testSpec(t), shape(1, 1), func(w *kernel.Builder) {
		w.Transfer("UTMASTG.2D", tile(base, 64), 0, 0)
		w.Op("UTMACMDFLUSH", none)
		w.Imm("DEPBAR.LE", 0)
		w.Op("EXIT", none)
	})
	wantNear(t, "the wait until shared memory has been read", float64(r.Stalls.Copies), 64*128/64, 0.03)
	wantEqual(t, "sectors written", r.L2.WriteSectors, 256)
}

func TestWarpgroupProductsRunBehindTheWarp(t *testing.T) {
	spec := testSpec(t, "tensor.f16_f32=512")
	batch := func(opcode string, a kernel.Reg, open int64, chain int) func(*kernel.Builder, int) {
		return func(w *kernel.Builder, _ int) {
			for k := range 4 {
				w.WarpgroupMMA(opcode, 24, a, k == 3)
			}
			w.Loop(chain, func(int) { w.Op("FFMA", 1, 1) })
			w.Imm("WARPGROUP.DEPBAR.LE", open)
		}
	}
	for name, c := range map[string]struct {
		step func(*kernel.Builder, int)
		want float64
	}{
		"with other work beside them":  {batch("HGMMA.64x256x16.F32", none, 1, 100), 4 * 128},
		"waited for at once":           {batch("HGMMA.64x256x16.F32", none, 0, 0), 4*128 + 17},
		"bound by reading A and B":     {batch("HGMMA.64x16x16.F32", none, 1, 0), 4 * (64 + 16) * 32 / 128},
		"the same with A in registers": {batch("HGMMA.64x16x16.F32", 8, 1, 0), 4 * 8},
	} {
		wantNear(t, name, perStep(t, spec, shape(1, 4), c.step), c.want, 0.01)
	}
}

// pipeline has warp 0 of each block load half of every tile for both blocks of its cluster, and warp 1 use the tiles.
func pipeline(steps int) body {
	const stages, rows = 4, 64
	return func(w *kernel.Builder) {
		for stage := range uint64(stages) {
			w.Masked(uint32(w.Warp^1), func() {
				w.InitMbarrier(full+8*stage, 1)
				w.InitMbarrier(empty+8*stage, 2)
			})
		}
		w.Op("UCGABAR_ARV", none)
		w.Op("UCGABAR_WAIT", none)
		w.Loop(steps, func(i int) {
			stage, lap := uint64(i%stages)*8, i/stages
			if w.Warp == 0 {
				w.WaitPhase(empty+stage, lap+1)
				w.ExpectBytes(full+stage, 2*rows*128)
				w.Transfer("UTMALDG.2D.MULTICAST", tile(base+uint64(w.Block*rows*4096+i%32*128), rows), full+stage, 0b11)
				return
			}
			w.WaitPhase(full+stage, lap)
			for k := range 4 {
				w.WarpgroupMMA("HGMMA.64x256x16.F32", 24, none, k == 3)
			}
			w.Imm("WARPGROUP.DEPBAR.LE", 0)
			w.Masked(0b11, func() { w.ArriveInCluster(empty+stage, 0, 1) })
		})
		w.Op("EXIT", none)
	}
}

func clustered(grid, cluster kernel.Dim, warps int) kernel.Launch {
	launch := shape(1, warps)
	launch.Grid, launch.Cluster, launch.SharedBytes = grid, cluster, 100<<10
	return launch
}

func TestAMulticastPipelineKeepsTheTensorUnitsBusy(t *testing.T) {
	const steps = 200
	spec, launch := testSpec(t, "tensor.f16_f32=512"), clustered(kernel.Linear(8), kernel.Linear(2), 2)
	r := run(t, spec, launch, pipeline(steps))
	wantNear(t, "cycles for two waves", float64(r.Cycles), 2*steps*(4*128+17+25), 0.03)
	wantEqual(t, "sectors read, once for two blocks", r.L2.ReadSectors, 8*steps*64*4)
	threaded := runOn(t, newDevice(t, spec, gpu.Options{Threads: 4}), launch, pipeline(steps))
	wantEqual(t, "cycles on four threads", threaded.Cycles, r.Cycles)
}

// unshaped hides a launch's cluster shape, as a trace's header does.
type unshaped struct{ kernel.Kernel }

func (k unshaped) Launch() kernel.Launch {
	launch := k.Kernel.Launch()
	launch.Cluster = kernel.Dim{}
	return launch
}

func TestAClusterNeedsOneGPC(t *testing.T) {
	work := func(w *kernel.Builder) {
		w.Op("UCGABAR_ARV", none)
		w.Op("UCGABAR_WAIT", none)
		w.Loop(2500, func(int) { w.Op("FFMA", 1, 1) })
	}
	spec := testSpec(t, "sms=12", "gpcs=2")
	for cluster, waves := range map[kernel.Dim]float64{{X: 2, Y: 1, Z: 1}: 2, {X: 1, Y: 3, Z: 1}: 2, {X: 2, Y: 1, Z: 2}: 3} {
		launch := clustered(kernel.Dim{X: 4, Y: 3, Z: 2}, cluster, 1)
		r := run(t, spec, launch, work)
		wantNear(t, "cycles", float64(r.Cycles), waves*(10000+180), 0.01)

		d := newDevice(t, spec, gpu.Options{})
		_, err := d.Launch(unshaped{kernel.Build(launch, work)})
		check(t, err)
		events, err := drain(d)
		check(t, err)
		wantEqual(t, "cycles when only the blocks give the shape", events[0].Kernel.Cycles, r.Cycles)
	}
	_, err := spec.Occupancy(clustered(kernel.Linear(8), kernel.Linear(8), 1))
	wantError(t, err, "a cluster of (8,1,1) blocks fits no GPC")
}

func TestAClustersBarrierWaitsForAllWarpsThatHaveNotExited(t *testing.T) {
	meet := func(w *kernel.Builder) {
		w.Op("UCGABAR_ARV", none)
		w.Op("UCGABAR_WAIT", none)
	}
	// The first block's second warp is late. All others of the first two blocks do as each case says.
	for name, others := range map[string]body{
		"meet it":             meet,
		"exit":                func(w *kernel.Builder) { w.Op("EXIT", none) },
		"arrive and exit":     func(w *kernel.Builder) { w.Op("UCGABAR_ARV", none) },
		"have no code at all": func(*kernel.Builder) {},
	} {
		r := run(t, testSpec(t), clustered(kernel.Linear(3), kernel.Linear(3), 2), func(w *kernel.Builder) {
			switch {
			case w.Block == 2:
				meet(w)
				dawdle(w, 500)
			case w.Block == 0 && w.Warp == 1:
				dawdle(w, 500)
				meet(w)
			default:
				others(w)
			}
		})
		wantNear(t, "cycles when the others "+name, float64(r.Cycles), 2000+180+2000, 0.01)
	}
}

func TestLongRowsOfClustersCostNoMoreThanShortOnes(t *testing.T) {
	const blocks = 60_000
	took := func(grid kernel.Dim) time.Duration {
		began := time.Now()
		r := run(t, testSpec(t), clustered(grid, kernel.Dim{X: 1, Y: 2, Z: 1}, 1), func(w *kernel.Builder) { w.Op("EXIT", none) })
		wantEqual(t, "blocks", r.Blocks, blocks)
		return time.Since(began)
	}
	if short, long := took(kernel.Dim{X: 2, Y: blocks / 2, Z: 1}), took(kernel.Dim{X: blocks / 2, Y: 2, Z: 1}); long > 20*short {
		t.Errorf("two long rows take %v, and many short ones %v", long, short)
	}
}

func TestATransferToAnotherBlockEndsItsPhase(t *testing.T) {
	r := run(t, testSpec(t), clustered(kernel.Linear(2), kernel.Linear(2), 1), func(w *kernel.Builder) {
		if box := tile(0x800, 64); w.Block == 0 {
			w.Transfer("UBLKCP.S.S", box, kernel.InCluster(1, full), 0)
		} else {
			w.InitMbarrier(full, 1)
			w.ExpectBytes(full, box.Bytes)
			w.WaitPhase(full, 0)
		}
	})
	wantNear(t, "cycles", float64(r.Cycles), 64*128/64+170+180, 0.02)
	wantEqual(t, "sectors read from L2", r.L2.ReadSectors, 0)
}

func TestCopiesCanArriveAtAnMbarrier(t *testing.T) {
	r := run(t, testSpec(t), shape(1, 1), func(w *kernel.Builder) {
		w.InitMbarrier(full, 32)
		w.Strided("LDGSTS.E.BYPASS.128", base, 0, none, 1, 2)
		w.Strided("ARRIVES.LDGSTSBAR.64.ARVCNT", full, 0, none)
		w.WaitPhase(full, 0)
	})
	wantNear(t, "cycles in the wait", float64(r.Stalls.Copies), 30+200+345, 0.01)
}

func TestAnMbarrierDeadlockSaysWhatIsLacking(t *testing.T) {
	_, err := tryOn(newDevice(t, testSpec(t), gpu.Options{}), shape(1, 1), func(w *kernel.Builder) {
		w.InitMbarrier(full, 2)
		w.ExpectBytes(full, 512)
		w.WaitPhase(full, 0)
	})
	wantError(t, err, "waits at PC 0x0020 on the mbarrier at 0x400, which lacks 1 of 2 arrivals and 512 bytes")
}
