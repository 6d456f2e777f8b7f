package gpu

import "math/bits"

const (
	// maxWarps lets a set of an SM's warps be one word, with a bit a slot.
	maxWarps = 64
	// wheelCycles is how far ahead the wheel reaches.
	wheelCycles = 64
)

// wheel knows when each of an SM's warps can next issue, so that the SM can go straight to the next cycle in which
// one can. A warp can issue when it is ready and not blocked. The few times past the wheel's reach are found by search.
type wheel struct {
	ready   uint64 // the operands of their next instruction have come
	blocked uint64 // its unit is busy
	timed   uint64 // which places hold a change
	far     uint64 // become ready beyond the wheel
	farAt   Cycle  // when the first of those does, or a unit that is long busy is free
	byUnit  [unitSlots]uint64
	places  [wheelCycles]struct{ ready, unblocked uint64 }
}

func placeOf(at Cycle) Cycle { return at & (wheelCycles - 1) }

// turn makes the changes that are due, and returns the warps that can issue.
func (w *wheel) turn(now Cycle) uint64 {
	place := &w.places[placeOf(now)]
	ready, blocked := w.ready|place.ready, w.blocked&^place.unblocked
	w.ready, w.blocked, place.ready, place.unblocked = ready, blocked, 0, 0
	w.timed &^= 1 << placeOf(now)
	return ready &^ blocked
}

// nextChange is the first cycle from now on in which a warp may be able to issue.
func (w *wheel) nextChange(now Cycle) Cycle {
	switch {
	case w.ready&^w.blocked != 0:
		return now
	case w.timed == 0:
		return w.farAt
	}
	return min(w.farAt, now+Cycle(bits.TrailingZeros64(bits.RotateLeft64(w.timed, -int(placeOf(now))))))
}

// readySoon and blockUntil take times within the wheel's reach.
func (w *wheel) readySoon(warps uint64, at Cycle) {
	w.places[placeOf(at)].ready |= warps
	w.timed |= 1 << placeOf(at)
}

func (w *wheel) blockUntil(warps uint64, at Cycle) {
	w.blocked |= warps
	w.places[placeOf(at)].unblocked |= warps
	w.timed |= min(warps, 1) << placeOf(at)
}

func (w *wheel) readyAt(warps uint64, at, now Cycle) {
	if at-now < wheelCycles {
		w.readySoon(warps, at)
	} else {
		w.far |= warps
		w.farAt = min(w.farAt, at)
	}
}

// occupy makes a sub-core's unit busy until a later cycle, and blocks the warps that want it.
func (s *sm) occupy(c *subCore, u unit, until tick, now Cycle) {
	u &= unitSlots - 1
	warps, at := s.byUnit[u]&c.warps, until.cycle()
	if c.unitFree[u] = until; at-now < wheelCycles {
		s.blockUntil(warps, at)
	} else {
		s.blocked |= warps
		c.longBusy |= 1 << u
		s.farAt = min(s.farAt, at)
	}
}

func (s *sm) searchFar(now Cycle) {
	far := s.far
	for s.far, s.farAt = 0, Never; far != 0; far &= far - 1 {
		w := &s.warps[bits.TrailingZeros64(far)]
		s.readyAt(w.bit, max(now, w.readyAt.cycle()), now)
	}
	for i := range s.cores {
		c := &s.cores[i]
		busy := c.longBusy
		for c.longBusy = 0; busy != 0; busy &= busy - 1 {
			u := unit(bits.TrailingZeros16(busy))
			s.occupy(c, u, c.unitFree[u], now)
		}
	}
}
