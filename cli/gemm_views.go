package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/internal/chart"
	"github.com/warpline/warpline/internal/page"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/whatif"
)

// viewCycles is how long the fastest kernel is followed for its views, unless it was timed whole.
const viewCycles = 60_000

// saveGEMMViews runs the fastest kernel once more, for its counters and its timeline.
func (f *gemmFlags) saveGEMMViews(cmd *cobra.Command, result *gemmResult) error {
	if f.htmlPath == "" && f.timelinePath == "" {
		return nil
	}
	s := simulation{pcs: defaultPCs, Study: whatif.Study{Spec: result.Spec, Device: f.options(), Commands: result.best.Commands(gemm.Placement{})}}
	if best := result.Candidates[0]; best.Scaled && best.TimeUS > result.Spec.Microseconds(viewCycles) {
		s.Options.Limits.Cycles = viewCycles
	} else if s.Repeats = f.timing.Repeats; f.timing.Warm {
		s.Repeats.Warmup = max(1, s.Repeats.Warmup)
	}
	run, err := s.run(cmd.Context(), f.watch(result.Spec), io.Discard)
	if err != nil {
		return err
	}
	note := "Every instruction of it, on the whole GPU."
	if run.Stopped != "" {
		note = fmt.Sprintf("Only its first %s were followed, from a cold start; --exact follows all.", report.TimeText(result.Spec.Microseconds(viewCycles)))
		fmt.Fprintln(cmd.ErrOrStderr(), "note: the views show only the start of the fastest kernel; --exact shows all")
	}
	return f.saveViews(func() page.Page { return result.page(run, note) }, cmd.ErrOrStderr())
}

func (c *gemmCandidate) timeCell() page.Cell { return page.Number(c.TimeUS, c.timeText()) }

func (r *gemmResult) page(fastest *report.Run, note string) page.Page {
	best := r.Candidates[0]
	table := page.Table{Headings: []string{"#", "Kernel", "Time µs", "TFLOP/s", "Limit", "Blocks per SM", "Occupancy", "Waves", "Registers", "Shared KiB"}}
	for i, c := range r.Candidates {
		table.Add(page.Count(i+1), page.Name(c.Kernel, c.Name), c.timeCell(), page.Bar(c.TFLOPS/best.TFLOPS, fmt.Sprintf("%.1f", c.TFLOPS)),
			page.Text(string(c.Limit)), page.Count(c.BlocksPerSM), page.Percent(c.Occupancy), page.Fixed(c.Waves, 2), page.Count(c.Registers),
			page.Fixed(float64(c.SharedBytes)/1024, 1))
	}
	ranking := page.Section{Title: "Kernels", Content: table}
	if slices.ContainsFunc(r.Candidates, func(c gemmCandidate) bool { return c.Scaled }) {
		ranking.Note = scaledNote
	}
	others := page.Table{Headings: []string{"Kernel", "Why it was not timed"}}
	for _, k := range r.Rejected {
		others.Add(page.Text(k.Kernel), page.Text(k.Reason))
	}
	for _, k := range r.Pruned {
		others.Add(page.Text(k.Kernel), page.Text("it would take at least "+report.TimeText(k.BoundUS)))
	}
	inside := fastest.Sections()
	if len(inside) > 0 {
		inside[0].Title, inside[0].Note = "Inside "+best.Kernel, note
	}
	return page.Page{
		Title: "GEMM " + describeProblem(r.Problem), Subtitle: "on " + r.GPU,
		Figures: page.Figures{{Value: best.Kernel, Label: "fastest kernel"}, {Value: report.TimeText(best.TimeUS), Label: "with its launch"},
			{Value: fmt.Sprintf("%.1f", best.TFLOPS), Label: "TFLOP/s"}, {Value: fmt.Sprint(len(r.Candidates)), Label: "kernels timed"}},
		Sections: slices.Concat([]page.Section{ranking}, inside, []page.Section{{Title: "Not timed", Content: others.OrNothing()}}),
	}
}

func (r *gemmShapesResult) page() page.Page {
	table := page.Table{Headings: []string{"Name", "Problem", "Count", "Time µs", "TFLOP/s", "Share", "Limit", "Kernel"}}
	plot := chart.Plot{X: chart.Axis{Name: "GFLOP in one product", Scale: chart.Log}, Y: chart.Axis{Name: "TFLOP/s"}}
	var limits page.Legend
	note := ""
	for _, s := range r.Shapes {
		name, problem := cmp.Or(s.Name, fmt.Sprint("line ", s.Line)), describeProblem(s.Problem)
		cells := []page.Cell{page.Name(name, name), page.Text(problem), page.Count(s.Count)}
		c := s.Best
		if c == nil {
			none := math.NaN()
			table.Add(append(cells, page.Number(none, ""), page.Number(none, ""), page.Share(none), page.Text(""), page.Name(s.Error, s.Error))...)
			continue
		}
		table.Add(append(cells, c.timeCell(), page.Fixed(c.TFLOPS, 1), page.Share(c.TimeUS*float64(s.Count)/r.TotalUS),
			page.Text(string(c.Limit)), page.Name(c.Kernel, c.Name))...)
		i := limits.Index(string(c.Limit))
		if i == len(plot.Series) {
			plot.Series = append(plot.Series, chart.Series{Name: "limit: " + limits[i]})
		}
		plot.Series[i].Points = append(plot.Series[i].Points, chart.Point{X: s.Problem.Operations() / 1e9, Y: c.TFLOPS, Radius: 5,
			Hint: fmt.Sprintf("%s, %s: %.1f TFLOP/s", name, problem, c.TFLOPS)})
		if c.Scaled {
			note = scaledNote
		}
	}
	return page.Page{
		Title: "GEMM shapes", Subtitle: "on " + r.GPU,
		Figures:  page.Figures{{Value: report.TimeText(r.TotalUS), Label: "in all"}, {Value: fmt.Sprint(len(r.Shapes)), Label: "shapes"}},
		Sections: []page.Section{{Title: "The fastest kernel for each", Note: note, Content: table}, {Title: "Rate by size", Content: plot}},
	}
}
