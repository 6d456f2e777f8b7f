package gpu

import (
	"math/bits"
	"slices"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

const namedBarriers = 16

// barrierUse is what a BAR instruction says of its barrier.
type barrierUse struct {
	id      int
	warps   int  // 0 means all of the block that have not exited
	guessed bool // the trace lacks the id or the count
}

// barrierOf reads a BAR's id and thread count. Older tracers keep only the last immediate and no register's value, and
// the oldest nothing. Barriers known only by their count are told apart by it.
func barrierOf(in *kernel.Instr) (use barrierUse) {
	for _, n := range in.Immediates {
		use.take(uint64(n))
	}
	inRegister := slices.ContainsFunc(slices.Concat(in.Dests, in.Sources), func(r kernel.Reg) bool { return r < kernel.RZ })
	use.guessed = inRegister && !in.HasValues || len(in.Immediates) == 1 && use.warps > 0
	if use.guessed && use.warps > 0 {
		use.id = namedBarriers + use.warps
	}
	return use
}

// take knows an operand by its size. When both are in registers, the compiler packs the count above the id.
func (use *barrierUse) take(operand uint64) {
	const countShift = 16
	switch count := operand >> countShift; {
	case count >= 1<<countShift:
	case count > 0:
		use.id, use.warps = int(operand%namedBarriers), int(count/kernel.WarpSize)
	case operand >= kernel.WarpSize:
		use.warps = int(operand / kernel.WarpSize)
	case operand > 0 && operand < namedBarriers:
		use.id = int(operand)
	}
}

// barrier counts a block's warps as they arrive.
type barrier struct {
	barrierUse
	arrived, waiting int
	arrivers         uint64 // by slot
	gate             gate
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
func (s *sm) arrive(w *warp, o *op, values kernel.Values, now Cycle) bool {
	b, use, waits := w.block, o.barrier, o.Effect == sass.BarrierSync
	if o.hasValues {
		for _, words := range values.Groups() {
			if len(words) > 0 {
				use.take(words[0])
			}
		}
	}
	if !waits && use.warps == 0 {
		return true // a real arrival always has a count, so the trace does not say which barrier this is
	}
	bar := b.barrier(use.id)
	bar.barrierUse, b.guessed = use, b.guessed || use.guessed
	bar.arrived++
	if bar.arrivers |= w.bit; waits {
		bar.waiting++
		bar.gate.hold(w, stallBarrier)
	}
	s.releaseIfFull(b, bar, now)
	s.forgiveGuess(b, now)
	return !waits
}

func (bar *barrier) needed(b *block) int {
	if bar.warps > 0 && bar.warps < len(b.warps) {
		return bar.warps
	}
	return b.running + bits.OnesCount64(bar.arrivers&b.exited)
}

// releaseIfFull is also called when a warp exits, since that warp will never arrive.
func (s *sm) releaseIfFull(b *block, bar *barrier, now Cycle) {
	if bar.arrived > 0 && bar.arrived >= bar.needed(b) {
		s.release(bar, now)
	}
}

func (s *sm) release(bar *barrier, now Cycle) {
	bar.arrived, bar.waiting, bar.arrivers = 0, 0, 0
	s.signal(&bar.gate, now+Cycle(s.spec.SM.BarrierCycles), now)
}

// forgiveGuess opens a barrier if all of a block's warps wait and its barriers were guessed. The program did end, so
// the guess paired the wrong warps. The barriers that are known only by their count have the highest ids.
func (s *sm) forgiveGuess(b *block, now Cycle) {
	if !b.guessed {
		return
	}
	var suspect *barrier
	waiting := 0
	for i := range b.barriers {
		bar := &b.barriers[i]
		if waiting += bar.waiting; bar.waiting > 0 && (suspect == nil || bar.id > suspect.id) {
			suspect = bar
		}
	}
	if suspect != nil && waiting == b.running {
		s.release(suspect, now)
	}
}
