package gpu

// channel is a DRAM channel with its L2 slices. Between two exchanges of messages it runs alone, on any thread.
type channel struct {
	*hardware
	next                    tick
	sectorTime, requestTime tick
	slices                  []slice
	dram                    dram
	bridge                  bridge
	accounts                []memoryCounters
	prefetched              uint64
}

func newChannel(h *hardware, timing *dramTiming) *channel {
	l2 := &h.spec.L2
	ch := &channel{
		hardware: h, next: neverTick, sectorTime: ticksOf(SectorBytes / l2.BytesPerCycle), requestTime: ticksOf(l2.RequestCycles),
		slices: make([]slice, l2.SlicesPerChannel), dram: newDRAM(h, timing), bridge: newBridge(l2),
	}
	for i := range ch.slices {
		ch.slices[i] = slice{at: neverTick, intake: intake{capacity: l2.InputQueue, length: Cycle(l2.InputCycles).ticks()},
			cache: newCache(h.spec.l2Sets(), l2.Ways, l2.MissSpec, h.policies.l2)}
		if l2.Split {
			ch.slices[i].twin = &ch.slices[i^1]
		}
	}
	return ch
}

// run simulates the time before end.
func (ch *channel) run(end tick) {
	ch.prefetch()
	for i := range ch.slices {
		ch.slices[i].schedule()
	}
	for d := &ch.dram; ; {
		first := &ch.slices[0]
		for i := 1; i < len(ch.slices); i++ {
			if ch.slices[i].at < first.at {
				first = &ch.slices[i]
			}
		}
		switch now := min(first.at, d.issueAt, d.answerAt, ch.bridge.arriveAt); {
		case now >= end:
			ch.next = now
			return
		case now == d.answerAt:
			ch.answer(now)
		case now == ch.bridge.arriveAt:
			copied := ch.bridge.take()
			ch.fill(copied.to, copied.miss, copied.sectors, now)
		case now == d.issueAt:
			ch.issue(now)
		default:
			ch.serve(first, now)
		}
	}
}

// answer hands DRAM's next finished access back to its slice.
func (ch *channel) answer(now tick) {
	if a := ch.dram.takeAnswer(); !a.write {
		ch.fill(a.slice, a.miss, a.sectors, now)
	}
	ch.admit(now)
}

func (ch *channel) fill(s *slice, miss int32, arrived sectors, now tick) {
	served := s.cache.fill(miss, arrived)
	for i := len(served) - 1; i >= 0; i-- {
		if r := served[i]; r.kind() == messageCopy {
			ch.bridge.send(s.twin, r, now)
		} else {
			s.reply(r, now)
		}
	}
	s.retry(now)
}
