package gpu

import (
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

const namedBarriers = 16

// barrierUse is what a BAR instruction says of its barrier.
type barrierUse struct {
	id    int
	warps int // 0 means all of the block that have not exited
}

// barrierOf reads a BAR's id and thread count. Older tracers keep only the last of the two, and the oldest neither.
// Barriers known only by their count are told apart by it.
func barrierOf(immediates []int64) (use barrierUse) {
	const maxThreads = 1 << 16
	for _, n := range immediates {
		if n >= kernel.WarpSize && n <= maxThreads {
			use.warps = int(n) / kernel.WarpSize
		} else if n > 0 && n < namedBarriers {
			use.id = int(n)
		}
	}
	if len(immediates) == 1 && use.warps > 0 {
		use.id = namedBarriers + use.warps
	}
	return use
}

// barrier counts a block's warps as they arrive.
type barrier struct {
	barrierUse
	arrived int
	gate    gate
}

func (b *block) barrier(id int) *barrier {
	for i := range b.barriers {
		if b.barriers[i].id == id {
			return &b.barriers[i]
		}
	}
	b.barriers = append(b.barriers, barrier{barrierUse: barrierUse{id: id}})
	return &b.barriers[len(b.barriers)-1]
}

// arrive reports whether the warp goes straight on.
func (s *sm) arrive(w *warp, o *op, now Cycle) bool {
	waits := o.Effect == sass.BarrierSync
	if !waits && o.barrier.warps == 0 {
		return true // a real arrival always has a count, so the trace does not say which barrier this is
	}
	bar := w.block.barrier(o.barrier.id)
	bar.barrierUse = o.barrier
	bar.arrived++
	if waits {
		bar.gate.hold(w, stallBarrier)
	}
	s.releaseIfFull(w.block, bar, now)
	return !waits
}

func (bar *barrier) needed(b *block) int {
	if bar.warps > 0 && bar.warps < len(b.warps) {
		return bar.warps
	}
	return b.running
}

// releaseIfFull is also called when a warp exits, since that warp will never arrive.
func (s *sm) releaseIfFull(b *block, bar *barrier, now Cycle) {
	if bar.arrived > 0 && bar.arrived >= bar.needed(b) {
		bar.arrived = 0
		s.signal(&bar.gate, now+Cycle(s.spec.SM.BarrierCycles), now)
	}
}
