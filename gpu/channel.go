package gpu

// channel is a DRAM channel with its L2 slices. Between two exchanges of messages it runs alone, on any thread.
type channel struct {
	*hardware
	worker     *worker
	next       tick
	hasMail    bool
	sectorTime tick
	slices     []slice
	dram       dram
	accounts   []memoryCounters
}

func newChannel(h *hardware, index int, timing *dramTiming) *channel {
	l2 := &h.spec.L2
	ch := &channel{
		hardware: h, next: neverTick, sectorTime: ticksOf(SectorBytes / l2.BytesPerCycle),
		slices: make([]slice, l2.SlicesPerChannel), dram: newDRAM(h, timing),
	}
	for i := range ch.slices {
		ch.slices[i] = slice{at: neverTick, id: index*len(ch.slices) + i, cache: newCache[message](h.spec.l2Sets(), l2.Ways, l2.MissSpec, h.policies.l2)}
	}
	return ch
}

// run takes in new requests, and simulates the time before end.
func (ch *channel) run(w *worker, requests []*outbox, end tick) {
	ch.worker = w
	if ch.hasMail {
		ch.hasMail = false
		for i := range ch.slices {
			s := &ch.slices[i]
			s.inbox.collect(requests, s.id, &w.sorter)
			s.schedule()
		}
	}
	for d := &ch.dram; ; {
		first := &ch.slices[0]
		for i := 1; i < len(ch.slices); i++ {
			if ch.slices[i].at < first.at {
				first = &ch.slices[i]
			}
		}
		switch now := min(first.at, d.issueAt, d.answerAt); {
		case now >= end:
			ch.next = now
			return
		case now == d.answerAt:
			ch.answer(now)
		case now == d.issueAt:
			ch.issue(now)
		default:
			ch.serve(first, now)
		}
	}
}

// answer hands DRAM's next finished access back to its slice.
func (ch *channel) answer(now tick) {
	a := ch.dram.takeAnswer()
	if !a.write {
		s := a.slice
		served := s.cache.fill(a.place, a.sectors)
		for i := len(served) - 1; i >= 0; i-- {
			ch.reply(s, &served[i], now)
		}
		s.retry(now)
	}
	ch.admit(now)
}
