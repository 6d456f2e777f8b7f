package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/internal/report"
)

type gemmShapesResult struct {
	GPU     string            `json:"gpu"`
	Shapes  []gemmShapeResult `json:"shapes"`
	TotalUS float64           `json:"total_us"` // of those that can run, each as often as its count
}

type gemmShapeResult struct {
	gemmShape
	Best  *gemmCandidate `json:"best,omitempty"`
	Error string         `json:"error,omitempty"`
}

func (f *gemmFlags) tuneShapes(cmd *cobra.Command, tuner *gemmTuner, defaults gemm.Problem) error {
	shapes, ignored, err := readShapes(f.shapes, defaults)
	if err != nil {
		return err
	}
	if len(ignored) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: these columns have no effect: %.200s\n", report.Printable(strings.Join(ignored, ", ")))
	}
	var result *gemmShapesResult
	onProgress, clearProgress := progress("tuning")
	err = interruptibly(cmd.Context(), func() error {
		result = tuner.tuneAll(cmd.Context(), shapes, f.timing, onProgress)
		return cmd.Context().Err()
	})
	if clearProgress(); err != nil {
		return err
	}
	if err := f.print(cmd, result); err != nil {
		return err
	}
	if i := slices.IndexFunc(result.Shapes, func(s gemmShapeResult) bool { return s.Best == nil }); i >= 0 {
		return fmt.Errorf("%s:%d: %s", f.shapes, result.Shapes[i].Line, result.Shapes[i].Error)
	}
	return nil
}

// tuneAll searches once for each different problem. One that fails stops no other.
func (t *gemmTuner) tuneAll(ctx context.Context, shapes []gemmShape, options gemm.Options, onProgress func(float64)) *gemmShapesResult {
	byProblem := map[string]*gemmShapeResult{}
	outcomes := make([]*gemmShapeResult, len(shapes))
	for i, s := range shapes {
		key := fmt.Sprintf("%#v", s.Problem)
		outcomes[i] = cmp.Or(byProblem[key], &gemmShapeResult{gemmShape: s})
		byProblem[key] = outcomes[i]
	}
	threads := cmp.Or(options.Device.Threads, runtime.GOMAXPROCS(0))
	options.Device.Threads = (threads + len(byProblem) - 1) / len(byProblem)
	var group errgroup.Group
	var mu sync.Mutex
	done := 0
	group.SetLimit(threads)
	for _, outcome := range byProblem {
		group.Go(func() error {
			if r, err := t.tune(ctx, outcome.Problem, options); err != nil {
				outcome.Error = err.Error()
			} else if len(r.Candidates) == 0 {
				outcome.Error = "no kernel can run: " + r.Rejected[0].Reason
			} else {
				outcome.Best = new(r.Candidates[0])
			}
			mu.Lock()
			defer mu.Unlock()
			if done++; onProgress != nil {
				onProgress(float64(done) / float64(len(byProblem)))
			}
			return nil
		})
	}
	_ = group.Wait() // errors are kept with their shapes
	result := &gemmShapesResult{GPU: t.spec.Name}
	for i, s := range shapes {
		best := outcomes[i].Best
		if result.Shapes = append(result.Shapes, gemmShapeResult{s, best, outcomes[i].Error}); best != nil {
			result.TotalUS += best.TimeUS * float64(s.Count)
		}
	}
	return result
}

func (r *gemmShapesResult) text() string {
	var text strings.Builder
	table := report.Table{{"<name", "<problem", "count", "time µs", "TFLOP/s", "share", "<limit", "<kernel"}}
	note := ""
	for _, s := range r.Shapes {
		cells := []string{report.Printable(cmp.Or(s.Name, "-")), describeProblem(s.Problem), fmt.Sprint(s.Count)}
		if s.Best == nil {
			table.Add(append(cells, "-", "-", "-", "-", s.Error)...)
			continue
		}
		table.Add(append(cells, s.Best.timeText(), fmt.Sprintf("%.1f", s.Best.TFLOPS),
			fmt.Sprintf("%.0f%%", 100*s.Best.TimeUS*float64(s.Count)/r.TotalUS), string(s.Best.Limit), report.Printable(s.Best.Kernel))...)
		if s.Best.Scaled {
			note = scaledNote
		}
	}
	_ = table.Write(&text, "") // a Builder cannot fail
	fmt.Fprintf(&text, "\n%.2f µs in all on %s\n%s", r.TotalUS, report.Printable(r.GPU), note)
	return text.String()
}

func (r *gemmShapesResult) rows() [][]string {
	rows := [][]string{slices.Concat([]string{"name", "m", "n", "k", "batch", "dtype", "out", "layout", "count"}, gemmCandidateHeader, []string{"error"})}
	for _, s := range r.Shapes {
		p, best := &s.Problem, make([]string, len(gemmCandidateHeader))
		if s.Best != nil {
			best = s.Best.cells()
		}
		rows = append(rows, slices.Concat([]string{report.InertCell(s.Name), fmt.Sprint(p.M), fmt.Sprint(p.N), fmt.Sprint(p.K), fmt.Sprint(p.Batch),
			string(p.Input), string(p.Output), string(p.Layout), fmt.Sprint(s.Count)}, best, []string{s.Error}))
	}
	return rows
}
