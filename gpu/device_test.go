package gpu_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// Example times a kernel that is written in Go.
func Example() {
	spec, err := gpu.LoadSpec("a100")
	if err != nil {
		log.Fatal(err)
	}
	device, err := gpu.New(spec, gpu.Options{})
	if err != nil {
		log.Fatal(err)
	}
	launch := kernel.Launch{Name: "scale", Grid: kernel.Linear(1024), Block: kernel.Linear(256), Registers: 16}
	_, err = device.Launch(kernel.Build(launch, func(w *kernel.Builder) {
		address := 0x7f00_0000_0000 + uint64(w.Thread)*4
		w.Strided("LDG.E", address, 4, 4, 2)
		w.Op("FMUL", 4, 4)
		w.Strided("STG.E", address, 4, kernel.RZ, 2, 4)
	}))
	if err != nil {
		log.Fatal(err)
	}
	event, err := device.Advance(context.Background(), gpu.Never)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(event.Kernel.DRAM.ReadSectors*gpu.SectorBytes, "bytes in", spec.Elapsed(event, event).Round(1000), device.Close())
	// Output: 1048576 bytes in 3µs <nil>
}

func chain(w *kernel.Builder) { w.Loop(250, func(int) { w.Op("FFMA", 1, 1) }) }

func launchOn(t *testing.T, d *gpu.Device, stream uint64) {
	t.Helper()
	launch := shape(1, 1)
	launch.Stream = stream
	_, err := d.Launch(kernel.Build(launch, chain))
	check(t, err)
}

func TestStreamsOverlapOnlyIfTheSpecAllows(t *testing.T) {
	for _, c := range []struct {
		concurrent string
		second     uint64
		end        gpu.Cycle
	}{{"2", 1, 1001}, {"2", 0, 2002}, {"1", 1, 2002}} {
		d := newDevice(t, testSpec(t, "launch.max_concurrent_kernels="+c.concurrent), gpu.Options{})
		launchOn(t, d, 0)
		launchOn(t, d, c.second)
		events, err := drain(d)
		check(t, err)
		wantEqual(t, "the end", events[1].End, c.end)
	}
}

func TestTheGapBetweenLaunchesIsNoPartOfEither(t *testing.T) {
	d := newDevice(t, testSpec(t, "host.launch_gap_us=0.5"), gpu.Options{})
	launchOn(t, d, 0)
	launchOn(t, d, 0)
	events, err := drain(d)
	check(t, err)
	wantEqual(t, "one kernel", d.Spec().Elapsed(events[1], events[1]).Nanoseconds(), 1001)
	wantEqual(t, "both", d.Spec().Elapsed(events[0], events[1]).Nanoseconds(), 1001+500+1001)
}

func TestAdvancingInStepsChangesNothing(t *testing.T) {
	d := newDevice(t, testSpec(t), gpu.Options{})
	launchOn(t, d, 0)
	for until := gpu.Cycle(37); ; until += 37 {
		event, err := d.Advance(t.Context(), until)
		check(t, err)
		if event != nil {
			wantEqual(t, "the end", event.End, 1001)
			return
		}
		wantEqual(t, "the time", d.Now(), until)
	}
}

func TestReservedSMsGetNoBlocks(t *testing.T) {
	d := newDevice(t, testSpec(t, "sm.max_blocks=1"), gpu.Options{})
	_, err := d.Reserve(1, 2)
	check(t, err)
	events, err := drain(d)
	check(t, err)
	wantEqual(t, "four blocks on two SMs", runOn(t, d, shape(4, 1), chain).Cycles, 2002)
	d.Release(events[0].SMs)
	wantEqual(t, "on four", runOn(t, d, shape(4, 1), chain).Cycles, 1001)
}

func TestATransferThroughThePortLandsInL2(t *testing.T) {
	d := newDevice(t, testSpec(t), gpu.Options{})
	_, err := d.Transfer(0, gpu.Transfer{Span: kernel.Span{Address: base, Bytes: 1 << 18}, Write: true, BytesPerCycle: 16})
	check(t, err)
	r := runOn(t, d, shape(1, 1), func(w *kernel.Builder) { loadOne(w, base) })
	wantNear(t, "its time", float64(r.Start), 1<<18/16+200, 0.01)
	wantEqual(t, "hits after it", r.L2.ReadHits, 1)
}

func TestPresetsAreValidAndNamedAfterTheirFiles(t *testing.T) {
	wantEqual(t, "the number of presets", len(gpu.Presets()), 8)
	for _, name := range gpu.Presets() {
		spec, err := gpu.LoadSpec(name)
		check(t, err)
		check(t, spec.Validate())
		wantEqual(t, "the name", spec.Name, name)
		nearest, err := gpu.LoadSpec(gpu.PresetFor(spec.ComputeCapability))
		check(t, err)
		wantEqual(t, "the nearest preset's version", nearest.ComputeCapability, spec.ComputeCapability)
	}
}

func TestAnImpossibleSpecNamesItsKey(t *testing.T) {
	for set, key := range map[string]string{
		"sms=0": "sms", "sm.max_warps=65": "sm.max_warps", "sm.scheduler=best": "sm.scheduler", "l2.size_kib=1": "l2.size_kib",
		"l1.size_kib=16": "l1.size_kib", "ops.fp32.unit=gpu": "ops.fp32.unit", "dram.bank_groups=64": "dram.bank_groups",
		"map.interleave_bytes=300": "map.interleave_bytes", "l2.slices_per_channel=3": "l2.split", "clock_mhz=nan": "clock_mhz",
		"tensor.warp_share=1e-300": "tensor.warp_share", "l2.far_bytes_per_cycle=1e-9": "l2.far_bytes_per_cycle",
	} {
		spec, err := gpu.LoadSpec("a100")
		check(t, err)
		if err = spec.Set(set); err == nil {
			_, err = gpu.New(spec, gpu.Options{})
		}
		wantError(t, err, key)
	}
}
