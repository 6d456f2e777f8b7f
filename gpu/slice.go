package gpu

// slice is one slice of L2. It serves requests in order, so one that finds no room holds up all behind it.
type slice struct {
	at      tick // when it next serves; never while it is idle or stalled
	stalled bool
	free    tick
	backlog int    // entries that wait for room in DRAM's queue
	located int    // the first requests, whose sets are known
	twin    *slice // in the other half of a split L2
	intake  intake
	endpoint
	cache cache
}

// memoryCounters is one channel's share of one kernel's traffic.
type memoryCounters struct {
	l2   L2Counters
	dram DRAMCounters
}

func (s *slice) schedule() {
	if s.at = neverTick; !s.stalled && s.in.len() > 0 {
		if s.at = s.free; s.intake.admitted == 0 {
			s.at = max(s.free, s.intake.arrival(s.in.front()))
		}
	}
}

// retry follows anything that may have made room.
func (s *slice) retry(now tick) {
	if s.stalled {
		s.stalled, s.free = false, now
		s.schedule()
	}
}

func (ch *channel) serve(s *slice, now tick) {
	m := s.in.front()
	if s.stalled = s.backlog >= ch.spec.L2.MissQueue || !ch.lookUp(s, m, now); !s.stalled {
		s.free = now + max(tick(m.sectors().count()*m.passes())*ch.sectorTime, ch.requestTime)
		if s.intake.capacity > 0 {
			s.intake.take(&s.in, now, ch.sectorTime)
		}
		s.in.pop()
		s.located--
	}
	s.schedule()
}

// lookUp reports false if the request must wait.
func (ch *channel) lookUp(s *slice, m *message, now tick) bool {
	counts, set := &ch.accounts[m.account()], int(m.set)
	var line *cacheLine
	if m.kind() == messageWrite {
		if line = s.cache.write(set, m.line, m.sectors(), m.whole(), true, &counts.l2.CacheCounters); line == nil {
			return false
		}
		counts.l2.WriteSectors += int64(m.sectors().count())
		s.reply(m.request, now)
	} else {
		read := s.cache.read(set, m.line, m.sectors(), m.request, &counts.l2.CacheCounters)
		if read.line == nil {
			return false
		}
		if read.missing == 0 {
			s.reply(m.request, now)
		} else if read.fetch != 0 && m.request&farRequest != 0 {
			ch.fetchCopy(s, m, read, now)
		} else if read.fetch != 0 {
			ch.request(s, m.line, read.fetch, read.miss, m.account(), now)
		}
		if m.kind() == messageAtomic {
			counts.l2.AtomicSectors += int64(m.sectors().count())
			line = read.line
		}
	}
	if line != nil && ch.spec.L2.WriteThrough {
		ch.request(s, m.line, m.sectors(), noMiss, m.account(), now)
	} else if line != nil {
		line.soil(m.sectors())
	}
	ch.writeBack(s, m.account(), now)
	return true
}

func (ch *channel) writeBack(s *slice, account uint8, now tick) {
	if victim := s.cache.victim; victim.dirty() != 0 {
		ch.request(s, victim.address(), victim.dirty(), noMiss, account, now)
		s.cache.victim = 0
	}
}

func (s *slice) reply(r request, now tick) {
	answer := s.out.pushed()
	answer.at, answer.request = now.cycle(), r
}
