package gpu

import "slices"

// copyGroups tracks a warp's asynchronous copies, in the groups that LDGDEPBAR closes.
type copyGroups struct {
	groups  []copyGroup // oldest first; the last may still be open
	first   uint32      // the number of groups[0]
	closed  uint32      // the number of the open group
	allowed uint32      // how many closed groups the waiting DEPBAR leaves in flight
	gate    gate
}

type copyGroup struct {
	inFlight int
	doneAt   Cycle
	arrival  *change // that its end makes
}

// openGroupsOf reads a DEPBAR's count, which is its only integer. Old tracers leave it out; then it waits for all.
func openGroupsOf(immediates []int64) uint32 {
	const most = 63
	return uint32(min(max(slices.Max(append([]int64{0}, immediates...)), 0), most))
}

// begin counts a new copy, and returns the number of its group.
func (g *copyGroups) begin() uint32 {
	if len(g.groups) == 0 {
		g.first = g.closed
	}
	for int(g.closed-g.first) >= len(g.groups) {
		g.groups = append(g.groups, copyGroup{})
	}
	g.groups[g.closed-g.first].inFlight++
	return g.closed
}

func (g *copyGroups) commit() { g.closed++ }

func (s *sm) copyDone(w *warp, number uint32, at, now Cycle) {
	group := &w.copies.groups[number-w.copies.first]
	group.inFlight--
	group.doneAt = max(group.doneAt, at)
	if c := group.arrival; c != nil && group.inFlight == 0 {
		s.apply(w.block, *c, stampAt(max(group.doneAt, now+1), stallCopies), now)
		for g := &w.copies; len(g.groups) > 0 && g.groups[0].arrival != nil && g.groups[0].inFlight == 0; g.first++ {
			g.groups = g.groups[1:] // no DEPBAR will take them away
		}
	}
	if group.inFlight == 0 && w.copies.gate.first != nil {
		s.releaseCopyWaiter(&w.copies, now)
	}
}

// arriveAfterCopies closes a group whose end arrives at an mbarrier. Until then a byte holds the phase open.
func (s *sm) arriveAfterCopies(w *warp, c change, now Cycle) {
	number := w.copies.begin()
	s.apply(w.block, change{offset: c.offset, bytes: 1}, 0, now)
	c.bytes = -1
	w.copies.groups[number-w.copies.first].arrival = &c
	w.copies.commit()
	s.copyDone(w, number, s.seenAfterArrival(now).cycle(), now)
}

func (s *sm) waitForCopies(w *warp, allowed uint32, now Cycle) bool {
	w.copies.allowed = allowed
	w.copies.gate.hold(w, stallCopies)
	s.releaseCopyWaiter(&w.copies, now)
	return false
}

func (s *sm) releaseCopyWaiter(g *copyGroups, now Cycle) {
	due := min(max(0, int(g.closed-g.first)-int(g.allowed)), len(g.groups))
	var at Cycle
	for _, group := range g.groups[:due] {
		if group.inFlight > 0 {
			return
		}
		at = max(at, group.doneAt)
	}
	g.groups, g.first = slices.Delete(g.groups, 0, due), g.first+uint32(due)
	s.signal(&g.gate, at, now)
}
