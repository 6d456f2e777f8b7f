package policy

import "math/bits"

// WarpScheduler picks the warp that a sub-core issues from.
type WarpScheduler interface {
	// Pick returns one of the slots in ready, which is never empty. That warp issues now.
	Pick(ready WarpSet) int
}

// WarpSet has a bit for each of an SM's warp slots, which are dealt to its sub-cores in turn.
type WarpSet uint64

// Has reports whether the slot is in the set.
func (s WarpSet) Has(slot int) bool { return s>>(slot&63)&1 != 0 }

// First is the lowest slot in the set.
func (s WarpSet) First() int { return bits.TrailingZeros64(uint64(s)) }

// Rest is the set without its lowest slot.
func (s WarpSet) Rest() WarpSet { return s & (s - 1) }

// Warp is what a scheduler may know of the warp in a slot.
type Warp struct {
	Arrival int64 // counts up as warps come to the SM
	Block   int   // the block's index in its grid
	Index   int   // the warp's index in its block
}

// looseRoundRobin takes the next ready warp after the one that issued last.
type looseRoundRobin struct{ next int }

func (s *looseRoundRobin) Pick(ready WarpSet) int {
	slot := (s.next + bits.TrailingZeros64(bits.RotateLeft64(uint64(ready), -s.next))) & 63
	s.next = slot + 1
	return slot
}

// greedy stays with a warp while it can issue, and then takes the oldest or the youngest.
type greedy struct {
	warps     []Warp
	seniority int64 // 1 prefers the oldest, -1 the youngest
	last      int
}

func (s *greedy) Pick(ready WarpSet) int {
	if ready.Has(s.last) {
		return s.last
	}
	best := int64(1) << 62
	for ; ready != 0; ready = ready.Rest() {
		slot := ready.First()
		best = min(best, s.seniority*s.warps[slot].Arrival<<6|int64(slot))
	}
	s.last = int(best & 63)
	return s.last
}
