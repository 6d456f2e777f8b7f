package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/chart"
	"github.com/warpline/warpline/internal/page"
)

var precisionNames = [...]string{"FP32", "tensor", "FP64", "FP16"}

func precisions(r *gpu.Rates) []gpu.Rate { return []gpu.Rate{r.FP32, r.Tensor, r.FP64, r.FP16} }

func rooflines(kernels []*Kernel) []page.Section {
	return []page.Section{
		roofline(kernels, "DRAM", func(r *gpu.Rates) gpu.Rate { return r.DRAM }),
		roofline(kernels, "L2", func(r *gpu.Rates) gpu.Rate { return r.L2 }),
	}
}

// roofline places each launch by the kind of arithmetic that it does most of. It has no content if none does any.
func roofline(kernels []*Kernel, level string, traffic func(*gpu.Rates) gpu.Rate) page.Section {
	plot := chart.Plot{Half: true, Series: make([]chart.Series, len(precisionNames)),
		X: chart.Axis{Name: "FLOPs per byte of " + level + " traffic", Scale: chart.Log}, Y: chart.Axis{Name: "GFLOP/s", Scale: chart.Log}}
	var peaks [len(precisionNames)]float64
	longest, placed := slices.MaxFunc(kernels, func(a, b *Kernel) int { return cmp.Compare(a.Cycles, b.Cycles) }), 0
	for _, k := range kernels {
		rates, moved := precisions(&k.Rates), traffic(&k.Rates)
		main := slices.MaxFunc(rates, func(a, b gpu.Rate) int { return cmp.Compare(a.Count, b.Count) })
		if main.Count == 0 || moved.Count == 0 {
			continue
		}
		i, intensity := slices.Index(rates, main), float64(main.Count)/float64(moved.Count)
		placed, peaks[i], plot.Series[i].Name = placed+1, max(peaks[i], main.Peak), precisionNames[i]
		plot.Series[i].Points = append(plot.Series[i].Points, chart.Point{
			X: intensity, Y: main.Achieved, Radius: 3 + 4*math.Sqrt(k.TimeUS/longest.TimeUS), RowID: k.rowID(),
			Hint: fmt.Sprintf("%s: %.4g GFLOP/s at %.3g FLOPs per byte", k.label(), main.Achieved, intensity),
		})
	}
	bandwidth := traffic(&longest.Rates).Peak
	for i, peak := range peaks {
		if peak > 0 && slices.Index(peaks[:], peak) == i {
			plot.Guides = append(plot.Guides, chart.Guide{Name: fmt.Sprintf("%s peak, %.4g TFLOP/s", precisionNames[i], peak/1000),
				Bend: peak / bandwidth, Y: func(x float64) float64 { return min(peak, x*bandwidth) }})
		}
	}
	s := page.Section{Title: "Roofline against " + level, Half: true, Note: fmt.Sprintf("The slope is %s GB/s.", grouped(int64(bandwidth)))}
	if left := len(kernels) - placed; left > 0 {
		s.Note += fmt.Sprintf(" Left out, for no FLOPs or no traffic: %s.", english.Plural(left, "launch", "launches"))
	}
	if placed > 0 {
		s.Content = plot
	}
	return s
}
