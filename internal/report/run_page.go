package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/chart"
	"github.com/warpline/warpline/internal/page"
)

// A page stays quick by showing only the longest of very many launches.
const (
	maxPageKernels = 2000
	maxPageStreams = 32
)

// Page is the run as a page.
func (r *Run) Page() page.Page {
	var total gpu.KernelResult
	for _, k := range r.Kernels {
		total.WarpInstructions += k.WarpInstructions
		total.Rates.DRAM.Count += k.Rates.DRAM.Count
	}
	p := page.Page{
		Title: r.Workload, Subtitle: fmt.Sprintf("on %s: %d SMs at %g MHz", r.GPU, r.Spec.SMs, r.ClockMHz),
		Figures: page.Figures{
			{Value: TimeText(r.Timing.Device.MeanUS), Label: "device time"}, {Value: TimeText(r.Timing.Host.MeanUS), Label: "with launch gaps and copies"},
			{Value: grouped(len(r.Kernels)), Label: "launches"}, {Value: grouped(total.WarpInstructions), Label: "warp instructions"},
			{Value: bytesText(total.Rates.DRAM.Count), Label: "DRAM traffic"},
		},
		Sections: r.Sections(),
	}
	if len(r.Kernels) > 1 {
		p.Sections = append(p.Sections, page.Section{Title: "Timeline", Note: "Launches by stream, coloured by what limits them.",
			Content: r.streamLanes(r.longest(maxPageKernels))})
	}
	if r.Stopped != "" {
		p.Subtitle += "; the run was stopped early (" + r.Stopped + ")"
	}
	return p
}

// Sections show the launches, for this run's page or for one of which it is a part.
func (r *Run) Sections() []page.Section {
	if len(r.Kernels) == 0 {
		return nil
	}
	shown := r.longest(maxPageKernels)
	if len(shown) == 1 {
		sections := shown[0].sections()
		sections[0].Title = shown[0].label()
		return slices.Concat(sections, []page.Section{r.whatIfSection()}, rooflines(shown))
	}
	note := "Click a heading to sort, or a row to see what holds that launch back."
	if len(shown) < len(r.Kernels) {
		note += fmt.Sprintf(" These are the %s longest launches; --json and --csv have all.", grouped(len(shown)))
	}
	return slices.Concat(
		[]page.Section{r.leadSection(), {Title: "Launches", Note: note, Content: r.launchTable(shown)}, r.whatIfSection(), r.nameSection()},
		rooflines(shown))
}

// longest keeps the launches in their order.
func (r *Run) longest(most int) []*Kernel {
	all := make([]*Kernel, len(r.Kernels))
	for i := range all {
		all[i] = &r.Kernels[i]
	}
	slices.SortStableFunc(all, func(a, b *Kernel) int { return cmp.Compare(b.Cycles, a.Cycles) })
	all = all[:min(most, len(all))]
	slices.SortFunc(all, func(a, b *Kernel) int { return a.Number - b.Number })
	return all
}

// shareOf is NaN if there is no whole.
func shareOf(part, whole int64) float64 {
	if whole == 0 {
		return math.NaN()
	}
	return float64(part) / float64(whole)
}

func (k *Kernel) rowID() string { return fmt.Sprint("launch-", k.Number) }

func (k *Kernel) label() string { return fmt.Sprintf("#%d %s", k.Number, k.Short) }

func (k *Kernel) nameCell() page.Cell { return page.Name(k.Short, k.Name) }

func (r *Run) launchTable(shown []*Kernel) page.Table {
	table := page.Table{Legend: stallLegend(),
		Headings: []string{"#", "Kernel", "Grid", "Block", "Time µs", "Limit", "Occupancy", "L1 hit", "L2 hit", "DRAM GB/s", "Stalls"}}
	longest := slices.MaxFunc(shown, func(a, b *Kernel) int { return cmp.Compare(a.Cycles, b.Cycles) })
	for _, k := range shown {
		table.Rows = append(table.Rows, page.Row{
			ID: k.rowID(), Title: fmt.Sprintf("#%d %s", k.Number, k.Name), Details: k.sections(), Selected: k == longest,
			Cells: []page.Cell{
				page.Count(k.Number), k.nameCell(), page.Number(float64(k.Grid.Size()), dimText(k.Grid)), page.Number(float64(k.Block.Size()), dimText(k.Block)),
				page.Bar(k.TimeUS/longest.TimeUS, fmt.Sprintf("%.2f", k.TimeUS)), page.Text(k.Limit), page.Percent(k.Occupancy.Achieved),
				page.Percent(shareOf(k.L1.ReadHits, k.L1.ReadSectors)), page.Percent(shareOf(k.L2.ReadHits, k.L2.ReadSectors)),
				page.Fixed(k.Rates.DRAM.Achieved, 0), stallCell(k.Stalls),
			}})
	}
	return table
}

func (r *Run) leadSection() page.Section {
	s := page.Section{Title: "Where to look first", Note: "The findings that are worth most, with the share of all kernel time at stake."}
	var notes page.Notes
	for _, l := range r.leads() {
		note := noteOf(l.Finding, l.worth(r.kernelUS()))
		note.Link, note.RowID = l.where(), l.kernel.rowID()
		notes = append(notes, note)
		s.Content = notes
	}
	return s
}

func (r *Run) whatIfSection() page.Section {
	s := page.Section{Title: "What if", Note: "Measured by running it all again, with one limit lifted at a time."}
	table := page.Table{Headings: []string{"Change", "Speed-up", "At most"}}
	for _, o := range r.WhatIf {
		if o.Error == "" {
			table.Add(page.Text(o.Change), page.Bar(1-1/o.SpeedUp, Times(o.SpeedUp)), page.Text(r.gainsMost(o.ByLaunch)))
		} else {
			table.Add(page.Text(o.Change), page.Bar(math.NaN(), ""), page.Name("could not run", o.Error))
		}
		s.Content = table
	}
	return s
}

// nameSection sums the launches of each kernel, if any has more than one.
func (r *Run) nameSection() page.Section {
	type sum struct {
		first    *Kernel
		launches int
		timeUS   float64
		dram     int64
	}
	var sums []*sum
	byName := map[string]*sum{}
	for i := range r.Kernels {
		k := &r.Kernels[i]
		if byName[k.MangledName] == nil {
			byName[k.MangledName] = &sum{first: k}
			sums = append(sums, byName[k.MangledName])
		}
		s := byName[k.MangledName]
		s.launches, s.timeUS, s.dram = s.launches+1, s.timeUS+k.TimeUS, s.dram+k.Rates.DRAM.Count
	}
	if len(sums) == len(r.Kernels) {
		return page.Section{}
	}
	slices.SortStableFunc(sums, func(a, b *sum) int { return cmp.Compare(b.timeUS, a.timeUS) })
	table, totalUS := page.Table{Headings: []string{"Kernel", "Launches", "Time µs", "Share", "Mean µs", "DRAM traffic"}}, r.kernelUS()
	for _, s := range sums[:min(len(sums), maxPageKernels)] {
		table.Add(s.first.nameCell(), page.Count(s.launches), page.Fixed(s.timeUS, 2), page.Share(s.timeUS/totalUS), page.Fixed(s.timeUS/float64(s.launches), 2), bytesCell(s.dram))
	}
	return page.Section{Title: "By kernel", Content: table}
}

func (r *Run) streamLanes(shown []*Kernel) chart.Lanes {
	lanes := chart.Lanes{Axis: "µs from the first launch"}
	var streams []uint64
	first := slices.MinFunc(r.Kernels, func(a, b Kernel) int { return cmp.Compare(a.Start, b.Start) }).Start
	for _, k := range shown {
		if !slices.Contains(streams, k.Stream) && len(streams) < maxPageStreams {
			streams, lanes.Lanes = append(streams, k.Stream), append(lanes.Lanes, chart.Lane{Name: fmt.Sprint("stream ", k.Stream)})
		}
		lane := slices.Index(streams, k.Stream)
		if lane < 0 {
			lane = len(streams) - 1
			lanes.Lanes[lane].Name = "other streams"
		}
		start := r.Spec.Microseconds(k.Start - first)
		lanes.Lanes[lane].Bars = append(lanes.Lanes[lane].Bars, chart.Bar{Start: start, End: start + k.TimeUS, Colour: lanes.Legend.Index(k.Limit),
			Label: k.Short, Hint: k.label() + ", " + TimeText(k.TimeUS), RowID: k.rowID()})
	}
	return lanes
}
