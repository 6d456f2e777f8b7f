package gpu

import (
	"math/bits"
	"slices"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// wheelCycles is how far ahead a sub-core's timing wheel reaches.
const wheelCycles = 64

// subCore issues one instruction a cycle from its warps. Sets of warps have a bit a slot.
//
// A warp whose next instruction has a known ready time waits on the wheel, or in far if that is too far off, and then
// moves to ready. So a sub-core can go straight to the next cycle in which anything can happen.
type subCore struct {
	ready     uint64
	timed     uint64 // which places on the wheel hold warps
	far       uint64
	farAt     Cycle
	busyUnits uint16
	index     int
	warps     []warp
	scheduler policy.WarpScheduler
	unitFree  [unitSlots]Cycle
	byUnit    [unitSlots]uint64 // the warps whose next instruction needs each unit
	wheel     [wheelCycles]uint64

	collectors []Cycle          // when each operand collector is free
	unitStart  [unitSlots]Cycle // with those, when each unit can start another instruction
	queued     int              // memory instructions waiting for the load/store unit
	infos      []policy.Warp
}

// warp is the state of one resident warp.
type warp struct {
	steps   []kernel.Step
	at      int // the next step
	regs    []stamp
	tenant  *tenant
	since   Cycle // the cycle after its last issue
	readyAt stamp
	bit     uint64
	core    *subCore
	starved bool // its next instruction needs a load that has no time yet
	data    kernel.Data

	rest      kernel.SegmentReader
	block     *block
	index     int  // in its block
	slot      int  // in its SM
	exited    bool // its last instruction has issued
	inFlight  int  // memory instructions
	settledAt Cycle
	idle      gate // signalled when none is in flight
	copies    copyGroups
	nextWaits *warp // on the same gate
}

// step runs one cycle of a sub-core, and returns the next that needs running.
func (s *sm) step(c *subCore, now Cycle) Cycle {
	place := now & (wheelCycles - 1)
	c.ready |= c.wheel[place]
	c.wheel[place] = 0
	c.timed &^= 1 << place
	if now >= c.farAt {
		c.wakeFar(now)
	}
	eligible, unitFreed := c.ready, Never
	for busy := c.busyUnits; busy != 0; busy &= busy - 1 {
		u := bits.TrailingZeros16(busy) & (unitSlots - 1)
		if free := c.unitFree[u]; free <= now {
			c.busyUnits &^= 1 << u
		} else if eligible&c.byUnit[u] != 0 {
			eligible &^= c.byUnit[u]
			unitFreed = min(unitFreed, free)
		}
	}
	if c.collectors != nil && c.ready != 0 {
		if free := slices.Min(c.collectors); free > now {
			eligible, unitFreed = 0, free
		} else if eligible == 0 {
			eligible = c.ready
		}
	}
	if eligible != 0 {
		w := &c.warps[c.scheduler.Pick(policy.WarpSet(eligible))]
		if eligible&w.bit == 0 {
			s.badPick()
			return Never
		}
		step := w.steps[w.at]
		o := &w.tenant.ops[step.Instr()]
		u := o.unit & (unitSlots - 1)
		w.at++
		c.ready &^= w.bit
		c.byUnit[u] &^= w.bit

		operandsAt := w.readyAt.cycle()
		unitAt := min(max(operandsAt, c.unitFree[u]), now)
		o.issued++
		o.threads += int64(bits.OnesCount32(step.Mask()))
		o.stalls[w.readyAt.why()] += int64(operandsAt - w.since)
		o.stalls[stallUnitBusy] += int64(unitAt - operandsAt)
		o.stalls[stallNotSelected] += int64(now - unitAt)
		w.since = now + 1

		start := now
		if eligible &^= w.bit; c.collectors != nil {
			start, eligible = c.collect(o, now), c.ready
		} else if o.interval > 1 {
			c.unitFree[u] = now + Cycle(o.interval)
			c.busyUnits |= 1 << u
			if eligible&c.byUnit[u] != 0 {
				eligible &^= c.byUnit[u]
				unitFreed = min(unitFreed, c.unitFree[u])
			}
		}
		result := stampAt(start+Cycle(o.latency), stallDependency)
		w.regs[o.writes[0]], w.regs[o.writes[1]] = result, result
		if o.plain || s.execute(w, o, step, now) {
			s.prepare(w, stampAt(now+1, stallDependency), now)
		}
		if eligible != 0 {
			return now + 1
		}
	}
	next := min(unitFreed, c.farAt)
	if c.timed != 0 {
		next = min(next, now+Cycle(bits.TrailingZeros64(bits.RotateLeft64(c.timed, -int(place)))))
	}
	return next
}

// prepare finds when a warp's next instruction can issue, no sooner than floor, and puts it on the wheel.
func (s *sm) prepare(w *warp, floor stamp, now Cycle) {
	if w.at == len(w.steps) && !s.refill(w) {
		s.finish(w, floor, now)
		return
	}
	o, regs := &w.tenant.ops[w.steps[w.at].Instr()], w.regs
	ready := max(floor, regs[o.reads[0]], regs[o.reads[1]], regs[o.reads[2]], regs[o.reads[3]])
	if o.wide {
		for _, r := range o.moreReads {
			ready = max(ready, regs[r])
		}
	}
	if ready >= awaited {
		w.readyAt, w.starved = floor, true
		return
	}
	c, at := w.core, ready.cycle()
	w.readyAt = ready
	c.byUnit[o.unit&(unitSlots-1)] |= w.bit
	if at-now < wheelCycles {
		c.wheel[at&(wheelCycles-1)] |= w.bit
		c.timed |= 1 << (at & (wheelCycles - 1))
	} else {
		c.far |= w.bit
		c.farAt = min(c.farAt, at)
	}
}

// resume is prepare for a warp that something other than its own issue has set free.
func (s *sm) resume(w *warp, floor stamp, now Cycle) {
	s.prepare(w, floor, now)
	if !w.starved {
		s.wake(w.core, max(now+1, w.readyAt.cycle()))
	}
}

func (s *sm) wake(c *subCore, at Cycle) { s.coreAt[c.index] = min(s.coreAt[c.index], at) }

func (c *subCore) wakeFar(now Cycle) {
	c.farAt = Never
	for far := c.far; far != 0; far &= far - 1 {
		w := &c.warps[bits.TrailingZeros64(far)]
		if at := w.readyAt.cycle(); at <= now {
			c.far &^= w.bit
			c.ready |= w.bit
		} else {
			c.farAt = min(c.farAt, at)
		}
	}
}

// execute does whatever an instruction does besides arithmetic. It reports whether the warp goes on.
func (s *sm) execute(w *warp, o *op, step kernel.Step, now Cycle) bool {
	var addresses kernel.Access
	for i := range o.records {
		if record := w.data.Next(); i == 0 && o.addressed {
			addresses = kernel.Access(record)
		}
	}
	if o.unit == unitLSU {
		s.enqueue(w, o, step, addresses, now)
		return true
	}
	w.setResult(o, w.regs[o.writes[0]])
	if step.Mask() == 0 {
		return true
	}
	switch o.Effect {
	case sass.BarrierSync, sass.BarrierArrive:
		return s.arrive(w, o, now)
	case sass.CommitCopies:
		w.copies.commit()
	case sass.WaitCopies:
		return s.waitForCopies(w, o.openGroups, now)
	case sass.Fence:
		s.waitUntilIdle(w, stampAt(now+1, stallFence), now)
		return false
	}
	return true
}

func (w *warp) setResult(o *op, at stamp) {
	w.regs[o.writes[0]], w.regs[o.writes[1]] = at, at
	for _, r := range o.moreWrites {
		w.regs[r] = at
	}
}

func (c *subCore) collect(o *op, now Cycle) Cycle {
	u := o.unit & (unitSlots - 1)
	if c.unitFree[u] > now {
		c.collectors[slices.Index(c.collectors, slices.Min(c.collectors))] = c.unitFree[u]
	}
	if u == unitLSU {
		return now
	}
	start := max(now, c.unitStart[u])
	c.unitStart[u] = start + Cycle(o.interval)
	if start > now+1 {
		c.unitFree[u] = start
		c.busyUnits |= 1 << u
	}
	return start
}
