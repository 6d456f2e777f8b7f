package gpu_test

import (
	"context"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

const (
	none = kernel.RZ
	base = 0x7f00_0000_0000
)

type body = func(w *kernel.Builder)

// testSpec is a small GPU with round numbers and no launch cost but the first cycle.
func testSpec(t testing.TB, sets ...string) *gpu.Spec {
	t.Helper()
	spec, err := gpu.LoadSpec("a100")
	check(t, err)
	for _, set := range append([]string{
		"sms=4", "gpcs=1", "clock_mhz=1000", "launch.latency_cycles=0", "launch.block_latency_cycles=1", "launch.block_interval_cycles=0",
		"host.launch_gap_us=0", "l1.latency_cycles=30", "l1.bypass_latency_cycles=30", "l2.latency_cycles=200", "l2.size_kib=1024",
		"l2.split=false", "l2.bytes_per_cycle=64", "dram.channels=4", "dram.clock_mhz=1000", "dram.latency_cycles=300", "dram.refresh_share=0",
	}, sets...) {
		check(t, spec.Set(set))
	}
	return spec
}

func check(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shape(blocks, warps int) kernel.Launch {
	return kernel.Launch{Name: "k", Grid: kernel.Linear(blocks), Block: kernel.Linear(warps * kernel.WarpSize), Registers: 32}
}

func newDevice(t testing.TB, spec *gpu.Spec, options gpu.Options) *gpu.Device {
	t.Helper()
	d, err := gpu.New(spec, options)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

// drain runs a device until it is idle, and returns the events in order.
func drain(d *gpu.Device) (events []*gpu.Event, err error) {
	for {
		event, err := d.Advance(context.Background(), gpu.Never)
		if event == nil {
			return events, err
		}
		events = append(events, event)
	}
}

func tryOn(d *gpu.Device, launch kernel.Launch, code body) (*gpu.KernelResult, error) {
	if _, err := d.Launch(kernel.Build(launch, code)); err != nil {
		return nil, err
	}
	events, err := drain(d)
	if err != nil {
		return nil, err
	}
	return events[len(events)-1].Kernel, nil
}

func runOn(t testing.TB, d *gpu.Device, launch kernel.Launch, code body) *gpu.KernelResult {
	t.Helper()
	result, err := tryOn(d, launch, code)
	check(t, err)
	return result
}

func run(t testing.TB, spec *gpu.Spec, launch kernel.Launch, code body) *gpu.KernelResult {
	t.Helper()
	return runOn(t, newDevice(t, spec, gpu.Options{Threads: 1}), launch, code)
}

// perStep is the cycles that one more run of step adds, once a kernel has settled.
func perStep(t testing.TB, spec *gpu.Spec, launch kernel.Launch, step func(w *kernel.Builder, i int)) float64 {
	t.Helper()
	const steps = 64
	cycles := func(n int) gpu.Cycle {
		return run(t, spec, launch, func(w *kernel.Builder) { w.Loop(n, func(i int) { step(w, i) }) }).Cycles
	}
	return float64(cycles(2*steps)-cycles(steps)) / steps
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func wantNear(t testing.TB, what string, got, want, share float64) {
	t.Helper()
	if got < want*(1-share) || got > want*(1+share) {
		t.Errorf("%s is %.2f, want within %g%% of %.2f", what, got, 100*share, want)
	}
}
