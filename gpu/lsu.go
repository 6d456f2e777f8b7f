package gpu

import (
	"slices"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// lsu is an SM's load/store unit with its L1 cache. It takes memory instructions in order: a shared access holds it
// for its passes, and any other for a cycle or so a line. When L1 or the crossbar has no room it stops, and all behind it wait.
type lsu struct {
	at       Cycle // when it next acts; Never while it is idle or stalled
	free     Cycle
	stalled  bool
	queue    ring[int32]
	accesses pool[access]

	// The access in hand, of which the pieces from done on are still to do.
	coalescer
	done   int
	kind   messageKind
	cached bool

	l1         cache[int32]
	sets       uint64
	pieceTimes [sectorsPerLine + 1]Cycle // by number of sectors
}

// access is a memory instruction between its issue and its end.
type access struct {
	warp      *warp
	addresses kernel.Access
	step      kernel.Step
	open      int32 // pieces that wait for an answer, and one more while the unit works on it
	group     uint32
	latency   Cycle
	doneAt    Cycle
}

func (u *lsu) equip(h *hardware) {
	spec := &h.spec.L1
	u.l1, u.sets = newCache[int32](spec.Sets, h.spec.l1Ways(0), spec.MissSpec, h.policies.l1), uint64(spec.Sets)
	for n := range u.pieceTimes {
		u.pieceTimes[n] = Cycle(ceilDiv(n*SectorBytes, spec.BytesPerCycle))
	}
}

// reset readies L1 for a new kernel.
func (u *lsu) reset(ways int, keep bool) {
	if !keep || ways != u.l1.ways {
		u.l1.clear()
		u.l1.ways = ways
	}
}

func (u *lsu) setOf(line uint64) int {
	if u.sets&(u.sets-1) == 0 {
		return int(line / lineBytes & (u.sets - 1))
	}
	return int(line / lineBytes % u.sets)
}

func (s *sm) enqueue(w *warp, o *op, step kernel.Step, addresses kernel.Access, now Cycle) {
	u := &s.lsu
	id, a := u.accesses.get()
	a.warp, a.addresses, a.step, a.open, a.doneAt = w, addresses, step, 1, 0
	if o.Effect == sass.AsyncCopy {
		a.group = w.copies.begin()
	}
	w.inFlight++
	w.setResult(o, awaited)
	u.queue.push(id)
	if !u.stalled {
		u.at = max(now, u.free)
	}
	if w.core.queued++; w.core.queued == s.spec.SM.MemoryQueue {
		w.core.unitFree[unitLSU] = Never
		w.core.busyUnits |= 1 << unitLSU
	}
}

func (s *sm) stepLSU(now Cycle) {
	u := &s.lsu
	id := *u.queue.front()
	a := &u.accesses.items[id]
	o := &a.warp.tenant.ops[a.step.Instr()]
	why, busy := stallMemory, Cycle(1)
	if u.done == len(u.pieces) {
		if space := a.space(o); space == sass.Shared {
			why, busy = stallShared, s.useBanks(a, o, now)
		} else if space == sass.NoSpace {
			a.doneAt = now + Cycle(min(s.spec.L1.BypassLatencyCycles, s.spec.Ops.Int.LatencyCycles))
		} else {
			s.coalesce(a, o, space, now)
		}
	}
	if u.done < len(u.pieces) {
		p := &u.pieces[u.done]
		if !s.sendPiece(id, a, p, now) {
			u.at, u.stalled = Never, true
			return
		}
		n := p.sectors.count()
		o.sectors += int64(n)
		busy = u.pieceTimes[n]
		u.done++
	}
	u.free = now + busy
	if u.at = u.free; u.done < len(u.pieces) {
		return
	}
	if u.queue.pop(); u.queue.len() == 0 {
		u.at = Never
	}
	c := a.warp.core
	if c.queued--; c.queued >= s.spec.SM.MemoryQueue {
		c.collectors[slices.Index(c.collectors, Never)] = u.free
		s.wake(c, u.free)
	} else if c.unitFree[unitLSU] == Never {
		c.unitFree[unitLSU] = u.free
		s.wake(c, u.free)
	}
	s.closePart(id, why, now)
}

// space resolves a generic address by its first lane. An access that touches nothing has no space.
func (a *access) space(o *op) sass.Space {
	if a.step.Mask() == 0 || a.addresses == nil {
		return sass.NoSpace
	}
	return a.warp.tenant.grid.launch.SpaceOf(o.Space, a.addresses.First())
}

func (s *sm) useBanks(a *access, o *op, now Cycle) Cycle {
	passes, ideal := s.sharedPasses(o, a.addresses, a.step.Mask())
	counts := &a.warp.tenant.shared
	counts.Accesses++
	counts.Passes += int64(passes)
	counts.Conflicts += int64(passes - ideal)
	o.sharedPasses += int64(passes)
	busy := Cycle(max(passes, 1))
	if a.doneAt = now + busy; o.Effect != sass.Store {
		a.doneAt += Cycle(s.spec.Shared.LatencyCycles - 1)
	}
	return busy
}

// coalesce takes a global or local access in hand.
func (s *sm) coalesce(a *access, o *op, space sass.Space, now Cycle) {
	u, spec, mask := &s.lsu, &s.spec.L1, a.step.Mask()
	if space == sass.Local {
		u.local(a.addresses, mask, o.Bytes, s.id*s.spec.SM.MaxWarps+a.warp.slot, s.spec.SMs*s.spec.SM.MaxWarps)
	} else {
		a.warp.tenant.nullLanes += int64(u.global(a.addresses, mask, o.Bytes, o.Effect))
	}
	u.done = 0
	u.cached = u.l1.ways > 0 && !o.Coherent && (space == sass.Local || spec.CachesGlobal && (spec.CachesStreaming || !o.Streaming))
	if a.latency = Cycle(spec.BypassLatencyCycles); u.cached {
		a.latency = Cycle(spec.LatencyCycles)
	}
	a.doneAt = now + a.latency
	switch {
	case o.Effect == sass.Store:
		u.kind = messageWrite
	case o.Effect == sass.Atomic:
		u.kind = messageAtomic
	case u.cached:
		u.kind = messageFill
	default:
		u.kind = messageRead
	}
}

// sendPiece passes one line through L1, or past it. It reports false if there is no room.
func (s *sm) sendPiece(id int32, a *access, p *piece, now Cycle) bool {
	u, t := &s.lsu, a.warp.tenant
	n := p.sectors.count()
	if s.link.credits < n {
		return false
	}
	tag, m := id, ask{kind: u.kind, account: t.grid.account, masks: p.sectors, passes: 1}
	switch u.kind {
	case messageFill:
		read := u.l1.read(u.setOf(p.line), p.line, p.sectors, id, &t.l1.CacheCounters)
		if read.place < 0 {
			return false
		}
		if a.doneAt = now + a.latency; read.missing == 0 {
			return true
		}
		tag, m.masks = read.place, read.fetch
	case messageRead:
		t.l1.BypassReadSectors += int64(n)
	case messageAtomic:
		t.l1.AtomicSectors += int64(n)
		m.passes = uint8(ceilDiv(int(p.passes), n))
	case messageWrite:
		if m.masks |= p.whole << sectorsPerLine; u.cached {
			t.l1.WriteSectors += int64(n)
			u.l1.write(u.setOf(p.line), p.line, p.sectors, p.whole, s.spec.L1.WriteAllocate, &t.l1.CacheCounters)
		} else {
			t.l1.BypassWriteSectors += int64(n)
		}
	}
	if a.open++; m.masks != 0 {
		s.link.send(s.hardware, p.line, tag, m, now)
	}
	return true
}

func (s *sm) receive(m *message, now Cycle) {
	u := &s.lsu
	if m.kind != messageFill {
		s.answer(m.tag, now)
	} else {
		for _, id := range u.l1.fill(m.tag, m.sectors()) {
			s.answer(id, now)
		}
	}
	if u.stalled {
		u.at, u.stalled = now, false
	}
}

func (s *sm) answer(id int32, now Cycle) {
	a := &s.lsu.accesses.items[id]
	a.doneAt = now + a.latency
	s.closePart(id, stallMemory, now)
}

// closePart ends an access if nothing more of it is open.
func (s *sm) closePart(id int32, why stall, now Cycle) {
	a := &s.lsu.accesses.items[id]
	if a.open--; a.open > 0 {
		return
	}
	w := a.warp
	o := &w.tenant.ops[a.step.Instr()]
	w.setResult(o, stampAt(a.doneAt, why))
	w.settledAt = max(w.settledAt, a.doneAt)
	w.inFlight--
	a.addresses = nil
	s.lsu.accesses.put(id)
	if w.starved {
		w.starved = false
		s.resume(w, w.readyAt, now)
	}
	if o.Effect == sass.AsyncCopy {
		s.copyDone(w, a.group, a.doneAt, now)
	}
	if w.inFlight == 0 && w.idle.first != nil {
		s.signal(&w.idle, w.settledAt, now)
	}
}
