package gemm

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/gpu"
)

// Ranking is the outcome of a search.
type Ranking struct {
	Timed    []Timed    // fastest first
	Pruned   []Pruned   // lowest bound first
	Rejected []Rejected // in the order given
}

// Timed is a kernel that the engine ran.
type Timed struct {
	Index int // among the configs that were ranked
	Plan  *Plan
	Timing
}

// Pruned is a kernel that was not worth running.
type Pruned struct {
	Index   int
	Plan    *Plan
	BoundUS float64 // the launch and the busiest resource's time
}

// Rejected is a kernel that cannot run.
type Rejected struct {
	Index  int
	Config Config
	Reason error
}

// The search goes in rounds of a fixed size, so that its result does not depend on the threads.
const (
	roundSize = 4
	leastRuns = 8 // so that there is something to compare the best with
	mostRuns  = 24
)

// Search ranks a problem's [Candidates], lowest bound first. It prunes the rest once their bounds are above the best
// time, or after 24 kernels.
func Search(ctx context.Context, spec *gpu.Spec, problem Problem, options Options) (*Ranking, error) {
	problem, err := problem.Resolved()
	if err != nil {
		return nil, err
	}
	return rank(ctx, spec, problem, Candidates(spec, problem), options, true)
}

// Rank times every one of the configs that can run.
func Rank(ctx context.Context, spec *gpu.Spec, problem Problem, configs []Config, options Options) (*Ranking, error) {
	problem, err := problem.Resolved()
	if err != nil {
		return nil, err
	}
	return rank(ctx, spec, problem, configs, options, false)
}

// entrant is a kernel that can run.
type entrant struct {
	Pruned
	census census
}

func rank(ctx context.Context, spec *gpu.Spec, problem Problem, configs []Config, options Options, prune bool) (*Ranking, error) {
	if err := cmp.Or(checkSupport(spec.ComputeCapability, &problem), options.Repeats.Validate()); err != nil {
		return nil, err
	}
	r := new(Ranking)
	var entrants []entrant
	for i, c := range configs {
		plan, err := NewPlan(spec, problem, c)
		if err != nil {
			r.Rejected = append(r.Rejected, Rejected{i, c, err})
			continue
		}
		census := plan.takeCensus(options.Warm)
		loaded := plan.underLoad(&census)
		demands := loaded.demands(&census)
		entrants = append(entrants, entrant{Pruned{i, plan, loaded.spec.Microseconds(demands.bound())}, census})
	}
	slices.SortStableFunc(entrants, func(a, b entrant) int { return cmp.Compare(a.BoundUS, b.BoundUS) })

	size, runs := len(entrants), len(entrants)
	if prune {
		size, runs = roundSize, min(runs, mostRuns)
	}
	progress := meter{report: options.OnProgress, shares: make([]float64, runs)}
	for done := 0; done < runs && (done < leastRuns || entrants[done].BoundUS < r.Timed[0].TimeUS); done = len(r.Timed) {
		timed, err := timeAll(ctx, entrants[done:min(done+size, runs)], options, func(i int) func(float64) { return progress.of(done + i) })
		if err != nil {
			return nil, err
		}
		r.Timed = append(r.Timed, timed...)
		slices.SortStableFunc(r.Timed, func(a, b Timed) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	}
	for _, e := range entrants[len(r.Timed):] {
		r.Pruned = append(r.Pruned, e.Pruned)
	}
	return r, nil
}

// timeAll runs kernels side by side, and gives each the threads that are left over.
func timeAll(ctx context.Context, entrants []entrant, options Options, progress func(int) func(float64)) ([]Timed, error) {
	threads := cmp.Or(options.Device.Threads, runtime.GOMAXPROCS(0))
	options.Device.Threads = max(1, threads/len(entrants))
	timed := make([]Timed, len(entrants))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(threads)
	for i, e := range entrants {
		group.Go(func() error {
			own := options
			own.OnProgress = progress(i)
			timing, err := e.Plan.time(ctx, own, &e.census)
			if err != nil {
				return fmt.Errorf("kernel %v: %w", e.Plan.config, err)
			}
			if timed[i] = (Timed{e.Index, e.Plan, timing}); own.OnProgress != nil {
				own.OnProgress(1)
			}
			return nil
		})
	}
	return timed, group.Wait()
}

// meter sums the progress of several runs.
type meter struct {
	mu     sync.Mutex
	report func(float64)
	shares []float64
	sum    float64
}

func (m *meter) of(run int) func(float64) {
	if m.report == nil {
		return nil
	}
	return func(done float64) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sum, m.shares[run] = m.sum+done-m.shares[run], done
		m.report(m.sum / float64(len(m.shares)))
	}
}
