package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

const maxRuns = 100_000

// Repeats says how to time work as a benchmark on hardware would. The zero value is one run.
type Repeats struct {
	Warmup int  `json:"warmup"` // runs that are dropped
	Repeat int  `json:"repeat"` // runs that count; 0 means 1
	Cold   bool `json:"cold"`   // the caches are emptied before each run
}

// Runs counts all the runs, dropped or not.
func (r Repeats) Runs() int { return r.Warmup + max(1, r.Repeat) }

// Validate refuses counts that are negative or past the limit.
func (r Repeats) Validate() error {
	if min(r.Warmup, r.Repeat) < 0 || max(r.Warmup, r.Repeat) > maxRuns {
		return fmt.Errorf("%d warm-up runs and %d timed ones were asked for, but each must be from 0 to %d", r.Warmup, r.Repeat, maxRuns)
	}
	return nil
}

// Each calls run as often as asked, with its number from 0 and whether it counts. The devices must be idle in between.
func (r Repeats) Each(devices []*gpu.Device, run func(number int, counts bool) error) error {
	if err := r.Validate(); err != nil {
		return err
	}
	for number := range r.Runs() {
		for _, d := range devices {
			if r.Cold {
				d.FlushCaches()
			}
		}
		if err := run(number, number >= r.Warmup); err != nil {
			return err
		}
	}
	return nil
}

// Spread sums up a time over the runs that count.
type Spread struct {
	Runs   int     `json:"runs"`
	MeanUS float64 `json:"mean_us"`
	MinUS  float64 `json:"min_us"`
	MaxUS  float64 `json:"max_us"`
}

// Add takes one more run's time.
func (s *Spread) Add(microseconds float64) {
	if s.Runs++; s.Runs == 1 {
		s.MinUS = microseconds
	}
	s.MeanUS += (microseconds - s.MeanUS) / float64(s.Runs)
	s.MinUS, s.MaxUS = min(s.MinUS, microseconds), max(s.MaxUS, microseconds)
}

// Timing is the time that a program takes.
type Timing struct {
	Repeats
	// Device is the time in which a kernel is running. Host is all of it, with the copies and the gaps between launches.
	Device  Spread `json:"device"`
	Host    Spread `json:"host"`
	Limited bool   `json:"-"` // a limit stopped a run
}

// Measure is [Run], repeated. OnKernel is called in each run that counts, with the launch's times so far.
func Measure(ctx context.Context, d *gpu.Device, commands []kernel.Command, options Options, repeats Repeats) (Timing, error) {
	timing, launches := Timing{Repeats: repeats}, map[int]Spread{}
	timing.Repeat = max(1, repeats.Repeat)
	err := repeats.Each([]*gpu.Device{d}, func(number int, counts bool) error {
		if timing.Limited { // the device is not idle
			return nil
		}
		once := options
		if options.OnProgress != nil {
			once.OnProgress = func(done float64) { options.OnProgress((float64(number) + done) / float64(repeats.Runs())) }
		}
		once.OnKernel = func(k Kernel) {
			if counts && options.OnKernel != nil {
				k.Timing = launches[k.Number]
				k.Timing.Add(k.TimeUS)
				launches[k.Number] = k.Timing
				options.OnKernel(k)
			}
		}
		summary, err := Run(ctx, d, commands, once)
		if timing.Limited = summary.Limited; counts && err == nil {
			timing.Device.Add(d.Spec().Microseconds(summary.Busy))
			timing.Host.Add(d.Spec().Microseconds(summary.End - summary.Start))
		} else if timing.Limited && err == nil {
			return errors.New("a limit stopped a warm-up run, so no run was timed")
		}
		return err
	})
	return timing, err
}
