package gpu

import (
	"math/bits"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// subCore issues one instruction a cycle from its warps.
type subCore struct {
	warps        uint64
	scheduler    policy.WarpScheduler
	longBusy     uint16 // the units that are busy beyond the wheel's reach
	unitFree     [unitSlots]tick
	queue        memoryQueue
	productsFree tick
}

// warp is the state of one resident warp. What every instruction touches comes first.
type warp struct {
	steps   []kernel.Step
	at      int // the next step
	regs    []stamp
	tenant  *tenant
	since   Cycle // the cycle after its last issue
	readyAt stamp
	bit     uint64
	core    *subCore

	data      kernel.Data
	inFlight  int32 // memory instructions
	slot      uint8 // in its SM
	starved   bool  // its next instruction needs a load that has no time yet
	exited    bool  // its last instruction has issued
	settledAt Cycle
	idle      gate // signalled when none is in flight

	rest            kernel.SegmentReader
	block           *block
	copies          copyGroups
	nextWaits       *warp // on the same gate
	index           int32 // in its block
	clusterArrivals uint32
	products        *productGroups // made by its first
}

// issue runs one instruction on each sub-core that has an eligible warp. Most instructions are simple, and followed by
// one whose time is near, and this is the simulator's hottest loop: so that case makes no call but to the scheduler.
func (s *sm) issue(eligible uint64, now Cycle) {
	for eligible != 0 {
		c := &s.cores[s.coreOf[bits.TrailingZeros64(eligible)&(maxWarps-1)]]
		rivals := eligible & c.warps
		eligible &^= rivals
		slot := c.scheduler.Pick(policy.WarpSet(rivals)) & (maxWarps - 1)
		w, bit := &s.warps[slot], uint64(1)<<slot
		if rivals&bit == 0 {
			s.badPick()
			return
		}
		steps, ops, at := w.steps, w.tenant.ops, w.at
		o := &ops[steps[at].Instr()]
		u := o.unit & (unitSlots - 1)
		w.at = at + 1
		s.ready &^= bit
		s.byUnit[u] &^= bit
		unitFree := c.unitFree[u]
		o.count(w.since, w.readyAt, unitFree.cycle(), now)
		w.since = now + 1
		unitFree = max(unitFree, now.ticks()) + o.interval
		if !o.simple || steps[at].Mask() != kernel.AllLanes || at+1 >= len(steps) {
			s.issueInFull(w, o, steps[at], unitFree, now)
			continue
		}

		regs, result := w.regs, stampAt(now+Cycle(o.latency), stallDependency)
		regs[o.writes[0]], regs[o.writes[1]] = result, result
		c.unitFree[u] = unitFree
		s.blockUntil(s.byUnit[u]&c.warps, unitFree.cycle())

		floor := stampAt(now+1, stallDependency)
		o = &ops[steps[at+1].Instr()]
		u = o.unit & (unitSlots - 1)
		ready := o.firstReads(regs, floor)
		if start := max(ready.cycle(), c.unitFree[u].cycle()); start-now < wheelCycles && !o.wideReads {
			w.readyAt = ready
			s.byUnit[u] |= bit
			s.readySoon(bit, start)
		} else {
			s.prepare(w, floor, now)
		}
	}
}

// count tallies an issue, and says what the cycles since the warp's last one went on.
func (o *op) count(since Cycle, operands stamp, unitAt, now Cycle) {
	operandsAt := operands.cycle()
	unitAt = max(operandsAt, unitAt)
	o.issued++
	o.stalls[operands.why()] += int64(operandsAt - since)
	o.stalls[stallUnitBusy] += int64(unitAt - operandsAt)
	o.stalls[stallNotSelected] += int64(now - unitAt)
}

func (s *sm) issueInFull(w *warp, o *op, step kernel.Step, unitFree tick, now Cycle) {
	if o.unit == unitLSU {
		unitFree = max(unitFree, s.issueAccess(w, o, step, now))
	} else {
		w.setResult(o, stampAt(now+Cycle(o.latency), stallDependency))
	}
	s.occupy(w.core, o.unit, unitFree, now)
	hold := Cycle(o.hold)
	if step.Mask() != kernel.AllLanes {
		if o.idleLanes += int64(bits.OnesCount32(^step.Mask())); step.Mask() == 0 {
			hold = 1 // a branch that no lane takes
		}
	}
	if o.plain || s.execute(w, o, step, now) {
		s.prepare(w, stampAt(now+hold, stallDependency), now)
	}
}

func (o *op) firstReads(regs []stamp, floor stamp) stamp {
	return max(floor, regs[o.reads[0]], regs[o.reads[1]], regs[o.reads[2]], regs[o.reads[3]])
}

// prepare finds when a warp's next instruction can issue, no sooner than floor, and puts it on the wheel.
func (s *sm) prepare(w *warp, floor stamp, now Cycle) {
	if w.at >= len(w.steps) && !s.refill(w) {
		s.finish(w, floor, now)
		return
	}
	o, regs := &w.tenant.ops[w.steps[w.at].Instr()], w.regs
	ready := o.firstReads(regs, floor)
	if o.wideReads {
		for _, r := range o.moreReads {
			ready = max(ready, regs[r])
		}
	}
	if ready >= awaited {
		w.readyAt, w.starved = floor, true
		return
	}
	u, at := o.unit&(unitSlots-1), ready.cycle()
	w.readyAt = ready
	s.byUnit[u] |= w.bit
	if unitAt := w.core.unitFree[u].cycle(); unitAt-now < wheelCycles {
		at = max(at, unitAt)
	} else {
		s.blocked |= w.bit
	}
	s.readyAt(w.bit, at, now)
}

func (w *warp) setResult(o *op, at stamp) {
	regs := w.regs
	regs[o.writes[0]], regs[o.writes[1]] = at, at
	if o.wideWrites {
		for _, r := range o.moreWrites {
			regs[r] = at
		}
	}
}

// takeRecords moves a warp past the records of one step, and returns the first and the last.
func (w *warp) takeRecords(o *op) (first, last kernel.Data) {
	for i := range o.records {
		if last = w.data.Next(); i == 0 {
			first = last
		}
	}
	return first, last
}

// execute does whatever an instruction does besides arithmetic and memory access. It reports whether the warp goes on.
func (s *sm) execute(w *warp, o *op, step kernel.Step, now Cycle) bool {
	first, values := w.takeRecords(o)
	if step.Mask() == 0 {
		return true
	}
	switch o.effect {
	case sass.BarrierSync, sass.BarrierArrive:
		return s.arrive(w, o, kernel.Values(values), now)
	case sass.CommitCopies:
		w.copies.commit()
	case sass.WaitCopies:
		return s.waitForCopies(w, o.openGroups, now)
	case sass.BulkCopy:
		if o.bulk { // older tracers do not say what it moves
			s.startTransfer(w, o, step, kernel.Bulk(first), now)
		}
	case sass.MbarrierInit, sass.MbarrierArrive, sass.MbarrierWait, sass.CopiesArrive:
		if o.addressed && (o.hasValues || o.effect == sass.CopiesArrive) { // nor do they record the operand
			return s.useMbarrier(w, o, step.Mask(), kernel.Access(first), kernel.Values(values), now)
		}
	case sass.ClusterArrive:
		s.arriveAtCluster(w, now)
	case sass.ClusterWait:
		return s.waitForPhase(w, w.block.mbarrier(clusterBarrier), w.clusterArrivals-1, now)
	case sass.StartProduct:
		s.startProduct(w, o, now)
	case sass.WaitProducts:
		s.prepare(w, stampAt(max(now+1, w.products.doneAt(o.openGroups)), stallDependency), now)
		return false
	case sass.RemotePut:
		s.startPut(w, kernel.Values(values).Put(), now)
	case sass.RemoteWait:
		s.waitForSignal(w, kernel.Values(values).Wait(), now)
		return false
	case sass.Fence:
		s.waitUntilIdle(w, stampAt(now+1, stallFence), now)
		return false
	}
	return true
}
