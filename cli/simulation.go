package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/whatif"
	"github.com/warpline/warpline/replay"
)

// simulation is a replay on one GPU that ends in a report.
type simulation struct {
	whatif.Study
	pcs int // of each kernel, to keep
}

// run returns the kernels so far beside the error if it is interrupted. The watcher may be nil.
func (s simulation) run(ctx context.Context, watcher gpu.Watcher, notes io.Writer) (*report.Run, error) {
	var mu sync.Mutex // an interrupted simulation may still be running
	var warnings report.Warnings
	var timing replay.Timing
	kernels, names := map[int]report.Kernel{}, report.Names{} // the latest run of each
	s.Options.OnKernel = func(k replay.Kernel) {
		mu.Lock()
		defer mu.Unlock()
		if kernels[k.Number] = report.NewKernel(s.Spec, k, names, s.pcs); k.Timing.Runs == 1 {
			warnings.Add(k.KernelResult)
		}
	}
	var clearProgress func()
	s.Options.OnProgress, clearProgress = progress("simulating")
	err := onDevice(ctx, s.Spec, s.Device, func(d *gpu.Device) error {
		d.Watch(watcher)
		measured, err := replay.Measure(ctx, d, s.Commands, s.Options, s.Repeats)
		mu.Lock()
		defer mu.Unlock()
		timing = measured
		return err
	})
	clearProgress()
	mu.Lock()
	defer mu.Unlock()
	result := &report.Run{
		Stamp: report.NewStamp(), GPU: s.Spec.Name, ClockMHz: s.Spec.ClockMHz, Spec: s.Spec, Timing: timing,
		Kernels: slices.AppendSeq([]report.Kernel{}, maps.Values(kernels)),
		Options: report.Options{WarmSkipped: s.Options.WarmSkipped, FlushL2: s.Options.FlushL2, Limits: s.Options.Limits},
	}
	switch {
	case errors.Is(err, errInterrupted):
		result.Stopped = "interrupted"
		err = fmt.Errorf("%w after %d kernel(s)", err, len(result.Kernels))
	case err != nil:
		return nil, err
	case timing.Limited:
		result.Stopped = "limit"
		fmt.Fprintln(notes, "note: a limit in the configuration stopped the run")
	}
	for _, line := range warnings.Lines() {
		fmt.Fprintln(notes, line)
	}
	slices.SortFunc(result.Kernels, func(a, b report.Kernel) int { return a.Number - b.Number })
	return result, err
}

func (s simulation) addWhatIf(ctx context.Context, result *report.Run) error {
	if result.Stopped != "" {
		return errors.New("--what-if compares whole runs, and a limit in the configuration stopped this one")
	}
	s.Baseline = map[int]whatif.Launch{}
	for _, k := range result.Kernels {
		s.Baseline[k.Number] = whatif.Launch{Result: k.KernelResult, MeanUS: k.Timing.MeanUS, Findings: k.Findings}
	}
	var outcomes []whatif.Outcome
	var clearProgress func()
	s.Options.OnProgress, clearProgress = progress("lifting limits")
	err := interruptibly(ctx, func() (err error) {
		outcomes, err = s.Run(ctx)
		return err
	})
	if clearProgress(); err == nil {
		result.AddWhatIf(outcomes)
	}
	return err
}
