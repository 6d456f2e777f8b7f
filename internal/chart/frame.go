// Package chart draws charts for a [page.Page], as SVG. Their colours come from the page's style sheet.
package chart

import (
	"bytes"
	"io"
	"strconv"

	"github.com/go-analyze/charts/chartdraw"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/warpline/warpline/internal/page"
)

// The widths at which a chart fills a section or half of one, with its text at the page's own size.
const (
	fullWidth = 1280
	halfWidth = 620
)

// frame is a chart's axes and lines. The library draws those, and marks that answer the pointer are laid over them.
type frame struct {
	width, height int
	xName, yName  string
	x, y          []chartdraw.Tick
	yGrid         bool
	lines         []chartdraw.Series
	legend        page.Legend
}

// canvas turns places on the axes into pixels.
type canvas struct {
	box  chartdraw.Box
	x, y extent
}

func (c canvas) left(x float64) float64 {
	return float64(c.box.Left) + (x-c.x.low)/(c.x.high-c.x.low)*float64(c.box.Width())
}

func (c canvas) top(y float64) float64 {
	return float64(c.box.Bottom) - (y-c.y.low)/(c.y.high-c.y.low)*float64(c.box.Height())
}

func extentOf(ticks []chartdraw.Tick) extent {
	return extent{ticks[0].Value, ticks[len(ticks)-1].Value}
}

func line(class string, xs, ys []float64) chartdraw.Series {
	return chartdraw.ContinuousSeries{XValues: xs, YValues: ys, YAxis: chartdraw.YAxisSecondary, Style: chartdraw.Style{ClassName: class}}
}

func (f frame) render(w io.Writer, marks func(canvas) g.Node) error {
	c := canvas{x: extentOf(f.x), y: extentOf(f.y)}
	axis := chartdraw.Style{ClassName: "axis", FontStyle: chartdraw.FontStyle{FontSize: 9.5}}
	grid := axis
	grid.Hidden = !f.yGrid
	drawing := chartdraw.Chart{
		Width: f.width, Height: f.height,
		Background: chartdraw.Style{ClassName: "backdrop", Padding: chartdraw.NewBox(8, 14, 14, 6)},
		Canvas:     chartdraw.Style{ClassName: "backdrop"},
		XAxis:      chartdraw.XAxis{Name: f.xName, NameStyle: axis, Style: axis, Ticks: f.x, GridMajorStyle: axis, GridMinorStyle: axis},
		// The library's left axis is its secondary one.
		YAxis: chartdraw.YAxis{Style: chartdraw.Hidden(), Ticks: f.y},
		YAxisSecondary: chartdraw.YAxis{Style: axis, Ticks: f.y, GridMajorStyle: grid, GridMinorStyle: grid,
			Zero: chartdraw.GridLine{Style: chartdraw.Hidden()}},
		Series:   append(f.lines, line("axis", nil, nil)), // it draws nothing without one
		Elements: []chartdraw.Renderable{func(_ chartdraw.Renderer, box chartdraw.Box, _ chartdraw.Style) { c.box = box }},
	}
	var svg bytes.Buffer
	if err := drawing.Render(chartdraw.SVG, &svg); err != nil {
		return err
	}
	const end = "</svg>"
	return h.Figure(g.If(f.yName != "", h.FigCaption(g.Text(f.yName))),
		g.Raw(string(bytes.TrimSuffix(svg.Bytes(), []byte(end)))), marks(c), g.Raw(end), f.legend).Render(w)
}

func pixels(name string, value float64) g.Node {
	return g.Attr(name, strconv.FormatFloat(value, 'f', 1, 64))
}

// mark is a shape with a hint under the pointer. If it has a row's ID, a click selects that row.
func mark(shape string, colour int, hint, rowID string, geometry ...g.Node) g.Node {
	node := g.El(shape, h.Class(page.Colour(colour)), g.Group(geometry), g.El("title", g.Text(hint)))
	if rowID == "" {
		return node
	}
	return h.A(h.Href("#"+rowID), node)
}
