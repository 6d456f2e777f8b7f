package gpu

import (
	"slices"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/kernel"
)

// clusterBarrier is the offset of the mbarrier that stands for a cluster's own barrier. No address has it.
const clusterBarrier = 1 << 31

// cluster is blocks that run at once in one GPC and can signal each other. It does not change once they are placed.
type cluster struct {
	sms []*sm // by rank; nil for a block that the trace lacks
}

// letter is a change to an mbarrier on another SM. Letters change hands between windows.
type letter struct {
	at      Cycle
	cluster *cluster
	rank    int
	why     stall
	change
}

// mail is an SM's letters.
type mail struct {
	mailAt        Cycle // when the next arrives
	inbox, outbox []letter
}

// tell makes a change in the block of a cluster that has the given rank.
func (s *sm) tell(from *block, rank int, c change, seen stamp, now Cycle) {
	switch {
	case from.cluster == nil || rank == from.rank:
		s.apply(from, c, seen, now)
	case rank < len(from.cluster.sms) && from.cluster.sms[rank] != nil:
		s.outbox = append(s.outbox, letter{max(now+Cycle(s.spec.Async.ClusterCycles), seen.cycle()), from.cluster, rank, seen.why(), c})
	}
}

func (d *Device) deliverMail() {
	for _, from := range d.sms {
		for _, l := range from.outbox {
			to := l.cluster.sms[l.rank]
			l.at = max(l.at, d.windowEnd) // a cluster that began in this window had no say in its length
			i := len(to.inbox)
			for i > 0 && to.inbox[i-1].at > l.at {
				i--
			}
			to.inbox = slices.Insert(to.inbox, i, l)
			to.mailAt, to.next = to.inbox[0].at, min(to.next, l.at)
		}
		from.outbox = from.outbox[:0]
	}
}

func (s *sm) readMail(now Cycle) {
	read := 0
	for ; read < len(s.inbox) && s.inbox[read].at <= now; read++ {
		l := &s.inbox[read]
		for _, b := range s.blocks {
			if b.cluster == l.cluster && b.rank == l.rank {
				s.apply(b, l.change, stampAt(now+1, l.why), now)
			}
		}
	}
	if s.inbox, s.mailAt = slices.Delete(s.inbox, 0, read), Never; len(s.inbox) > 0 {
		s.mailAt = s.inbox[0].at
	}
}

// arriveAtCluster counts a warp at its cluster's barrier. The block arrives, everywhere, with its last warp.
func (s *sm) arriveAtCluster(w *warp, now Cycle) {
	if b := w.block; b.cluster == nil && b.mbarrier(clusterBarrier) == nil {
		b.initMbarrier(clusterBarrier, 1)
	}
	w.clusterArrivals++
	w.block.atCluster++
	s.passClusterIfFull(w.block, now)
}

// leaveCluster stops the cluster's barrier from waiting for a warp that has exited, or with the last one for its block.
func (s *sm) leaveCluster(w *warp, now Cycle) {
	b := w.block
	if w.clusterArrivals > b.passes {
		b.atCluster--
	}
	if b.running > 0 {
		s.passClusterIfFull(b, now)
	} else if b.cluster != nil {
		s.tellCluster(b, change{offset: clusterBarrier, arrivals: 1, leaves: true, passed: b.passes}, now)
	}
}

func (s *sm) passClusterIfFull(b *block, now Cycle) {
	if b.atCluster > 0 && b.atCluster >= b.running {
		b.atCluster, b.passes = 0, b.passes+1
		s.tellCluster(b, change{offset: clusterBarrier, arrivals: 1}, now)
	}
}

func (s *sm) tellCluster(b *block, c change, now Cycle) {
	ranks := 1
	if b.cluster != nil {
		ranks = len(b.cluster.sms)
	}
	for rank := range ranks {
		s.tell(b, rank, c, s.seenAfterArrival(now), now)
	}
}

// placeCluster puts a cluster's blocks on different SMs of one GPC, and reports whether any GPC had room.
func (d *Device) placeCluster(g *grid, blocks []*kernel.Block) bool {
	room, perGPC := d.roomFor(g, d.sms), make([]int, d.spec.GPCs)
	for _, s := range room {
		perGPC[s.GPC]++
	}
	if room = slices.DeleteFunc(room, func(s policy.SM) bool { return perGPC[s.GPC] < len(blocks) }); len(room) == 0 {
		return false
	}
	d.clustered = true
	c, running := &cluster{sms: make([]*sm, g.launch.Cluster.Size())}, make([]*block, 0, len(blocks))
	for _, source := range blocks {
		chosen, rank := room[d.dispatcher.policy.Choose(room)], g.launch.ClusterOf(source.At).Rank
		room = slices.DeleteFunc(room, func(s policy.SM) bool { return s.GPC != chosen.GPC || s.ID == chosen.ID })
		c.sms[rank] = d.sms[chosen.ID]
		if b := d.send(g, source, chosen, 0); b.running > 0 {
			b.cluster, b.rank, running = c, rank, append(running, b)
		}
	}
	for _, b := range running {
		b.initMbarrier(clusterBarrier, len(running))
	}
	return true
}
