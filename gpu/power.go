package gpu

import "math"

// UnderLoad is the GPU as it runs a kernel of some length, which keeps its multipliers busy for a share of the time.
// The power limit takes the SMs' clock that share of the way to SustainedClockMHz, or less for a short kernel.
// Launches, L2 and DRAM have their own clocks, so they keep their times.
func (s *Spec) UnderLoad(busy, microseconds float64) *Spec {
	loaded := *s
	if s.SustainedClockMHz == 0 || s.SustainedClockMHz >= s.ClockMHz {
		return &loaded
	}
	if s.PowerWindowUS > 0 {
		busy *= microseconds / (microseconds + s.PowerWindowUS)
	}
	loaded.ClockMHz = math.Round(s.ClockMHz - (s.ClockMHz-s.SustainedClockMHz)*min(max(busy, 0), 1))
	loaded.ClockMHz = max(loaded.ClockMHz, s.SustainedClockMHz, 1)
	pace := loaded.ClockMHz / s.ClockMHz
	for _, cycles := range []*int{&loaded.L2.LatencyCycles, &loaded.L2.FarCycles, &loaded.L2.InputCycles, &loaded.DRAM.LatencyCycles} {
		*cycles = int(math.Ceil(float64(*cycles) * pace))
	}
	for _, rate := range []*float64{&loaded.L2.BytesPerCycle, &loaded.L2.FarBytesPerCycle} {
		*rate = min(*rate/pace, 4096)
	}
	loaded.L2.RequestCycles *= pace
	loaded.Launch.LatencyCycles = int64(math.Round(float64(s.Launch.LatencyCycles) * pace))
	return &loaded
}
