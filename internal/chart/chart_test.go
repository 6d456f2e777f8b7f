package chart

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warpline/warpline/internal/page"
)

func rendered(t rapid.TB, c page.Content) string {
	var text strings.Builder
	if err := c.Render(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestTicksAreRound(t *testing.T) {
	for _, c := range []struct {
		scale     Scale
		low, high float64
		want      string
	}{
		{Linear, 12, 93, "0 20 40 60 80 100"},
		{Linear, 0, 0.29, "0 0.05 0.1 0.15 0.2 0.25 0.3"},
		{Log, 0.03, 2000, "0.01 0.1 1 10 100 1,000 10,000"},
		{Log, 2.5, 40, "2 5 10 20 50"},
		{Bytes, 1 << 10, 1 << 13, "1 KiB 2 KiB 4 KiB 8 KiB"},
	} {
		var labels []string
		for _, tick := range c.scale.ticks(extent{c.scale.place(c.low), c.scale.place(c.high)}) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != c.want {
			t.Errorf("%v to %v: %s, want %s", c.low, c.high, got, c.want)
		}
	}
}

var circle = regexp.MustCompile(`cx="(.*?)" cy="(.*?)"`)

func TestEveryPointThatHasAPlaceIsInsideThePlot(t *testing.T) {
	scale := rapid.SampledFrom([]Scale{Linear, Log})
	value := rapid.OneOf(rapid.Float64Range(1e-6, 1e12), rapid.SampledFrom([]float64{0, 1, math.NaN(), math.Inf(1)}))
	rapid.Check(t, func(t *rapid.T) {
		p := Plot{X: Axis{Scale: scale.Draw(t, "x")}, Y: Axis{Scale: scale.Draw(t, "y")}, Series: []Series{{Joined: true}}}
		placed := 0
		for range rapid.IntRange(0, 4).Draw(t, "points") {
			point := Point{X: value.Draw(t, "x"), Y: value.Draw(t, "y")}
			if p.Series[0].Points = append(p.Series[0].Points, point); finite(p.X.Scale.place(point.X) + p.Y.Scale.place(point.Y)) {
				placed++
			}
		}
		dots := circle.FindAllStringSubmatch(rendered(t, p), -1)
		if len(dots) != placed || slices.ContainsFunc(dots, func(dot []string) bool {
			x, _ := strconv.ParseFloat(dot[1], 64)
			y, _ := strconv.ParseFloat(dot[2], 64)
			return !(x > 0 && x < fullWidth && y > 0 && y < plotHeight)
		}) {
			t.Fatalf("%d points are drawn as %v", placed, dots)
		}
	})
}

func TestNamesStayText(t *testing.T) {
	const name = `"><script>`
	for _, c := range []page.Content{
		Plot{X: Axis{Name: name}, Y: Axis{Name: name}, Guides: []Guide{{Name: name, Y: math.Abs}},
			Series: []Series{{Name: name, Points: []Point{{X: 1, Y: 1, Hint: name, RowID: name}}}}},
		Lanes{Axis: name, Legend: page.Legend{name}, Lanes: []Lane{{Name: name, Bars: []Bar{{End: 1, Label: name, Hint: name, RowID: name}}}}},
	} {
		if text := rendered(t, c); strings.Contains(text, "<script") || strings.Count(text, "&lt;script") != 6 {
			t.Error(text)
		}
	}
}
