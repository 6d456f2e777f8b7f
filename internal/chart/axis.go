package chart

import (
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts/chartdraw"
)

// Scale is how an axis spaces and labels its values.
type Scale int

// The scales. The logarithmic ones leave out values that are not positive.
const (
	Linear Scale = iota // from 0
	Log
	Bytes // logarithmic, in powers of two
)

// Axis is one side of a plot.
type Axis struct {
	Name  string
	Scale Scale
}

const maxTicks = 8

// place maps a value to where the axis is even.
func (s Scale) place(value float64) float64 {
	switch s {
	case Log:
		return math.Log10(value)
	case Bytes:
		return math.Log2(value)
	}
	return value
}

// value is the inverse of place.
func (s Scale) value(place float64) float64 {
	switch s {
	case Log:
		return math.Pow(10, place)
	case Bytes:
		return math.Exp2(place)
	}
	return place
}

// extent is a range of places.
type extent struct{ low, high float64 }

func emptyExtent() extent { return extent{math.Inf(1), math.Inf(-1)} }

func (e *extent) include(place float64) { e.low, e.high = min(e.low, place), max(e.high, place) }

// ticks are round values whose first and last enclose the extent.
func (s Scale) ticks(e extent) []chartdraw.Tick {
	if e.low > e.high {
		e = extent{0, 1}
	}
	if s == Log && e.high-e.low <= fineDecades {
		return fineTicks(e)
	}
	step := max(1, math.Ceil((e.high-e.low)/maxTicks))
	if s == Linear {
		e.include(0)
		step = roundStep((e.high - e.low) / maxTicks)
	}
	first := math.Floor(e.low / step)
	last := max(first+1, math.Ceil(e.high/step))
	var ticks []chartdraw.Tick
	for n := first; n <= last; n++ {
		ticks = append(ticks, chartdraw.Tick{Value: n * step, Label: s.label(n * step)})
	}
	return ticks
}

// fineDecades is the most that an axis spans and still has ticks at 2 and 5.
const fineDecades = 1.5

func fineTicks(e extent) (ticks []chartdraw.Tick) {
	for decade := math.Floor(e.low); ; decade++ {
		for _, multiple := range multiples {
			place := decade + math.Log10(multiple)
			if place <= e.low {
				ticks = ticks[:0]
			}
			if ticks = append(ticks, chartdraw.Tick{Value: place, Label: Log.label(place)}); len(ticks) > 1 && place >= e.high {
				return ticks
			}
		}
	}
}

var multiples = [...]float64{1, 2, 5}

// roundStep is the least of 1, 2 and 5 times a power of ten that is no less than the given step.
func roundStep(least float64) float64 {
	if least == 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, multiple := range multiples {
		if multiple*power >= least {
			return multiple * power
		}
	}
	return 10 * power
}

func (s Scale) label(place float64) string {
	if s == Bytes {
		return humanize.IBytesN(uint64(s.value(place)), 1)
	}
	const digits = 6 // drops the error of binary fractions
	value, _ := strconv.ParseFloat(strconv.FormatFloat(s.value(place), 'g', digits, 64), 64)
	return humanize.Commaf(value)
}
