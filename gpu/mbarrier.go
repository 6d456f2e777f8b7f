package gpu

import (
	"math/bits"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// mbarrier counts arrivals and bytes. When a phase has all that it expects of both, the next begins.
type mbarrier struct {
	offset            uint32
	expected, pending int
	bytes             int
	phase             uint32
	began             stamp // when warps can see this phase
	gate              gate
}

// change is what an arrival or a finished transfer does to an mbarrier.
type change struct {
	offset          uint32
	arrivals, bytes int
	leaves          bool
	passed          uint32 // the phases in which one who leaves has arrived already
}

func (b *block) mbarrier(offset uint32) *mbarrier {
	for i := range b.mbarriers {
		if b.mbarriers[i].offset == offset {
			return &b.mbarriers[i]
		}
	}
	return nil
}

func (b *block) initMbarrier(offset uint32, arrivals int) {
	m := b.mbarrier(offset)
	if m == nil {
		b.mbarriers = append(b.mbarriers, mbarrier{})
		m = &b.mbarriers[len(b.mbarriers)-1]
	}
	*m = mbarrier{offset: offset, expected: arrivals, pending: arrivals, gate: m.gate}
}

// apply makes a change that warps see from the given time on.
func (s *sm) apply(b *block, c change, seen stamp, now Cycle) {
	m := b.mbarrier(c.offset)
	if m == nil {
		return
	}
	if c.passed <= m.phase {
		m.pending -= c.arrivals
	}
	if m.bytes += c.bytes; c.leaves {
		m.expected -= c.arrivals
	}
	if m.pending <= 0 && m.bytes == 0 {
		m.pending, m.phase, m.began, m.gate.why = m.pending+m.expected, m.phase+1, seen, seen.why()
		s.signal(&m.gate, seen.cycle(), now)
	}
}

func (s *sm) seenAfterArrival(now Cycle) stamp {
	return stampAt(now+Cycle(s.spec.Async.MbarrierCycles), stallBarrier)
}

// useMbarrier runs an instruction that names mbarriers, and reports whether the warp goes on.
func (s *sm) useMbarrier(w *warp, o *op, mask uint32, addresses kernel.Access, values kernel.Values, now Cycle) bool {
	_, offset := kernel.SplitClusterAddress(addresses.First())
	lane := bits.TrailingZeros32(mask)
	switch o.effect {
	case sass.MbarrierInit:
		w.block.initMbarrier(offset, sass.MbarrierArrivals(values.Last(lane)))
	case sass.MbarrierWait:
		return s.waitForPhase(w, w.block.mbarrier(offset), uint32(values.Last(lane)>>sass.ParityBit), now)
	case sass.CopiesArrive:
		s.arriveAfterCopies(w, change{offset: offset, arrivals: o.Arrival.Count.Fixed * bits.OnesCount32(mask)}, now)
	default:
		s.arriveByLane(w.block, o.Arrival, mask, addresses, values, now)
	}
	return true
}

func (s *sm) arriveByLane(b *block, arrival sass.Arrival, mask uint32, addresses kernel.Access, values kernel.Values, now Cycle) {
	list, sum := addresses.Addresses(mask, &s.lsu.scratch), change{leaves: arrival.Leaves}
	for i, address := range list {
		operand := int(uint32(values.Last(bits.TrailingZeros32(mask))))
		mask &= mask - 1
		sum.arrivals, sum.bytes = sum.arrivals+arrival.Count.Of(operand), sum.bytes+arrival.Bytes.Of(operand)
		if i+1 < len(list) && list[i+1] == address {
			continue
		}
		var rank int
		if rank, sum.offset = kernel.SplitClusterAddress(address); !arrival.Remote {
			rank = b.rank
		}
		s.tell(b, rank, sum, s.seenAfterArrival(now), now)
		sum.arrivals, sum.bytes = 0, 0
	}
}

// waitForPhase stands for the whole loop that polls an mbarrier: the warp sleeps where it would spin.
func (s *sm) waitForPhase(w *warp, m *mbarrier, parity uint32, now Cycle) bool {
	if m == nil {
		return true
	}
	if (m.phase^parity)&1 == 0 {
		m.gate.hold(w, stallBarrier)
	} else {
		s.prepare(w, max(m.began, s.seenAfterArrival(now)), now)
	}
	return false
}
