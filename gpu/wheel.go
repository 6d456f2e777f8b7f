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

// turnWheel makes the changes that are due, and returns the warps that can issue.
func (s *sm) turnWheel(now Cycle) uint64 {
	if now >= s.farAt {
		s.searchFar(now)
	}
	place := &s.places[placeOf(now)]
	s.ready |= place.ready
	s.blocked &^= place.unblocked
	place.ready, place.unblocked = 0, 0
	s.timed &^= 1 << placeOf(now)
	return s.ready &^ s.blocked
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

func (w *wheel) readyAt(warps uint64, at, now Cycle) {
	if at-now < wheelCycles {
		w.places[placeOf(at)].ready |= warps
		w.timed |= 1 << placeOf(at)
	} else {
		w.far |= warps
		w.farAt = min(w.farAt, at)
	}
}

// occupy makes a sub-core's unit busy until a later cycle, and blocks the warps that want it.
func (s *sm) occupy(c *subCore, u unit, until tick, now Cycle) {
	u &= unitSlots - 1
	warps, at := s.byUnit[u]&c.warps, until.cycle()
	c.unitFree[u] = until
	s.blocked |= warps
	if at-now < wheelCycles {
		s.places[placeOf(at)].unblocked |= warps
		s.timed |= min(warps, 1) << placeOf(at)
	} else {
		c.longBusy |= 1 << u
		s.farAt = min(s.farAt, at)
	}
}

// schedule has a warp wait for its operands and for a unit.
func (s *sm) schedule(w *warp, u unit, now Cycle) {
	u &= unitSlots - 1
	s.byUnit[u] |= w.bit
	at := w.readyAt.cycle()
	if unitAt := w.core.unitFree[u].cycle(); unitAt-now < wheelCycles {
		at = max(at, unitAt)
	} else {
		s.blocked |= w.bit
	}
	s.readyAt(w.bit, at, now)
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
