package chart

import (
	"io"

	"github.com/go-analyze/charts/chartdraw"
	g "maragu.dev/gomponents"

	"github.com/warpline/warpline/internal/page"
)

const (
	laneHeight, laneGap = 20, 3
	axisHeight          = 62
	letterWidth         = 6.6
	leastBarWidth       = 0.8
)

// Lanes is bars along an axis of time, in rows.
type Lanes struct {
	Axis   string
	Lanes  []Lane
	Legend page.Legend
	Half   bool // it is for half a section
}

// Lane is one row.
type Lane struct {
	Name string
	Bars []Bar
}

// Bar is a stretch of a lane.
type Bar struct {
	Start, End float64
	Colour     int    // its place in the legend
	Label      string // written on it where there is room
	Hint       string // shown under the pointer
	RowID      string // of a [page.Row] that a click selects
}

// Render writes HTML.
func (l Lanes) Render(w io.Writer) error {
	rows := max(1, len(l.Lanes))
	f := frame{width: fullWidth, height: axisHeight + laneHeight*rows, xName: l.Axis, legend: l.Legend, y: []chartdraw.Tick{{Value: -float64(rows)}}}
	if l.Half {
		f.width = halfWidth
	}
	times := emptyExtent()
	for i, lane := range l.Lanes {
		f.y = append(f.y, chartdraw.Tick{Value: -float64(i) - 0.5, Label: lane.Name})
		for _, bar := range lane.Bars {
			times.include(bar.End)
		}
	}
	f.x, f.y = Linear.ticks(times), append(f.y, chartdraw.Tick{})
	return f.render(w, l.marks)
}

func (l Lanes) marks(c canvas) g.Node {
	var marks g.Group
	for i, lane := range l.Lanes {
		top, bottom := c.top(-float64(i))+laneGap/2.0, c.top(-float64(i+1))-laneGap/2.0
		for _, bar := range lane.Bars {
			left := c.left(bar.Start)
			width := max(leastBarWidth, c.left(bar.End)-left)
			if width > letterWidth { // neighbours stay apart, but a run of thin ones must not look idle
				width -= leastBarWidth
			}
			marks = append(marks, mark("rect", bar.Colour, bar.Hint, bar.RowID,
				pixels("x", left), pixels("y", top), pixels("width", width), pixels("height", bottom-top)))
			if bar.Label != "" && float64(len(bar.Label)+1)*letterWidth < width {
				marks = append(marks, g.El("text", g.Attr("class", "inside"), pixels("x", left+laneGap), pixels("y", (top+bottom)/2+4), g.Text(bar.Label)))
			}
		}
	}
	return marks
}
