package gpu

import (
	"fmt"
	"slices"

	"github.com/warpline/warpline/gpu/policy"
)

// dispatcher deals blocks to SMs.
type dispatcher struct {
	policy  policy.BlockDispatcher
	gpcFree []tick
	room    []policy.SM
	// headStart is how long ago the SM that is being refilled asked for a block. It asks while its stores drain.
	headStart Cycle
}

// deal places as many of a kernel's blocks as fit on the given SMs, and ends the kernel if it has none left anywhere.
func (d *Device) deal(g *grid, sms []*sm) {
	room := d.dispatcher.room[:0]
	for _, s := range sms {
		if s.fits(g) {
			room = append(room, policy.SM{ID: s.id, GPC: s.id % d.spec.GPCs, Blocks: len(s.blocks)})
		}
	}
	d.dispatcher.room = room
	for {
		more, err := g.peek()
		switch {
		case err != nil:
			d.fail(err)
			return
		case !more && g.resident == 0:
			d.finishKernel(g)
			return
		case !more || len(room) == 0:
			return
		}
		choice := d.dispatcher.policy.Choose(room)
		s := d.sms[room[choice].ID]
		gpcFree := &d.dispatcher.gpcFree[room[choice].GPC]
		sent := max(d.now.ticks(), *gpcFree)
		*gpcFree = sent + ticksOf(d.spec.Launch.BlockIntervalCycles)
		s.place(g, g.upNext, sent.cycle()+max(1, Cycle(d.spec.Launch.BlockLatencyCycles)-d.dispatcher.headStart))
		d.wakeSM(s)
		g.steps += g.upNext.Steps
		g.upNext, g.resident, g.result.Blocks = nil, g.resident+1, g.result.Blocks+1
		if room[choice].Blocks++; !s.fits(g) {
			room = slices.Delete(room, choice, choice+1)
		}
	}
}

// dealAll offers SMs to every kernel that is past its launch, oldest first.
func (d *Device) dealAll(sms []*sm) {
	var scratch [4]*grid
	for _, g := range append(scratch[:0], d.grids...) { // dealing can end kernels and begin others
		if g.dealing {
			d.deal(g, sms)
		}
	}
}

func (d *Device) blockEnded(s *sm) {
	if d.watcher != nil {
		d.watchBlock(s)
	}
	g, drained := s.retire()
	g.resident--
	d.dispatcher.headStart = drained
	d.dealAll(d.sms[s.id : s.id+1])
	d.dispatcher.headStart = 0
	d.wakeSM(s)
	if s.reserved {
		d.grantReservations()
	}
}

// reservation takes SMs away from kernels.
type reservation struct {
	count int
	sms   []int
}

// Reserve queues a request for SMs, such as a collective makes. They get no more blocks, and the work ends when they
// are empty. Its event names them, and they stay reserved until [Device.Release].
func (d *Device) Reserve(stream uint64, count int) (WorkID, error) {
	if count < 1 || count > len(d.sms) {
		return 0, fmt.Errorf("cannot reserve %d of %d SMs", count, len(d.sms))
	}
	return d.submit(&work{stream: stream, reservation: &reservation{count: count}}), nil
}

// Release gives back SMs that a reservation's event named.
func (d *Device) Release(sms []int) {
	for _, id := range sms {
		d.sms[id].reserved = false
	}
	for _, w := range slices.Clone(d.active) {
		if w.reservation != nil && w.timer == Never && w.reservation.sms == nil {
			d.reserve(w)
		}
	}
	d.dealAll(d.sms)
}

// reserve takes the emptiest SMs, or none yet if too few are unreserved.
func (d *Device) reserve(w *work) {
	free := slices.DeleteFunc(slices.Clone(d.sms), func(s *sm) bool { return s.reserved })
	if len(free) < w.reservation.count {
		return
	}
	slices.SortStableFunc(free, func(a, b *sm) int { return len(a.blocks) - len(b.blocks) })
	for _, s := range free[:w.reservation.count] {
		s.reserved = true
		w.reservation.sms = append(w.reservation.sms, s.id)
	}
	d.grantReservations()
}

func (d *Device) grantReservations() {
	for _, w := range slices.Clone(d.active) {
		if r := w.reservation; r != nil && r.sms != nil && !slices.ContainsFunc(r.sms, func(id int) bool { return len(d.sms[id].blocks) > 0 }) {
			d.finish(w, Event{SMs: r.sms})
		}
	}
}
