// Package clock is simulated time and the event queue that GPUs and fabrics share.
package clock

import (
	"fmt"
	"math"
)

// Time is an instant or a duration, in picoseconds. It reaches 106 days.
type Time int64

// Units of time.
const (
	Picosecond  Time = 1
	Nanosecond       = 1000 * Picosecond
	Microsecond      = 1000 * Nanosecond
	Millisecond      = 1000 * Microsecond
	Second           = 1000 * Millisecond

	// Never is later than every event.
	Never Time = math.MaxInt64
)

// Micros is a duration in microseconds, as specs and results give it.
type Micros float64

// Time rounds a duration that is not negative to picoseconds.
func (us Micros) Time() Time { return Time(float64(us*Micros(Microsecond)) + 0.5) }

// Micros converts t to microseconds.
func (t Time) Micros() Micros { return Micros(t) / Micros(Microsecond) }

func (t Time) String() string { return fmt.Sprintf("%.3f us", t.Micros()) }

// GBps is a rate in 10^9 bytes a second. Zero stands for no limit.
type GBps float64

// Time is how long a number of bytes takes at this rate.
func (rate GBps) Time(bytes int) Time {
	if rate == 0 {
		return 0
	}
	return Time(float64(bytes) * float64(Nanosecond) / float64(rate))
}
