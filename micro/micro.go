// Package micro holds microbenchmarks. Each is a kernel that is run through the engine and timed as it would be on a
// card, so its figures come from the whole model and not from the spec.
package micro

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

const (
	none      = kernel.RZ
	lineBytes = 128
)

// Bench runs microbenchmarks on one GPU.
type Bench struct {
	Spec *gpu.Spec
	// Options.Threads is how many measurements run at once, each on its own device.
	Options gpu.Options
}

// each makes a row for every case, each on a new device.
func each[Case, Row any](ctx context.Context, b Bench, cases []Case, measure func(bed, Case) (Row, error)) ([]Row, error) {
	threads := b.Options.Threads
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(threads)
	b.Options.Threads = 1
	rows := make([]Row, len(cases))
	for i, c := range cases {
		group.Go(func() error {
			return gpu.With(b.Spec, b.Options, func(d *gpu.Device) (err error) {
				rows[i], err = measure(bed{ctx, d}, c)
				return err
			})
		})
	}
	return rows, group.Wait()
}

// bed is a device that one measurement has to itself.
type bed struct {
	ctx context.Context
	*gpu.Device
}

// run launches kernels one after another, and returns the last one's result.
func (b bed) run(commands ...kernel.Command) (last *gpu.KernelResult, err error) {
	_, err = replay.Run(b.ctx, b.Device, commands, replay.Options{OnKernel: func(k replay.Kernel) { last = k.KernelResult }})
	return last, err
}

// perSecond times some work as the difference of two launches, which leaves out the launch and the ramps at both ends.
// It returns billions a second.
func (b bed) perSecond(extraWork float64, short, long kernel.Command) (float64, error) {
	first, err := b.run(short)
	if err != nil {
		return 0, err
	}
	second, err := b.run(long)
	if err != nil {
		return 0, err
	}
	return extraWork / b.Spec().Microseconds(max(1, second.Cycles-first.Cycles)) / 1000, nil
}

func (b bed) launch(name string, blocks, warps, registers int) kernel.Launch {
	return kernel.Launch{Name: name, Grid: kernel.Linear(blocks), Block: kernel.Linear(warps * kernel.WarpSize), Registers: registers,
		BinaryVersion: min(b.Spec().ComputeCapability, 90)}
}

// array is the address of the n-th device array.
func array(n int) uint64 { return 0x7f00_0000_0000 + uint64(n)<<38 }

// Rate is a measured rate beside the spec's peak for it.
type Rate struct {
	Name     string  `json:"name"`
	Achieved float64 `json:"achieved"`
	Peak     float64 `json:"peak"`
	Unit     string  `json:"unit"`
}
