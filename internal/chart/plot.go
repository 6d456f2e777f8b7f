package chart

import (
	"cmp"
	"fmt"
	"io"
	"math"

	g "maragu.dev/gomponents"

	"github.com/warpline/warpline/internal/page"
)

const (
	plotHeight    = 330
	defaultRadius = 3.5
)

// Plot is dots and lines over two axes.
type Plot struct {
	X, Y   Axis
	Series []Series // each in the palette's next colour
	Guides []Guide
	Half   bool // it is for half a section
}

// Series is points of one colour.
type Series struct {
	Name   string
	Points []Point
	Joined bool // by a line
}

// Point is one dot.
type Point struct {
	X, Y   float64
	Radius float64 // in pixels; 0 for the usual
	Hint   string  // shown under the pointer
	RowID  string  // of a [page.Row] that a click selects
}

// Guide is a grey line to judge points by, such as a roof. It is drawn from one side of the plot to the other.
type Guide struct {
	Name string // written at its right end
	Y    func(x float64) float64
	// Bend is an x at which its slope changes, which the plot then includes. 0 is none.
	Bend float64
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// Render writes HTML.
func (p Plot) Render(w io.Writer) error {
	f := frame{width: fullWidth, height: plotHeight, xName: p.X.Name, yName: p.Y.Name, yGrid: true}
	if p.Half {
		f.width = halfWidth
	}
	xs, ys := emptyExtent(), emptyExtent()
	placed := make([][]Point, len(p.Series))
	for i, s := range p.Series {
		var lineXs, lineYs []float64
		for _, point := range s.Points {
			if point.X, point.Y = p.X.Scale.place(point.X), p.Y.Scale.place(point.Y); finite(point.X) && finite(point.Y) {
				xs.include(point.X)
				ys.include(point.Y)
				placed[i], lineXs, lineYs = append(placed[i], point), append(lineXs, point.X), append(lineYs, point.Y)
			}
		}
		if s.Joined {
			f.lines = append(f.lines, line("line "+page.Colour(i), lineXs, lineYs))
		}
		if f.legend = append(f.legend, ""); len(placed[i]) > 0 {
			f.legend[i] = s.Name
		}
	}
	for _, guide := range p.Guides {
		if guide.Bend > 0 {
			xs.include(p.X.Scale.place(guide.Bend * 4)) // room for its name
		}
	}
	f.x = p.X.Scale.ticks(xs)
	xs = extentOf(f.x)
	for _, guide := range p.Guides {
		ys.include(p.height(guide, xs.high))
	}
	f.y = p.Y.Scale.ticks(ys)
	for _, guide := range p.Guides {
		lineXs, lineYs := p.trace(guide, xs, extentOf(f.y))
		f.lines = append(f.lines, line("guide", lineXs, lineYs))
	}
	return f.render(w, func(c canvas) g.Node { return p.marks(c, placed) })
}

func (p Plot) height(guide Guide, x float64) float64 {
	return p.Y.Scale.place(guide.Y(p.X.Scale.value(x)))
}

// trace follows a guide, which is straight on each side of its bend and does not fall, across the plot.
func (p Plot) trace(guide Guide, x, y extent) (xs, ys []float64) {
	xs = []float64{x.low, x.high}
	if guide.Bend > 0 {
		xs = []float64{x.low, max(x.low, p.X.Scale.place(guide.Bend)), x.high}
	}
	for _, at := range xs {
		ys = append(ys, p.height(guide, at))
	}
	if ys[0] < y.low && ys[1] > ys[0] {
		xs[0], ys[0] = xs[0]+(xs[1]-xs[0])*(y.low-ys[0])/(ys[1]-ys[0]), y.low
	}
	return xs, ys
}

func (p Plot) marks(c canvas, placed [][]Point) g.Node {
	var marks g.Group
	for _, guide := range p.Guides {
		const gap = 4
		marks = append(marks, g.El("text", g.Attr("text-anchor", "end"), pixels("x", c.left(c.x.high)-gap),
			pixels("y", max(3*gap, c.top(p.height(guide, c.x.high))-gap)), g.Text(guide.Name)))
	}
	for i, points := range placed {
		for _, point := range points {
			hint := cmp.Or(point.Hint, fmt.Sprintf("%s: %.4g at %.4g", p.Series[i].Name, p.Y.Scale.value(point.Y), p.X.Scale.value(point.X)))
			marks = append(marks, mark("circle", i, hint, point.RowID,
				pixels("cx", c.left(point.X)), pixels("cy", c.top(point.Y)), pixels("r", cmp.Or(point.Radius, defaultRadius))))
		}
	}
	return marks
}
