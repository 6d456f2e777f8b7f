package sweep

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warpline/warpline/internal/chart"
	"github.com/warpline/warpline/internal/page"
)

// Past these a page is slow or a chart unreadable. The CSV has everything.
const (
	maxPageRows = 5000
	maxSeries   = 8
)

func (t *Table) page() page.Page {
	means, lacking := t.means(), 0
	order := ranked(means)
	for _, r := range t.rows {
		if r.State != Done {
			lacking++
		}
	}
	p := page.Page{Title: t.Name, Subtitle: "Speed-ups over the baseline: " + t.describe(t.Baseline), Figures: page.Figures{
		{Value: times(means[order[0]]), Label: "best design: " + t.describe(order[0])},
		{Value: fmt.Sprint(len(t.Workloads)), Label: "workloads"}, {Value: fmt.Sprint(len(t.Designs)), Label: "designs"},
		{Value: fmt.Sprint(lacking), Label: "points failed or not run"},
	}}
	designs := page.Table{Headings: append(t.keys(), "speed-up")}
	for _, design := range order[:min(len(order), maxPageRows)] {
		designs.Add(append(t.designCells(design), speedupCell(means[design], means[order[0]]))...)
	}
	p.Sections = append(p.Sections, page.Section{Title: "Designs", Note: "The geometric mean over workloads.", Content: designs})
	for axis := range t.Axes {
		if plot, ok := t.plot(axis); ok {
			p.Sections = append(p.Sections, page.Section{Title: "By " + plot.X.Name, Note: "All else is as in the baseline.", Content: plot})
		}
	}
	p.Sections = append(p.Sections, t.pointsSection())
	return p
}

func (t *Table) designCells(design int) (cells []page.Cell) {
	for _, value := range t.Designs[design] {
		if x, err := strconv.ParseFloat(value, 64); err == nil {
			cells = append(cells, page.Number(x, value))
		} else {
			cells = append(cells, page.Text(value))
		}
	}
	return cells
}

func speedupCell(speedup, best float64) page.Cell {
	if math.IsNaN(speedup) {
		return page.Number(speedup, "")
	}
	return page.Bar(speedup/best, times(speedup))
}

func (t *Table) label(r row) string {
	return strings.TrimSpace(t.Workloads[r.Workload].Name + " " + r.name)
}

// plot draws the first workloads along an axis of numbers.
func (t *Table) plot(axis int) (plot chart.Plot, ok bool) {
	plot = chart.Plot{X: chart.Axis{Name: t.keys()[axis]}, Y: chart.Axis{Name: "speed-up"}}
	for _, r := range t.rows {
		design := slices.Clone(t.Designs[r.Design])
		x, err := strconv.ParseFloat(design[axis], 64)
		if err != nil || math.IsNaN(x-x) {
			return plot, false
		}
		if design[axis] = t.Designs[t.Baseline][axis]; !slices.Equal(design, t.Designs[t.Baseline]) || math.IsNaN(r.speedup) {
			continue
		}
		i := slices.IndexFunc(plot.Series, func(s chart.Series) bool { return s.Name == t.label(r) })
		if i < 0 && len(plot.Series) < maxSeries {
			i, plot.Series = len(plot.Series), append(plot.Series, chart.Series{Name: t.label(r), Joined: true})
		}
		if i >= 0 {
			points := plot.Series[i].Points
			at, _ := slices.BinarySearchFunc(points, x, func(p chart.Point, x float64) int { return int(math.Copysign(1, p.X-x)) })
			plot.Series[i].Points = slices.Insert(points, at, chart.Point{X: x, Y: r.speedup, Hint: t.label(r) + ": " + times(r.speedup)})
		}
	}
	return plot, len(plot.Series) > 0 && len(t.Axes[axis].Values) > 1
}

func (t *Table) pointsSection() page.Section {
	section, best := page.Section{Title: "Points"}, 1.0
	rows := t.rows[:min(len(t.rows), maxPageRows)]
	if len(rows) < len(t.rows) {
		section.Note = fmt.Sprintf("The first %d of %d. The CSV has them all.", len(rows), len(t.rows))
	}
	for _, r := range rows {
		if r.speedup > best {
			best = r.speedup
		}
	}
	table := page.Table{Headings: slices.Concat([]string{"workload"}, t.keys(), []string{"time µs", "speed-up", "problem"})}
	for _, r := range rows {
		table.Add(slices.Concat([]page.Cell{page.Name(t.label(r), t.label(r))}, t.designCells(r.Design), []page.Cell{
			page.Number(r.timeUS, fmt.Sprintf("%.2f", r.timeUS)), speedupCell(r.speedup, best), page.Name(r.problem(), r.problem())})...)
	}
	section.Content = table
	return section
}
