package gpu

import (
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// lsu is an SM's load/store unit with its L1 cache. It takes memory instructions in order: a shared access holds it
// for its passes, and any other for a cycle or so a line. So an instruction is timed as it issues, unless L1 or the
// crossbar has no room. Then the unit stops until a reply comes, and all behind it wait.
type lsu struct {
	free     Cycle
	replayed tick
	waiting  ring[waitingAccess]
	accesses pool[access]

	// The access in hand.
	left []piece
	base uint64
	ask  ask
	// cached says that it goes through L1.
	cached bool

	copied     int                       // bytes of copies that have not yet filled a cycle
	pieceTimes [sectorsPerLine + 1]uint8 // by number of sectors
	sets       uint64
	hashed     bool
	l1         cache
	coalescer
	conflicts conflictMemo
}

// access is a memory instruction between its issue and its end.
type access struct {
	doneAt  Cycle
	instr   uint32
	group   uint32
	latency int32
	open    int16 // pieces that wait for an answer, and one more until the unit is through with it
	slot    uint8
}

type waitingAccess struct {
	id        int32
	mask      uint32
	addresses kernel.Access
}

func (u *lsu) equip(h *hardware) {
	spec := &h.spec.L1
	u.l1, u.sets = newCache(spec.Sets, h.spec.l1Ways(0), spec.MissSpec, h.policies.l1), uint64(spec.Sets)
	u.hashed = spec.HashedSets
	for n := range u.pieceTimes {
		u.pieceTimes[n] = uint8(ceilDiv(n*SectorBytes, spec.BytesPerCycle))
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
	if u.hashed { // each run of lines fills the sets in turn, from a pseudo-random start
		line += (line / lineBytes / u.sets * 0x9e3779b97f4a7c15 >> 40) * lineBytes
	}
	if u.sets&(u.sets-1) == 0 {
		return int(line / lineBytes & (u.sets - 1))
	}
	return int(line / lineBytes % u.sets)
}

// issueAccess returns when the warp's sub-core has room for another memory instruction.
func (s *sm) issueAccess(w *warp, o *op, step kernel.Step, now Cycle) tick {
	u := &s.lsu
	record, _ := w.takeRecords(o)
	if w.core.queue.untimed++; o.space == sass.Shared && o.addressed && step.Mask() != 0 && u.waiting.len() == 0 {
		// The commonest access is timed at once, and so needs no record.
		u.free = max(u.free, now)
		doneAt := s.useBanks(w.tenant, o, kernel.Access(record), step.Mask())
		w.setResult(o, stampAt(doneAt, stallShared))
		w.settledAt = max(w.settledAt, doneAt)
		w.core.queue.leave(u.free)
		return w.core.queue.roomAt().ticks()
	}
	id, a := u.accesses.get()
	a.instr, a.slot, a.open = uint32(step.Instr()), w.slot, 1
	if o.effect == sass.AsyncCopy {
		a.group = w.copies.begin()
	}
	next := waitingAccess{id: id, mask: step.Mask()}
	if o.addressed {
		next.addresses = kernel.Access(record)
	}
	w.inFlight++
	w.setResult(o, awaited)
	if u.waiting.len() > 0 || !s.process(&next, w, o, now) {
		u.waiting.push(next)
	}
	return w.core.queue.roomAt().ticks()
}

// process takes an access through the unit, and reports false if it must stop part of the way.
func (s *sm) process(next *waitingAccess, w *warp, o *op, now Cycle) bool {
	u := &s.lsu
	a, why := &u.accesses.items[next.id], stallMemory
	u.free = max(u.free, now)
	if len(u.left) == 0 {
		switch space := next.space(w, o); space {
		case sass.Shared:
			why, a.doneAt = stallShared, s.useBanks(w.tenant, o, next.addresses, next.mask)
		case sass.NoSpace:
			a.doneAt = u.free + Cycle(min(s.spec.L1.BypassLatencyCycles, s.spec.Ops.Int.LatencyCycles))
			u.free++
		default:
			s.coalesce(a, next, w.tenant, o, space)
		}
	}
	for i, p := range u.left {
		n := p.sectors.count()
		if s.link.credits < n || !s.sendPiece(next.id, a, p, &w.tenant.l1) {
			u.left = u.left[i:]
			return false
		}
		a.doneAt = u.free + Cycle(a.latency)
		o.traffic += int64(n)
		held := u.timeFor(n, o.effect == sass.AsyncCopy, s.spec.L1.BytesPerCycle)
		o.l1Cycles += int64(held)
		u.free += held
	}
	u.left = u.left[:0]
	w.core.queue.leave(u.free)
	if a.open--; a.open == 0 {
		s.complete(next.id, w, o, why, now)
	}
	return true
}

// timeFor is how long a line's sectors hold the unit. A copy that passes L1 by reads no bank of it, so parts of lines
// can share a cycle.
func (u *lsu) timeFor(sectors int, copies bool, bytesPerCycle int) (cycles Cycle) {
	if !copies || u.cached {
		return Cycle(u.pieceTimes[sectors])
	}
	for u.copied += sectors * SectorBytes; u.copied >= bytesPerCycle; u.copied -= bytesPerCycle {
		cycles++
	}
	return cycles
}

// space resolves a generic address by its first lane. An access that touches nothing has no space.
func (a *waitingAccess) space(w *warp, o *op) sass.Space {
	switch {
	case a.mask == 0 || a.addresses == nil:
		return sass.NoSpace
	case o.space != sass.Generic:
		return o.space
	}
	return w.tenant.grid.launch.SpaceOf(o.space, a.addresses.First())
}

// useBanks returns when a shared access is done.
func (s *sm) useBanks(t *tenant, o *op, addresses kernel.Access, mask uint32) Cycle {
	u := &s.lsu
	passes, ideal := s.sharedPasses(o, addresses, mask)
	t.shared.Accesses++
	t.shared.Passes += int64(passes)
	t.shared.Conflicts += int64(passes - ideal)
	o.sharedPasses += int64(passes)
	o.conflicts += int64(passes - ideal)
	u.free += Cycle(max(passes*(1+s.spec.Shared.ExtraPassCycles), 1))
	if o.effect == sass.Store {
		return u.free
	}
	return u.free + Cycle(s.spec.Shared.LatencyCycles-1)
}

// coalesce takes a global or local access in hand.
func (s *sm) coalesce(a *access, next *waitingAccess, t *tenant, o *op, space sass.Space) {
	u, spec := &s.lsu, &s.spec.L1
	if space == sass.Local {
		u.base, u.left = 0, u.local(next.addresses, next.mask, int(o.bytes), s.id*s.spec.SM.MaxWarps+int(a.slot), s.spec.SMs*s.spec.SM.MaxWarps)
	} else {
		u.base, u.left = u.global(next.addresses, next.mask, int(o.bytes), o.effect, &t.nullLanes)
	}
	u.cached = u.l1.ways > 0 && (o.cached || space == sass.Local && !o.Coherent)
	if a.latency = int32(spec.BypassLatencyCycles); u.cached {
		a.latency = int32(spec.LatencyCycles)
	}
	if a.doneAt = u.free + Cycle(a.latency); len(u.left) == 0 {
		u.free++
	}
	u.ask = ask{kind: messageRead, account: t.account, passes: 1}
	switch {
	case o.effect == sass.Store:
		u.ask.kind = messageWrite
	case o.effect == sass.Atomic:
		u.ask.kind = messageAtomic
	case u.cached:
		u.ask.kind = messageFill
	}
}

// sendPiece passes one line through L1, or past it. It reports false if L1 has no room.
func (s *sm) sendPiece(id int32, a *access, p piece, counts *L1Counters) bool {
	u := &s.lsu
	line, n := u.base+p.line, int64(p.sectors.count())
	tag, m := id, u.ask
	m.masks = p.sectors
	switch m.kind {
	case messageFill:
		read := u.l1.read(u.setOf(line), line, p.sectors, m.tagged(id), &counts.CacheCounters)
		if read.missing == 0 {
			return read.line != nil
		}
		tag, m.masks = read.miss, read.fetch
	case messageRead:
		counts.BypassReadSectors += n
	case messageAtomic:
		counts.AtomicSectors += n
		m.passes = uint8(ceilDiv(int(p.passes), int(n)))
	case messageWrite:
		if m.masks |= p.whole << sectorsPerLine; u.cached {
			counts.WriteSectors += n
			u.l1.write(u.setOf(line), line, p.sectors, p.whole, s.spec.L1.WriteAllocate, &counts.CacheCounters)
		} else {
			counts.BypassWriteSectors += n
		}
	}
	if a.open++; m.masks != 0 {
		s.link.send(s.hardware, line, tag, m, u.free)
	}
	return true
}

// receive takes the replies that have come, and goes on with any accesses that waited for room.
func (s *sm) receive(now Cycle) {
	u := &s.lsu
	for s.link.replyAt <= now {
		m := s.link.takeReply()
		if m.tag() < 0 {
			s.answerTransfer(-m.tag(), now)
			continue
		} else if m.kind() != messageFill {
			s.answer(m.tag(), now, now)
			continue
		}
		for _, r := range u.l1.fill(m.tag(), m.sectors()) {
			// Requests that shared a fetch are replayed one after another, at the port's pace.
			u.replayed = max(u.replayed+tick(r.sectors().count())*s.portTime, now.ticks())
			s.answer(r.tag(), u.replayed.cycle(), now)
		}
	}
	if u.waiting.len() > 0 {
		s.resumeAccesses(now)
	}
	if s.tma.unsent.len() > 0 {
		s.sendTransfers(now)
	}
}

func (s *sm) resumeAccesses(now Cycle) {
	for u := &s.lsu; u.waiting.len() > 0; u.waiting.pop() {
		next := u.waiting.front()
		w, o := s.ownerOf(&u.accesses.items[next.id])
		if !s.process(next, w, o, now) {
			return
		}
		if next.addresses = nil; w.core.unitFree[unitLSU] == neverTick {
			w.core.longBusy &^= 1 << unitLSU
			s.occupy(w.core, unitLSU, w.core.queue.roomAt().ticks(), now)
		}
	}
}

func (s *sm) ownerOf(a *access) (*warp, *op) {
	w := &s.warps[a.slot&(maxWarps-1)]
	return w, &w.tenant.ops[a.instr]
}

func (s *sm) answer(id int32, at, now Cycle) {
	a := &s.lsu.accesses.items[id]
	a.doneAt = max(a.doneAt, at+Cycle(a.latency))
	if a.open--; a.open == 0 {
		w, o := s.ownerOf(a)
		s.complete(id, w, o, stallMemory, now)
	}
}

// complete ends an access, of which nothing is open any more.
func (s *sm) complete(id int32, w *warp, o *op, why stall, now Cycle) {
	a := &s.lsu.accesses.items[id] // stays as it is until the next issue
	s.lsu.accesses.put(id)
	w.setResult(o, stampAt(a.doneAt, why))
	if w.starved {
		w.starved = false
		s.prepare(w, w.readyAt, now)
	}
	if o.effect == sass.AsyncCopy {
		s.copyDone(w, a.group, a.doneAt, now)
	}
	s.settle(w, a.doneAt, now)
}

// settle counts one of a warp's accesses or transfers as ended.
func (s *sm) settle(w *warp, at, now Cycle) {
	w.settledAt = max(w.settledAt, at)
	if w.inFlight--; w.inFlight == 0 && w.idle.first != nil {
		s.signal(&w.idle, w.settledAt, now)
	}
}
