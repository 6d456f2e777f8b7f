package gpu

import "math"

// Cycle is a time, or a length of time, in core clock cycles.
type Cycle int64

// Never is later than any cycle that a run can reach.
const Never Cycle = 1 << 46

// tick is a fraction of a cycle, for the parts whose clock or rate is not the cores'.
type tick int64

const (
	tickBits  = 12
	neverTick = tick(Never) << tickBits
)

func (c Cycle) ticks() tick { return tick(c) << tickBits }

// cycle is the one in which the tick falls.
func (t tick) cycle() Cycle { return Cycle(t >> tickBits) }

func ticksOf(cycles float64) tick { return tick(math.Round(cycles * (1 << tickBits))) }

// stamp is when something is ready and why it is not sooner. The later of two stamps keeps its reason.
type stamp int64

const stallBits = 4

// awaited marks a register whose load has no known time yet.
const awaited = stamp(Never) << stallBits

func stampAt(c Cycle, why stall) stamp { return stamp(c)<<stallBits | stamp(why) }
func (s stamp) cycle() Cycle           { return Cycle(s >> stallBits) }
func (s stamp) why() stall             { return stall(s & (1<<stallBits - 1)) }

// stall is a reason for which a warp does not issue. See [Stalls].
type stall uint8

const (
	stallDependency stall = iota
	stallUnitBusy
	stallNotSelected
	stallShared
	stallMemory
	stallBarrier
	stallCopies
	stallFence
	stallDrain
)

// Cycles converts microseconds, rounding up.
func (s *Spec) Cycles(microseconds float64) Cycle {
	return Cycle(min(math.Ceil(microseconds*s.ClockMHz), float64(lastCycle)))
}

// Microseconds converts a number of cycles.
func (s *Spec) Microseconds(c Cycle) float64 { return float64(c) / s.ClockMHz }
