package replay_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

const buffer, blocks = 0x7f00_0000_0000, 64

func reader(stream uint64) kernel.Command {
	launch := kernel.Launch{Name: "read", Grid: kernel.Linear(blocks), Block: kernel.Linear(128), Stream: stream}
	return launch.Command(func(w *kernel.Builder) { w.Strided("LDG.E", buffer+uint64(w.Thread)*4, 4, 4, 2) })
}

func ExampleMeasure() {
	spec, err := gpu.LoadSpec("v100")
	if err != nil {
		log.Fatal(err)
	}
	device, err := gpu.New(spec, gpu.Options{})
	if err != nil {
		log.Fatal(err)
	}
	timing, err := replay.Measure(context.Background(), device, []kernel.Command{reader(0)}, replay.Options{}, replay.Repeats{Warmup: 1, Repeat: 10})
	if err = errors.Join(err, device.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d runs of %.0f µs, or %.0f µs from one to the next\n", timing.Device.Runs, timing.Device.MeanUS, timing.Host.MeanUS)
	// Output: 10 runs of 2 µs, or 3 µs from one to the next
}

func measure(t *testing.T, commands []kernel.Command, repeats replay.Repeats) (replay.Timing, replay.Kernel) {
	t.Helper()
	d := must(gpu.New(must(gpu.LoadSpec("v100")), gpu.Options{}))
	var last replay.Kernel
	timing, err := replay.Measure(t.Context(), d, commands, replay.Options{OnKernel: func(k replay.Kernel) { last = k }}, repeats)
	if err = errors.Join(err, d.Close()); err != nil {
		t.Fatal(err)
	}
	return timing, last
}

func TestWarmupDropsTheColdRunAndColdBringsItBack(t *testing.T) {
	program := []kernel.Command{reader(0)}
	_, mixed := measure(t, program, replay.Repeats{Repeat: 3})
	_, warm := measure(t, program, replay.Repeats{Warmup: 1, Repeat: 2})
	_, cold := measure(t, program, replay.Repeats{Warmup: 1, Repeat: 2, Cold: true})
	if m := mixed.Timing; m.Runs != 3 || m.MinUS != warm.Timing.MinUS || m.MaxUS <= warm.Timing.MaxUS || math.Abs(3*m.MeanUS-m.MaxUS-2*warm.Timing.MeanUS) > 1e-9 {
		t.Errorf("one cold run and two warm ones give %+v, and the warm ones alone %+v", m, warm.Timing)
	}
	if warm.DRAM.ReadSectors != 0 || cold.DRAM.ReadSectors != blocks*16 || cold.Timing.MinUS <= warm.Timing.MaxUS {
		t.Errorf("warm reads %d sectors in %+v, and cold %d in %+v", warm.DRAM.ReadSectors, warm.Timing, cold.DRAM.ReadSectors, cold.Timing)
	}
}

func TestTheHostSeesCopiesAndGapsAndTheDeviceCountsOverlapOnce(t *testing.T) {
	host := must(gpu.LoadSpec("v100")).Host
	copied := kernel.Command{Copy: kernel.Span{Address: buffer, Bytes: 120_000}}
	timing, _ := measure(t, []kernel.Command{copied, reader(0), reader(0)}, replay.Repeats{})
	want := host.CopyLatencyUS + 120/host.GBPerSecond + 2*host.LaunchGapUS
	if extra := timing.Host.MeanUS - timing.Device.MeanUS; math.Abs(extra-want) > 0.01 {
		t.Errorf("the host sees %.3f µs more than the device, want %.3f", extra, want)
	}
	if timing, last := measure(t, []kernel.Command{reader(0), reader(1)}, replay.Repeats{}); timing.Device.MeanUS != last.TimeUS {
		t.Errorf("two kernels side by side take %v µs, but the slower takes %v", timing.Device.MeanUS, last.TimeUS)
	}
}

func TestSkippedLaunchesCanWarmL2(t *testing.T) {
	for warm, misses := range map[bool]int64{false: blocks * 16, true: 0} {
		options := replay.Options{Select: func(number int, _ kernel.Launch) bool { return number == 2 }, WarmSkipped: warm}
		kernels := run(t, must(gpu.LoadSpec("a100")), gpu.Options{}, []kernel.Command{reader(0), reader(0), reader(0)}, options)
		if len(kernels) != 1 || kernels[0].Number != 2 || kernels[0].L2.ReadMisses != misses {
			t.Errorf("with warming %v: got %+v, want only launch 2, with %d misses", warm, kernels, misses)
		}
	}
}

func TestALimitInAWarmUpRunIsAnError(t *testing.T) {
	d := must(gpu.New(must(gpu.LoadSpec("v100")), gpu.Options{}))
	_, err := replay.Measure(t.Context(), d, []kernel.Command{reader(0)}, replay.Options{Limits: replay.Limits{Cycles: 100}}, replay.Repeats{Warmup: 1})
	if err = errors.Join(err, d.Close()); err == nil || err.Error() != "a limit stopped a warm-up run, so no run was timed" {
		t.Errorf("the error is %v", err)
	}
}
