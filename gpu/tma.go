package gpu

import (
	"math/bits"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// tma is an SM's engine for bulk transfers between global and shared memory. It takes them in order, a line at a time,
// past L1 and through the SM's port. Its messages have negative tags.
type tma struct {
	transfers pool[transfer]
	unsent    ring[int32]
	free      tick
}

type transfer struct {
	pieces    []piece
	sent      int
	open      int // pieces that wait for an answer, and one more until all are sent
	warp      *warp
	instr     int
	group     uint32 // of a store
	landing   change // of a load
	multicast uint64
}

func (s *sm) startTransfer(w *warp, o *op, step kernel.Step, bulk kernel.Bulk, now Cycle) {
	info := bulk.Info()
	if o.Transfer == sass.NoEffect {
		s.copyToBlock(w.block, info, now)
		return
	}
	id, t := s.tma.transfers.get()
	*t = transfer{pieces: bulkPieces(t.pieces[:0], bulk), open: 1, warp: w, instr: step.Instr(), multicast: info.Multicast}
	if o.Transfer != sass.Load {
		t.group = w.copies.begin()
	} else if info.Barrier != 0 {
		_, t.landing.offset = kernel.SplitClusterAddress(info.Barrier)
		t.landing.bytes = -int(max(info.Bytes, info.Elements*info.ElementBytes)) // what lies out of bounds arrives as zeros
	}
	w.inFlight++
	s.tma.unsent.push(id)
	s.sendTransfers(now)
}

// copyToBlock sends shared memory to the block whose mbarrier the transfer names, at the port's pace but past L2.
func (s *sm) copyToBlock(from *block, info kernel.BulkInfo, now Cycle) {
	rank, offset := kernel.SplitClusterAddress(info.Barrier)
	s.tma.free = max(s.tma.free, now.ticks()) + tick(ceilDiv(int(info.Bytes), SectorBytes))*s.portTime
	done := s.tma.free.cycle() + Cycle(s.spec.Async.TransferCycles+s.spec.Async.ClusterCycles)
	s.tell(from, rank, change{offset: offset, bytes: -int(info.Bytes)}, stampAt(done, stallCopies), now)
}

func bulkPieces(pieces []piece, bulk kernel.Bulk) []piece {
	for run := range bulk.Runs() {
		start := run.Address % localMemory
		pieces = appendRange(pieces, start, start+run.Bytes)
	}
	return pieces
}

// sendTransfers goes on for as long as the crossbar has room.
func (s *sm) sendTransfers(now Cycle) {
	e := &s.tma
	for e.free = max(e.free, now.ticks()); e.unsent.len() > 0; e.unsent.pop() {
		id := *e.unsent.front()
		t := &e.transfers.items[id]
		tenant := t.warp.tenant
		o := &tenant.ops[t.instr]
		for ; t.sent < len(t.pieces); t.sent++ {
			p := t.pieces[t.sent]
			n := p.sectors.count()
			if s.link.credits < n {
				return
			}
			m, count := ask{kind: messageRead, account: tenant.account, masks: p.sectors, passes: 1}, &tenant.l1.BypassReadSectors
			switch o.Transfer {
			case sass.Store:
				m.kind, m.masks, count = messageWrite, p.sectors|p.whole<<sectorsPerLine, &tenant.l1.BypassWriteSectors
			case sass.Atomic:
				m.kind, count = messageAtomic, &tenant.l1.AtomicSectors
			}
			s.link.send(s.hardware, p.line, -id, m, e.free.cycle())
			*count += int64(n)
			o.traffic += int64(n)
			e.free += tick(n) * s.portTime
			t.open++
		}
		if o.Transfer != sass.Load { // its shared memory can be used again
			s.copyDone(t.warp, t.group, e.free.cycle(), now)
		}
		s.answerTransfer(id, now)
	}
}

func (s *sm) answerTransfer(id int32, now Cycle) {
	t := &s.tma.transfers.items[id]
	if t.open--; t.open > 0 {
		return
	}
	w, done := t.warp, stampAt(now+Cycle(s.spec.L1.BypassLatencyCycles+s.spec.Async.TransferCycles), stallCopies)
	if t.landing.bytes != 0 && t.multicast == 0 {
		s.apply(w.block, t.landing, done, now)
	}
	for ranks := t.multicast; t.landing.bytes != 0 && ranks != 0; ranks &= ranks - 1 {
		if rank := bits.TrailingZeros64(ranks); w.block.cluster != nil || rank == 0 {
			s.tell(w.block, rank, t.landing, done, now)
		}
	}
	s.tma.transfers.put(id)
	s.settle(w, done.cycle(), now)
}
