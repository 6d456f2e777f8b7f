package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/job"
	"github.com/warpline/warpline/replay"
)

// jobResult is what the job command prints.
type jobResult struct {
	report.Stamp
	*job.Result
	Repeats replay.Repeats `json:"repeats"`
	Machine machine        `json:"machine"`
	GPU     *gpu.Spec      `json:"spec,omitempty"`
	Host    report.Host    `json:"host"`
}

// The most rows of each table.
const (
	maxRankRows  = 8
	maxStepRows  = 24
	maxNameWidth = 60
)

func (r *jobResult) warnings() []string {
	var warnings report.Warnings
	for _, s := range r.Steps {
		for _, k := range s.Kernels {
			warnings.Add(k.KernelResult)
		}
	}
	return warnings.Lines()
}

// withoutPCs drops the kernels' counters by instruction, which would be most of the JSON.
func (r *jobResult) withoutPCs() *jobResult {
	for _, s := range r.Steps {
		for _, k := range s.Kernels {
			k.PCs = []gpu.PCResult{}
		}
	}
	return r
}

func micros(t clock.Micros) string { return fmt.Sprintf("%.2f", t) }

func (r *jobResult) writeText(out io.Writer) error {
	w := bufio.NewWriter(out) // keeps the first fault for Flush
	fmt.Fprintf(w, "%s on %s with %s: %d ranks, %s µs\n", report.Printable(r.Name), report.Printable(r.Machine.System.Name),
		report.Printable(r.Machine.Library.Name), len(r.Ranks), micros(r.Time))
	switch simulated := job.Ranks(r.Simulated); {
	case r.StandIns:
		fmt.Fprintf(w, "Ranks %s were simulated in full, and their GPUs stand for the rest. All ranks communicated.\n", simulated)
	case len(simulated) > 0:
		fmt.Fprintf(w, "The GPUs of ranks %s were simulated in full.\n", simulated)
	}
	if t := r.Timing; t.Runs > 1 {
		fmt.Fprintf(w, "That is the last of %d runs: mean %.2f, min %.2f, max %.2f µs.\n", t.Runs, t.MeanUS, t.MinUS, t.MaxUS)
	}
	r.writeRanks(w)
	r.writeSteps(w)
	r.writePath(w)
	r.writeRDMA(w)
	fmt.Fprintf(w, "\nsimulated in %.2f s\n", r.Host.Seconds)
	return w.Flush()
}

// largest returns the indexes, in order, of up to most items with the largest sizes.
func largest[T any](items []T, most int, size func(*T) clock.Micros) []int {
	indexes := make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(size(&items[b]), size(&items[a])) })
	return slices.Sorted(slices.Values(indexes[:min(most, len(items))]))
}

// writeSection prints a table, and what its rows are if they are not all of them.
func writeSection(w io.Writer, title string, table report.Table, shown, all int, which string) {
	if shown < all {
		title += fmt.Sprintf(": the %d %s of %d", shown, which, all)
	}
	fmt.Fprintf(w, "\n%s\n", title)
	_ = table.Write(w, "  ")
}

func (r *jobResult) writeRanks(w io.Writer) {
	table := report.Table{{"rank", "time µs", "compute", "overlapped", "exposed", "idle", "sent", "received"}}
	add := func(name string, x job.RankResult, n int) {
		each := func(t clock.Micros) string { return micros(t / clock.Micros(n)) }
		table.Add(name, each(x.Time), each(x.Compute), each(x.Overlapped), each(x.Exposed), each(x.Idle),
			humanize.IBytes(uint64(x.Sent.Bytes/n)), humanize.IBytes(uint64(x.Received.Bytes/n)))
	}
	shown := largest(r.Ranks, maxRankRows, func(x *job.RankResult) clock.Micros { return x.Time })
	for _, rank := range shown {
		add(fmt.Sprint(rank), r.Ranks[rank], 1)
	}
	var sum job.RankResult
	for _, x := range r.Ranks {
		sum.Time, sum.Compute, sum.Overlapped = sum.Time+x.Time, sum.Compute+x.Compute, sum.Overlapped+x.Overlapped
		sum.Exposed, sum.Idle = sum.Exposed+x.Exposed, sum.Idle+x.Idle
		sum.Sent.Bytes, sum.Received.Bytes = sum.Sent.Bytes+x.Sent.Bytes, sum.Received.Bytes+x.Received.Bytes
	}
	add("mean", sum, len(r.Ranks))
	writeSection(w, "Ranks", table, len(shown), len(r.Ranks), "slowest")
}

func clipped(name string) string { return fmt.Sprintf("%.*s", maxNameWidth, report.Printable(name)) }

func describeStep(s *job.StepResult) string {
	if c := s.Collective; c != nil {
		return fmt.Sprintf("%s %s/%s on %d SMs", c.Op, c.Algorithm, c.Protocol, c.SMs)
	}
	return strings.TrimSpace(string(s.Kind) + " " + s.GEMMKernel)
}

func (r *jobResult) writeSteps(w io.Writer) {
	table := report.Table{{"<step", "<stream", "ranks", "start µs", "end", "mean", "critical", "<what"}}
	shown := largest(r.Steps, maxStepRows, func(s *job.StepResult) clock.Micros { return s.Mean })
	for _, i := range shown {
		s := &r.Steps[i]
		table.Add(clipped(s.Name), clipped(s.Stream), fmt.Sprint(s.Ranks), micros(s.Start), micros(s.End), micros(s.Mean), micros(s.Critical), describeStep(s))
	}
	writeSection(w, "Steps", table, len(shown), len(r.Steps), "longest")
}

func (r *jobResult) writePath(w io.Writer) {
	table := report.Table{{"from µs", "for", "rank", "<step"}}
	shown := largest(r.CriticalPath, maxStepRows, func(s *job.Span) clock.Micros { return s.End - s.Start })
	for _, i := range shown {
		s := r.CriticalPath[i]
		table.Add(micros(s.Start), micros(s.End-s.Start), fmt.Sprint(s.Rank), clipped(r.Steps[s.Step].Name))
	}
	writeSection(w, "Critical path", table, len(shown), len(r.CriticalPath), "longest parts")
}

func (r *jobResult) writeRDMA(w io.Writer) {
	if len(r.Simulated) == 0 {
		return
	}
	table := report.Table{{"<requests from", "read", "written", "mean latency ns", "max", "DRAM"}}
	add := func(origin string, c gpu.PortCounters) {
		nanos := func(cycles float64) string { return fmt.Sprintf("%.0f", 1000*cycles/r.GPU.ClockMHz) }
		if c.Accesses > 0 {
			table.Add(origin, humanize.IBytes(uint64(c.ReadBytes)), humanize.IBytes(uint64(c.WriteBytes)), nanos(c.MeanLatency),
				nanos(float64(c.MaxLatency)), humanize.IBytes(uint64(c.DRAM.ReadSectors+c.DRAM.WriteSectors)*gpu.SectorBytes))
		}
	}
	counters := r.Ranks[r.Simulated[0]].RDMA
	add("inside", counters.Inside)
	add("outside", counters.Outside)
	add("local copies", counters.Local)
	if len(table) > 1 {
		writeSection(w, fmt.Sprint("RDMA port of rank ", r.Simulated[0]), table, 0, 0, "")
	}
}
