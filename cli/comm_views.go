package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/internal/chart"
	"github.com/warpline/warpline/internal/page"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/timeline"
	"github.com/warpline/warpline/shmem"
)

// pageLinks is how many of each row's busiest links a page shows at the least.
const pageLinks = 24

// observed measures a case, and gathers what the views need of it. In a timeline, each case starts where the last ended.
func (f *commFlags) observed(ctx context.Context, b collective.Benchmark) (collective.Measurement, error) {
	if f.htmlPath != "" {
		b.Links = max(b.Links, pageLinks)
	}
	if f.timelinePath == "" {
		return b.Measure(ctx)
	}
	start := f.timelineEnd
	b.Observe = func(m shmem.Message) {
		m.Issued, m.Arrived = start+m.Issued, start+m.Arrived
		f.timelineEnd = max(f.timelineEnd, m.Arrived)
		f.recorded.Transfer(m)
	}
	m, err := b.Measure(ctx)
	row := newCommRow(b, m)
	f.recorded.Add(timeline.AllRanks, "operations", timeline.Span{Name: fmt.Sprint(b.Op, " ", row.title()), Start: start, End: start + m.Time})
	f.timelineEnd = max(f.timelineEnd, start+m.Time) + clock.Microsecond
	return m, err
}

func (r *commRow) title() string {
	if r.Algorithm == "" {
		return sizeText(r.MovedBytes)
	}
	return sizeText(r.MovedBytes) + ", " + r.plan()
}

// sizeText has no zeros after its point.
func sizeText(bytes int) string {
	number, unit, _ := strings.Cut(humanize.IBytesN(uint64(bytes), 4), " ")
	value, _ := strconv.ParseFloat(number, 64)
	return fmt.Sprint(value, " ", unit)
}

func (r *commResult) page() page.Page {
	m := &r.Machine
	table := page.Table{Headings: []string{"Size", "Algorithm", "Time µs", "algbw GB/s", "busbw GB/s", "Messages", "Busiest link", "Its load"}}
	bandwidth := chart.Plot{Half: true, X: chart.Axis{Name: "size", Scale: chart.Bytes}, Y: chart.Axis{Name: "busbw, GB/s"}}
	times := chart.Plot{Half: true, X: bandwidth.X, Y: chart.Axis{Name: "µs", Scale: chart.Log}}
	for _, name := range r.columns {
		series := chart.Series{Name: cmp.Or(name, m.Library.Name+"'s choice"), Joined: true}
		if r.Rows[0].Algorithm == "" {
			series.Name = ""
		}
		bandwidth.Series, times.Series = append(bandwidth.Series, series), append(times.Series, series)
	}
	fastest := slices.MinFunc(r.Rows, func(a, b commRow) int { return cmp.Compare(a.Time, b.Time) })
	widest := slices.MaxFunc(r.Rows, func(a, b commRow) int { return cmp.Compare(a.BusBW, b.BusBW) })
	selected := slices.IndexFunc(r.Rows, func(row commRow) bool { return row.BusBW == widest.BusBW })
	for i, row := range r.Rows {
		id, top := fmt.Sprint("row-", i), commLink{Name: "none"}
		if len(row.busiest) > 0 {
			top = row.busiest[0]
		}
		algorithm := cmp.Or(row.plan(), string(r.Op))
		if len(r.columns) > 1 && r.columns[i%len(r.columns)] == "" {
			algorithm += ", as chosen"
		}
		table.Rows = append(table.Rows, page.Row{
			ID: id, Title: "Link load at " + row.title(), Selected: i == selected, Details: []page.Section{{Content: row.linkTable()}},
			Cells: []page.Cell{page.Number(float64(row.MovedBytes), sizeText(row.MovedBytes)), page.Text(algorithm),
				page.Fixed(float64(row.Time), 2), page.Fixed(float64(row.AlgBW), 2), page.Bar(float64(row.BusBW/widest.BusBW), fmt.Sprintf("%.2f", row.BusBW)),
				page.Count(row.Messages), page.Text(top.Name), page.Share(top.Busy)}})
		add := func(plot *chart.Plot, y float64) {
			series := &plot.Series[i%len(r.columns)]
			series.Points = append(series.Points, chart.Point{X: float64(row.MovedBytes), Y: y, RowID: id,
				Hint: fmt.Sprintf("%s: %s, %.2f GB/s", row.title(), report.TimeText(float64(row.Time)), row.BusBW)})
		}
		add(&bandwidth, float64(row.BusBW))
		add(&times, float64(row.Time))
	}
	p := page.Page{
		Title: fmt.Sprintf("%s on %s", r.Op, m.System.Name), Subtitle: m.describe(),
		Figures: page.Figures{{Value: report.TimeText(float64(fastest.Time)), Label: "least time, at " + fastest.title()}},
	}
	if widest.BusBW > 0 {
		p.Figures = append(p.Figures, page.Figure{Value: fmt.Sprintf("%.1f GB/s", widest.BusBW), Label: "most bus bandwidth, at " + widest.title()})
		p.Sections = []page.Section{{Title: "Bandwidth by size", Half: true, Content: bandwidth}, {Title: "Time by size", Half: true, Content: times}}
	}
	p.Sections = append(p.Sections, page.Section{Title: "Results", Note: "Click a heading to sort, or a row to see its busiest links.", Content: table})
	return p
}

func (m *machine) describe() string {
	return fmt.Sprintf("%d ranks, %d a node, %s placement, with %s", m.Placement.Ranks, min(m.Placement.PerNode, m.Placement.Ranks),
		m.Placement.Policy, m.Library.Name)
}

func (r *commRow) linkTable() page.Content {
	table := page.Table{Headings: []string{"Link", "Payload", "GB/s", "Busy"}}
	for _, l := range r.busiest {
		table.Add(page.Text(l.Name), page.Number(float64(l.Bytes), sizeText(l.Bytes)), page.Fixed(float64(l.Bytes)/float64(r.Time)/1000, 2), page.Share(l.Busy))
	}
	return table.OrNothing()
}
