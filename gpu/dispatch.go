package gpu

import (
	"fmt"
	"slices"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/kernel"
)

// dispatcher deals blocks to SMs.
type dispatcher struct {
	policy  policy.BlockDispatcher
	gpcFree []tick
	room    []policy.SM
}

func (d *Device) roomFor(g *grid, sms []*sm) []policy.SM {
	room := d.dispatcher.room[:0]
	for _, s := range sms {
		if s.fits(g) {
			room = append(room, policy.SM{ID: s.id, GPC: d.spec.gpcOf(s.id), Blocks: len(s.blocks)})
		}
	}
	d.dispatcher.room = room
	return room
}

// deal places as many of a kernel's blocks as fit on the given SMs, and ends the kernel if it has none left anywhere.
// An SM asks for its next block while the last one's stores drain, which gives it a head start.
func (d *Device) deal(g *grid, sms []*sm, headStart Cycle) {
	for room := d.roomFor(g, sms); ; g.upNext = slices.Delete(g.upNext, 0, len(g.upNext)) {
		more, err := g.peek()
		switch {
		case err != nil:
			d.fail(err)
			return
		case !more && g.resident == 0:
			d.finishKernel(g)
			return
		case !more:
			return
		case g.launch.Cluster.Size() > 1:
			if !d.placeCluster(g, g.upNext) {
				return
			}
		case len(room) == 0:
			return
		default:
			choice := d.dispatcher.policy.Choose(room)
			d.send(g, g.upNext[0], room[choice], headStart)
			if room[choice].Blocks++; !d.sms[room[choice].ID].fits(g) {
				room = slices.Delete(room, choice, choice+1)
			}
		}
	}
}

func (d *Device) send(g *grid, source *kernel.Block, to policy.SM, headStart Cycle) *block {
	if g.result.Blocks == 0 {
		d.firstBlockSent(g)
	}
	s, gpcFree := d.sms[to.ID], &d.dispatcher.gpcFree[to.GPC]
	sent := max(d.now.ticks(), *gpcFree)
	*gpcFree = sent + ticksOf(d.spec.Launch.BlockIntervalCycles)
	b := s.place(g, source, sent.cycle()+max(1, Cycle(d.spec.Launch.BlockLatencyCycles)-headStart))
	d.wakeSM(s)
	g.steps, g.resident, g.result.Blocks = g.steps+source.Steps, g.resident+1, g.result.Blocks+1
	return b
}

// dealAll offers SMs to every kernel that is past its launch, oldest first.
func (d *Device) dealAll(sms []*sm, headStart Cycle) {
	var scratch [4]*grid
	for _, g := range append(scratch[:0], d.grids...) { // dealing can end kernels and begin others
		if g.dealing {
			d.deal(g, sms, headStart)
		}
	}
}

func (d *Device) blockEnded(s *sm) {
	if d.watcher != nil {
		d.watchBlock(s)
	}
	g, drained := s.retire()
	g.resident--
	d.dealAll(d.sms[s.id:s.id+1], drained)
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
	d.dealAll(d.sms, 0)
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
