// Package whatif runs a workload again with one limit lifted at a time, and measures the gain.
package whatif

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/findings"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

// Study is a run that has been made, and all that it takes to make it again.
type Study struct {
	Spec     *gpu.Spec
	Device   gpu.Options
	Commands []kernel.Command
	Options  replay.Options
	Repeats  replay.Repeats
	Baseline map[int]Launch // by number
}

// Launch is how a kernel ran as it is.
type Launch struct {
	Result   *gpu.KernelResult
	MeanUS   float64
	Findings []findings.Finding
}

// Outcome is what one lift gained.
type Outcome struct {
	Lift   findings.Lift `json:"lift"`
	Change string        `json:"change"`
	// SpeedUp is that of the kernels' times together. It is 0 if the changed workload could not run, and Error says why.
	SpeedUp  float64         `json:"speed_up,omitempty"`
	Error    string          `json:"error,omitempty"`
	ByLaunch map[int]float64 `json:"-"` // of the launches that the lift applies to
}

// Run tries each of the GPU's limits, and each of the code's that a finding names.
func (s Study) Run(ctx context.Context) ([]Outcome, error) {
	tried := slices.DeleteFunc(slices.Clone(lifts), func(l lift) bool {
		for _, launch := range s.Baseline {
			if l.appliesTo(launch) {
				return false
			}
		}
		return true
	})
	// Whole runs side by side use the threads better than the parts of one run do.
	threads := min(cmp.Or(s.Device.Threads, maxAtOnce), runtime.GOMAXPROCS(0))
	s.Device.Threads = max(1, threads/len(tried))
	var group errgroup.Group
	group.SetLimit(min(threads, maxAtOnce))
	outcomes, progress := make([]Outcome, len(tried)), tally{done: make([]float64, len(tried)), report: s.Options.OnProgress}
	for i, l := range tried {
		one := s
		if progress.report != nil {
			one.Options.OnProgress = func(done float64) { progress.set(i, done) }
		}
		group.Go(func() error {
			outcomes[i] = Outcome{Lift: l.name, Change: l.change}
			if err := one.try(ctx, l, &outcomes[i]); err != nil {
				outcomes[i].Error = err.Error()
			}
			return context.Cause(ctx)
		})
	}
	return outcomes, group.Wait()
}

// maxAtOnce bounds the memory that a study takes, as a multiple of one run's.
const maxAtOnce = 8

// tally is the progress of several runs.
type tally struct {
	mu     sync.Mutex
	done   []float64
	total  float64
	report func(done float64)
}

func (t *tally) set(run int, done float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total, t.done[run] = t.total+done-t.done[run], done
	t.report(t.total / float64(len(t.done)))
}

func (s Study) try(ctx context.Context, l lift, o *Outcome) error {
	spec := *s.Spec
	if l.hardware != nil {
		l.hardware(&spec)
	}
	device, err := gpu.New(&spec, s.Device)
	if err != nil {
		return err
	}
	times := map[int]float64{}
	s.Options.OnKernel = func(k replay.Kernel) {
		times[k.Number] = k.Timing.MeanUS
		if base, ok := s.Baseline[k.Number]; ok && l.name == findings.LiftLastWave && l.appliesTo(base) {
			launchUS := (findings.LaunchCycles(&spec, k.Launch.Grid.Size()) + float64(k.Neighbours.WaitCycles)) / spec.ClockMHz
			times[k.Number] = launchUS + (k.Timing.MeanUS-launchUS)*float64(base.Result.Blocks)/float64(k.Blocks)
		}
	}
	_, err = replay.Measure(ctx, device, s.changed(l), s.Options, s.Repeats)
	if err = errors.Join(err, device.Close()); err != nil {
		return err
	}
	var before, after float64
	o.ByLaunch = map[int]float64{}
	for _, number := range slices.Sorted(maps.Keys(s.Baseline)) {
		base := s.Baseline[number]
		if before, after = before+base.MeanUS, after+times[number]; l.appliesTo(base) {
			o.ByLaunch[number] = base.MeanUS / times[number]
		}
	}
	o.SpeedUp = before / after
	return nil
}

// changed is the commands, with the lift applied to the launches whose findings name it.
func (s Study) changed(l lift) []kernel.Command {
	commands, number := slices.Clone(s.Commands), 0
	for i, c := range commands {
		if c.Open == nil {
			continue
		}
		number++
		if base, ok := s.Baseline[number]; ok && l.code != nil && l.appliesTo(base) {
			commands[i] = l.code(s.Spec, base).apply(c, base.faulty(l.name))
		}
	}
	return commands
}

func (l Launch) faulty(lift findings.Lift) (pcs []uint64) {
	for _, f := range l.Findings {
		if f.Lift == lift {
			pcs = append(pcs, f.Faulty...)
		}
	}
	slices.Sort(pcs)
	return pcs
}
