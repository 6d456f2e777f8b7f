package compare

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/warpline/warpline/internal/chart"
	"github.com/warpline/warpline/internal/page"
	"github.com/warpline/warpline/internal/report"
)

const (
	maxListedChanges = 8
	maxPageRows      = 2000
)

func (s side) String() string { return fmt.Sprintf("%s (%s on %s)", s.File, s.Workload, s.GPU) }

func (k kernelPair) name() string {
	if k.A.short == k.B.short {
		return k.A.short
	}
	return k.A.short + " → " + k.B.short
}

func (k kernelPair) limit() string {
	if k.A.Limit == k.B.Limit {
		return k.A.Limit
	}
	return k.A.Limit + " → " + k.B.Limit
}

func (m move) change() string {
	switch {
	case m.A == 0:
		return "from 0"
	case m.B >= 3*m.A:
		return fmt.Sprintf("×%.1f", float64(m.B)/float64(m.A))
	}
	return fmt.Sprintf("%+.0f%%", 100*float64(m.B-m.A)/float64(m.A))
}

func (k kernelPair) moves(most int) string {
	var parts []string
	for _, m := range k.Counters[:min(most, len(k.Counters))] {
		parts = append(parts, m.Name+" "+m.change())
	}
	return strings.Join(parts, ", ")
}

func (c *runs) caveats() (notes []string) {
	if c.PairedBy == "position" {
		notes = append(notes, "Some kernels have other names, so launches are paired in their order.")
	}
	if c.A.Unpaired+c.B.Unpaired > 0 {
		notes = append(notes, fmt.Sprintf("Launches with no partner are left out: %d of A and %d of B.", c.A.Unpaired, c.B.Unpaired))
	}
	return notes
}

func (c *runs) WriteText(out io.Writer) error {
	w := bufio.NewWriter(out) // keeps the first fault for Flush
	fmt.Fprintf(w, "A: %s\nB: %s\n", report.Printable(c.A.String()), report.Printable(c.B.String()))
	if len(c.SpecChanges) > maxListedChanges {
		fmt.Fprintf(w, "   the specs differ in %d keys\n", len(c.SpecChanges))
	} else {
		for _, s := range c.SpecChanges {
			fmt.Fprintln(w, "  ", report.Printable(fmt.Sprintf("%s: %s → %s", s.Key, s.A, s.B)))
		}
	}
	fmt.Fprintln(w)
	table := report.Table{{"#", "<kernel", "A µs", "B µs", "speed-up", "<limit", "<moved most"}}
	for _, k := range c.Kernels {
		table.Add(fmt.Sprint(k.A.Number), k.name(), fmt.Sprintf("%.2f", k.A.TimeUS), fmt.Sprintf("%.2f", k.B.TimeUS), report.Times(k.SpeedUp),
			report.Printable(k.limit()), k.moves(2))
	}
	if len(c.Kernels) > 1 {
		table.Add("", "all", fmt.Sprintf("%.2f", c.A.TimeUS), fmt.Sprintf("%.2f", c.B.TimeUS), report.Times(c.SpeedUp))
		table.Add("", "geometric mean", "", "", report.Times(c.GeoMean))
	}
	_ = table.Write(w, "")
	if fmt.Fprintln(w); len(c.Counters) == 0 {
		fmt.Fprintln(w, "No counter moved by 1%.")
	} else {
		table = report.Table{{"<counters that moved most", "A", "B", "change"}}
		for _, m := range c.Counters {
			table.Add(m.Name, humanize.Comma(m.A), humanize.Comma(m.B), m.change())
		}
		_ = table.Write(w, "")
	}
	for _, note := range c.caveats() {
		fmt.Fprintf(w, "\n%s\n", note)
	}
	return w.Flush()
}

// largest keeps the rows that a page has room for, from the heaviest.
func largest[T any](all []T, weight func(T) float64) (rows []T, note string) {
	if len(all) <= maxPageRows {
		return all, ""
	}
	rows = slices.SortedStableFunc(slices.Values(all), func(a, b T) int { return cmp.Compare(weight(b), weight(a)) })
	return rows[:maxPageRows], fmt.Sprintf("These are the %s longest launches; --json has all.", humanize.Comma(maxPageRows))
}

// parity is a plot on which equal values lie on a line.
func parity(x, y string, scale chart.Scale, points []chart.Point) chart.Plot {
	return chart.Plot{Half: true, X: chart.Axis{Name: x, Scale: scale}, Y: chart.Axis{Name: y, Scale: scale},
		Series: []chart.Series{{Points: points}}, Guides: []chart.Guide{{Name: "equal", Y: func(x float64) float64 { return x }}}}
}

func (c *runs) Page() page.Page {
	kernels := page.Table{Headings: []string{"#", "Kernel", "A µs", "B µs", "Speed-up", "Limit", "Moved most"}}
	var points []chart.Point
	shown, note := largest(c.Kernels, func(k kernelPair) float64 { return k.A.TimeUS })
	best := slices.MaxFunc(shown, func(a, b kernelPair) int { return cmp.Compare(a.SpeedUp, b.SpeedUp) }).SpeedUp
	for _, k := range shown {
		kernels.Add(page.Count(k.A.Number), page.Name(k.name(), k.A.Name), page.Fixed(k.A.TimeUS, 2), page.Fixed(k.B.TimeUS, 2),
			page.Bar(k.SpeedUp/best, report.Times(k.SpeedUp)), page.Text(k.limit()), page.Name(k.moves(2), k.moves(maxKernelMoves)))
		points = append(points, chart.Point{X: k.A.TimeUS, Y: k.B.TimeUS, Hint: fmt.Sprintf("#%d %s: %s", k.A.Number, k.name(), report.Times(k.SpeedUp))})
	}
	moved := page.Table{Headings: []string{"Counter", "A", "B", "Change"}}
	for _, m := range c.Counters {
		moved.Add(page.Text(m.Name), page.Count(m.A), page.Count(m.B), page.Number(math.Min(float64(m.B)/float64(m.A), math.MaxFloat32), m.change()))
	}
	spec := page.Table{Headings: []string{"Key", "A", "B"}}
	for _, s := range c.SpecChanges {
		spec.Add(page.Text(s.Key), page.Text(string(s.A)), page.Text(string(s.B)))
	}
	return page.Page{
		Title: c.A.File + " against " + c.B.File, Subtitle: fmt.Sprintf("A is %s on %s, and B is %s on %s", c.A.Workload, c.A.GPU, c.B.Workload, c.B.GPU),
		Figures: page.Figures{{Value: report.Times(c.SpeedUp), Label: "speed-up of B over A"}, {Value: report.Times(c.GeoMean), Label: "geometric mean"},
			{Value: report.TimeText(c.A.TimeUS), Label: "in A's kernels"}, {Value: report.TimeText(c.B.TimeUS), Label: "in B's"}},
		Sections: []page.Section{
			{Title: "Launches", Note: strings.TrimSpace(strings.Join(append(c.caveats(), note), " ")), Content: kernels},
			{Title: "Times", Note: "Below the line, B is faster.", Half: true, Content: parity("µs in A", "µs in B", chart.Log, points)},
			{Title: "Counters that moved most", Half: true, Content: moved.OrNothing()},
			{Title: "What differs in the specs", Half: true, Content: spec.OrNothing()},
		},
	}
}
