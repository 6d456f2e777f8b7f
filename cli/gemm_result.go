package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/report"
)

// gemmTuner ranks the kernels that the command line asks for.
type gemmTuner struct {
	spec    *gpu.Spec
	configs []gemm.Config // none for a search
	names   []string      // as they were typed
	all     bool
}

type gemmResult struct {
	report.Stamp
	GPU        string          `json:"gpu"`
	Problem    gemm.Problem    `json:"problem"`
	Candidates []gemmCandidate `json:"candidates"`
	Pruned     []gemmPruned    `json:"pruned"`
	Rejected   []gemmRejected  `json:"rejected"`
	Spec       *gpu.Spec       `json:"spec"`

	best *gemm.Plan
}

type gemmCandidate struct {
	Kernel string `json:"kernel"`
	Name   string `json:"name"`
	gemm.Timing
	Waves          float64 `json:"waves"`
	BlocksPerSM    int     `json:"blocks_per_sm"`
	Occupancy      float64 `json:"occupancy"`
	OccupancyLimit string  `json:"occupancy_limit"`
	Registers      int     `json:"registers"`
	SharedBytes    int     `json:"shared_bytes"`
	WorkspaceBytes uint64  `json:"workspace_bytes"`
}

type gemmPruned struct {
	Kernel  string  `json:"kernel"`
	BoundUS float64 `json:"bound_us"`
}

type gemmRejected struct {
	Kernel string `json:"kernel"`
	Reason string `json:"reason"`
}

func (t *gemmTuner) rank(ctx context.Context, problem gemm.Problem, options gemm.Options) (*gemm.Ranking, error) {
	switch {
	case t.all:
		return gemm.Rank(ctx, t.spec, problem, gemm.Candidates(t.spec, problem), options)
	case len(t.configs) > 0:
		return gemm.Rank(ctx, t.spec, problem, t.configs, options)
	}
	return gemm.Search(ctx, t.spec, problem, options)
}

func (t *gemmTuner) tune(ctx context.Context, problem gemm.Problem, options gemm.Options) (*gemmResult, error) {
	ranking, err := t.rank(ctx, problem, options)
	if err != nil {
		return nil, err
	}
	name := func(index int, c gemm.Config) string {
		if len(t.names) > 0 {
			return t.names[index]
		}
		return c.String()
	}
	r := &gemmResult{GPU: t.spec.Name, Problem: problem, Candidates: []gemmCandidate{}, Pruned: []gemmPruned{}, Rejected: []gemmRejected{}}
	r.Stamp, r.Spec = report.NewStamp(), t.spec
	for i, k := range ranking.Timed {
		if i == 0 {
			r.best = k.Plan
		}
		launch, o := k.Plan.Launch(), k.Plan.Occupancy()
		r.Candidates = append(r.Candidates, gemmCandidate{name(k.Index, k.Plan.Config()), k.Plan.Name(), k.Timing, k.Plan.Waves(),
			o.BlocksPerSM, o.Theoretical, o.Limit, launch.Registers, launch.SharedBytes, k.Plan.WorkspaceBytes()})
	}
	for _, k := range ranking.Pruned {
		r.Pruned = append(r.Pruned, gemmPruned{name(k.Index, k.Plan.Config()), k.BoundUS})
	}
	for _, k := range ranking.Rejected {
		r.Rejected = append(r.Rejected, gemmRejected{name(k.Index, k.Config), k.Reason.Error()})
	}
	return r, nil
}

func describeProblem(p gemm.Problem) string {
	text := p.String()
	if len(p.Groups) > 0 {
		text = fmt.Sprint(len(p.Groups), " groups")
	} else if p.Batch > 1 {
		text = fmt.Sprint(p.Batch, " of ", text)
	}
	if text += fmt.Sprint(" ", p.Input, " ", p.Layout); p.Output != p.Input && p.Input != gemm.TF32 {
		text += fmt.Sprint(" to ", p.Output)
	}
	if p.Bias {
		text += " +bias"
	}
	if p.Activation != gemm.Identity {
		text += fmt.Sprint(" +", p.Activation)
	}
	if p.Residual {
		text += " +residual"
	}
	return text
}

const scaledNote = "~ scaled from a few SMs, waves and iterations; --exact runs them all\n"

func (c *gemmCandidate) timeText() string {
	if c.Scaled {
		return fmt.Sprintf("~%.2f", c.TimeUS)
	}
	return fmt.Sprintf("%.2f", c.TimeUS)
}

func (r *gemmResult) text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s on %s\n\n", describeProblem(r.Problem), report.Printable(r.GPU))
	table := report.Table{{"#", "<kernel", "time µs", "TFLOP/s", "occupancy", "waves", "<limit", "<CUTLASS name"}}
	for i, c := range r.Candidates {
		if c.Runs != nil && i == 0 {
			table[0] = append(table[0], "min µs", "max µs")
		}
		table.Add(fmt.Sprint(i+1), report.Printable(c.Kernel), c.timeText(), fmt.Sprintf("%.1f", c.TFLOPS),
			fmt.Sprintf("%d/SM %2.0f%%", c.BlocksPerSM, 100*c.Occupancy), fmt.Sprintf("%.2f", c.Waves), string(c.Limit), c.Name)
		if c.Runs != nil {
			table[i+1] = append(table[i+1], fmt.Sprintf("%.2f", c.Runs.MinUS), fmt.Sprintf("%.2f", c.Runs.MaxUS))
		}
	}
	if len(r.Candidates) > 0 {
		_ = table.Write(&text, "") // a Builder cannot fail
		text.WriteString("\n")
	}
	if slices.ContainsFunc(r.Candidates, func(c gemmCandidate) bool { return c.Scaled }) {
		text.WriteString(scaledNote)
	}
	if len(r.Pruned) > 0 {
		fmt.Fprintf(&text, "%d more were pruned, with bounds from %.2f µs up; --all times them\n", len(r.Pruned), r.Pruned[0].BoundUS)
	}
	for _, k := range r.Rejected {
		fmt.Fprintf(&text, "rejected %s: %s\n", report.Printable(k.Kernel), k.Reason)
	}
	return strings.TrimRight(text.String(), "\n") + "\n"
}

var gemmCandidateHeader = []string{"kernel", "cutlass_name", "time_us", "tflops", "scaled", "blocks_per_sm", "occupancy", "waves", "limit"}

func (c *gemmCandidate) cells() []string {
	return []string{c.Kernel, c.Name, fmt.Sprintf("%.3f", c.TimeUS), fmt.Sprintf("%.3f", c.TFLOPS), fmt.Sprint(c.Scaled),
		fmt.Sprint(c.BlocksPerSM), fmt.Sprintf("%.4f", c.Occupancy), fmt.Sprintf("%.3f", c.Waves), string(c.Limit)}
}

func (r *gemmResult) rows() [][]string {
	rows := [][]string{gemmCandidateHeader}
	for _, c := range r.Candidates {
		rows = append(rows, c.cells())
	}
	return rows
}
