package gpu

// gate holds warps until it is signalled. Everything that a warp can wait for, other than a register, is a gate.
type gate struct {
	first *warp
	why   stall
}

func (g *gate) hold(w *warp, why stall) {
	w.nextWaits, g.first, g.why = g.first, w, why
}

// signal lets the gate's warps go on at the given cycle.
func (s *sm) signal(g *gate, at, now Cycle) {
	w := g.first
	g.first = nil
	for w != nil {
		next := w.nextWaits
		s.prepare(w, stampAt(max(at, w.since, now+1), g.why), now)
		w = next
	}
}

// waitUntilIdle holds a warp until all its memory instructions are complete.
func (s *sm) waitUntilIdle(w *warp, floor stamp, now Cycle) {
	if w.idle.hold(w, floor.why()); w.inFlight == 0 {
		s.signal(&w.idle, max(floor.cycle(), w.settledAt), now)
	}
}
