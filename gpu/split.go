package gpu

// A split L2 has two halves, and each line has its home in one. An SM reads through its own half, which keeps a copy of
// a line from the other. Writes and atomics go straight home. Here a channel's even slices lie in one half and its odd
// ones in the other, so that a copy never leaves the channel's thread.

// bridge carries copies between the halves.
type bridge struct {
	sectorTime, latency tick
	free, arriveAt      tick
	copies              ring[copied]
}

type copied struct {
	at      tick
	to      *slice
	miss    int32
	sectors sectors
}

func newBridge(spec *L2Spec) bridge {
	b := bridge{latency: Cycle(spec.FarCycles).ticks(), arriveAt: neverTick}
	if spec.FarBytesPerCycle > 0 {
		b.sectorTime = ticksOf(SectorBytes / spec.FarBytesPerCycle)
	}
	return b
}

func (b *bridge) send(to *slice, r request, now tick) {
	start := max(now, b.free)
	b.free = start + tick(r.sectors().count())*b.sectorTime
	b.copies.push(copied{start + b.latency, to, r.tag(), r.sectors()})
	b.arriveAt = b.copies.front().at
}

func (b *bridge) take() copied {
	first := *b.copies.front()
	b.copies.pop()
	if b.arriveAt = neverTick; b.copies.len() > 0 {
		b.arriveAt = b.copies.front().at
	}
	return first
}

// fetchCopy asks a line's home for what a read missed, and counts the read as the home finds it. The home cannot make it
// wait, or the halves could each wait for the other: if it has no room, the sectors come from DRAM past it.
func (ch *channel) fetchCopy(s *slice, m *message, missed readOutcome, now tick) {
	home, counts, n := s.twin, &ch.accounts[m.account()].l2, int64(missed.fetch.count())
	r := ask{kind: messageCopy, masks: missed.fetch}.tagged(missed.miss)
	read := home.cache.read(int(m.set), m.line, missed.fetch, r, &counts.CacheCounters)
	if read.line == nil {
		ch.request(s, m.line, missed.fetch, missed.miss, m.account(), now)
		return
	}
	counts.ReadSectors, counts.ReadMisses, counts.FarSectors = counts.ReadSectors-n, counts.ReadMisses-n, counts.FarSectors+n
	if read.missing == 0 {
		ch.bridge.send(s, r, now)
	} else if read.fetch != 0 {
		ch.request(home, m.line, read.fetch, read.miss, m.account(), now)
	}
	ch.writeBack(home, m.account(), now)
}
