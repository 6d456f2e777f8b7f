package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/chart"
	"github.com/warpline/warpline/internal/page"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/timeline"
	"github.com/warpline/warpline/job"
	"github.com/warpline/warpline/replay"
	"github.com/warpline/warpline/shmem"
)

// The most that a job's page draws or lists.
const (
	maxPageRanks = 16
	maxPageLanes = 64
	maxPageBars  = 10_000
	maxPageRows  = 2_000
)

// askForViews has the job keep what its views need.
func (f *jobFlags) askForViews(options *job.Options, spec *gpu.Spec) {
	options.Spans = options.Spans || f.htmlPath != "" || f.timelinePath != ""
	if f.timelinePath != "" {
		options.MaxFlows = maxJobFlows
		options.Watch = func(rank, among int, start gpu.Cycle) gpu.Watcher { return f.recorded.Watch(spec, rank, among, start) }
	}
}

// saveJobViews leaves in the result only the spans and flows that --spans asked for.
func (f *jobFlags) saveJobViews(r *jobResult, notes io.Writer) error {
	if f.timelinePath != "" {
		r.record(&f.recorded)
		if r.FlowsOneIn > 1 {
			fmt.Fprintf(notes, "note: to bound the timeline's size, one transfer in %d is shown\n", r.FlowsOneIn)
		}
	}
	err := f.saveViews(r.page, notes)
	if !f.spans {
		r.Spans, r.Flows, r.FlowsOneIn = nil, nil, 0
	}
	return err
}

func (r *jobResult) record(t *timeline.Timeline) {
	span := func(s job.Span, detail string) timeline.Span {
		return timeline.Span{Name: r.Steps[s.Step].Name, Start: s.Start.Time(), End: s.End.Time(), Detail: detail}
	}
	for _, s := range r.CriticalPath {
		t.Add(timeline.AllRanks, "critical path", span(s, fmt.Sprint("on rank ", s.Rank)))
	}
	for _, s := range r.Spans {
		t.Add(s.Rank, "stream "+r.Steps[s.Step].Stream, span(s, describeStep(&r.Steps[s.Step])))
	}
	for _, flow := range r.Flows {
		t.Transfer(shmem.Message{From: flow.From, To: flow.To, Bytes: flow.Bytes, Issued: flow.Start.Time(), Arrived: flow.End.Time()})
	}
}

func (r *jobResult) page() page.Page {
	var compute, overlapped, exposed clock.Micros
	for _, x := range r.Ranks {
		compute, overlapped, exposed = compute+x.Compute, overlapped+x.Overlapped, exposed+x.Exposed
	}
	mean := func(sum clock.Micros) string { return report.TimeText(float64(sum) / float64(len(r.Ranks))) }
	p := page.Page{
		Title: fmt.Sprintf("%s on %s", r.Name, r.Machine.System.Name), Subtitle: r.Machine.describe(),
		Figures: page.Figures{{Value: report.TimeText(float64(r.Time)), Label: "to the last rank's end"}, {Value: mean(compute), Label: "a rank computes"},
			{Value: mean(overlapped), Label: "of that with communication"}, {Value: mean(exposed), Label: "exposed communication"}},
		Sections: slices.Concat([]page.Section{r.laneSection(), r.stepSection(), r.rankSection()}, r.kernelSections()),
	}
	if r.StandIns {
		p.Subtitle += fmt.Sprintf("; the GPUs of ranks %s were simulated in full, and stand for the rest", job.Ranks(r.Simulated))
	}
	return p
}

// shownRanks are all, or else evenly spaced ones.
func (r *jobResult) shownRanks() (ranks []int) {
	shown := min(len(r.Ranks), maxPageRanks)
	for i := range shown {
		ranks = append(ranks, i*len(r.Ranks)/shown)
	}
	return ranks
}

func (r *jobResult) laneSection() page.Section {
	type place struct {
		rank   int
		stream string
	}
	lanes := chart.Lanes{Axis: "µs", Lanes: []chart.Lane{{Name: "critical path"}}}
	bar := func(s job.Span) chart.Bar {
		step := &r.Steps[s.Step]
		return chart.Bar{Start: float64(s.Start), End: float64(s.End), Colour: lanes.Legend.Index(string(step.Kind)), Label: step.Name,
			Hint: fmt.Sprintf("%s on rank %d: %s", clipped(step.Name), s.Rank, report.TimeText(float64(s.End-s.Start)))}
	}
	length := func(s *job.Span) clock.Micros { return s.End - s.Start }
	for _, i := range largest(r.CriticalPath, maxPageBars/4, length) {
		lanes.Lanes[0].Bars = append(lanes.Lanes[0].Bars, bar(r.CriticalPath[i]))
	}
	ranks := r.shownRanks()
	spans := slices.DeleteFunc(slices.Clone(r.Spans), func(s job.Span) bool { return !slices.Contains(ranks, s.Rank) })
	bars := map[place][]chart.Bar{}
	for _, i := range largest(spans, maxPageBars, length) {
		at := place{spans[i].Rank, r.Steps[spans[i].Step].Stream}
		bars[at] = append(bars[at], bar(spans[i]))
	}
	places := slices.SortedFunc(maps.Keys(bars), func(a, b place) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.stream, b.stream)) })
	for _, at := range places[:min(len(places), maxPageLanes)] {
		lanes.Lanes = append(lanes.Lanes, chart.Lane{Name: fmt.Sprintf("rank %d %.20s", at.rank, at.stream), Bars: bars[at]})
	}
	s := page.Section{Title: "Timeline by rank", Content: lanes}
	if len(ranks) < len(r.Ranks) || len(spans) > maxPageBars || len(places) > maxPageLanes {
		s.Note = "Only some ranks, or only their longest steps, are drawn; --timeline has more."
	}
	return s
}

func microsCell(t clock.Micros) page.Cell { return page.Fixed(float64(t), 2) }

func listNote(all int, which string) string {
	if all <= maxPageRows {
		return ""
	}
	return fmt.Sprintf("These are the %d %s of %d; --json has all.", maxPageRows, which, all)
}

func (r *jobResult) stepSection() page.Section {
	table := page.Table{Headings: []string{"Step", "Stream", "What", "Ranks", "Start µs", "End µs", "Mean µs", "On the critical path, µs"}}
	var most clock.Micros
	for i := range r.Steps {
		most = max(most, r.Steps[i].Critical)
	}
	for _, i := range largest(r.Steps, maxPageRows, func(s *job.StepResult) clock.Micros { return s.Mean }) {
		s := &r.Steps[i]
		table.Add(page.Name(clipped(s.Name), s.Name), page.Name(clipped(s.Stream), s.Stream), page.Text(describeStep(s)), page.Count(s.Ranks),
			microsCell(s.Start), microsCell(s.End), microsCell(s.Mean), page.Bar(float64(s.Critical/most), micros(s.Critical)))
	}
	return page.Section{Title: "Steps", Note: listNote(len(r.Steps), "longest"), Content: table}
}

func (r *jobResult) rankSection() page.Section {
	table := page.Table{Legend: page.Legend{"compute alone", "overlapped", "exposed communication", "", "", "", "", "", "idle"},
		Headings: []string{"Rank", "Node", "Time µs", "Compute", "Overlapped", "Exposed", "Idle", "Sent", "Received", "Its time"}}
	bytes := func(m job.Messages) page.Cell { return page.Number(float64(m.Bytes), sizeText(m.Bytes)) }
	for _, i := range largest(r.Ranks, maxPageRows, func(x *job.RankResult) clock.Micros { return x.Time }) {
		x := &r.Ranks[i]
		parts := []float64{float64(x.Compute - x.Overlapped), float64(x.Overlapped), float64(x.Exposed), 8: float64(x.Idle)} // which is grey
		table.Add(page.Count(x.Rank), page.Count(x.Node), microsCell(x.Time), microsCell(x.Compute), microsCell(x.Overlapped), microsCell(x.Exposed),
			microsCell(x.Idle), bytes(x.Sent), bytes(x.Received), page.Stack(table.Legend, parts))
	}
	return page.Section{Title: "Ranks", Note: listNote(len(r.Ranks), "slowest"), Content: table}
}

// kernelSections show each step's launches on one GPU.
func (r *jobResult) kernelSections() []page.Section {
	run, names := report.Run{Spec: r.GPU}, report.Names{}
	for _, s := range r.Steps {
		for _, k := range s.Kernels {
			launch := report.NewKernel(r.GPU, replay.Kernel{Number: len(run.Kernels) + 1, KernelResult: k.KernelResult}, names, defaultPCs)
			if launch.Name = s.Name + ": " + launch.Name; s.Kind == job.KindGEMM {
				launch.MangledName, launch.Short = s.Name, clipped(s.Name) // which says more than the end of CUTLASS's name
			}
			run.Kernels = append(run.Kernels, launch)
		}
	}
	return run.Sections()
}
