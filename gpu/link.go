package gpu

// link is a client's two ports on the crossbar, and its credits. The whole round trip's latency is put on the way back,
// which changes no result and lets a window be as long as that round trip.
type link struct {
	replyAt    Cycle // when the next reply is delivered
	credits    int   // sectors that may still be sent
	client     int
	sectorTime tick
	sendFree   tick
	replyFree  tick
	inbox      inbox
}

func newLink(client int, spec CrossbarSpec) link {
	return link{replyAt: Never, credits: spec.Credits, client: client, sectorTime: ticksOf(SectorBytes / spec.BytesPerCycle)}
}

// send queues a request on the outgoing port. It takes at least a cycle, so no two of a client's share a time.
func (l *link) send(w *worker, h *hardware, m message, now Cycle) {
	n := m.sectors().count()
	l.credits -= n
	start := max(now.ticks(), l.sendFree)
	l.sendFree = start + max(tick(n)*l.sectorTime, Cycle(1).ticks())
	m.order = orderOf(start.cycle(), l.client)
	w.requests.post(h.addresses.Slice(m.line), m)
}

func (l *link) collect(outboxes []*outbox, w *worker) {
	l.inbox.collect(outboxes, l.client, &w.sorter)
	l.timeReply()
}

// lastSectorAt is when the first reply's last sector starts through the incoming port.
func (l *link) lastSectorAt() tick {
	m := l.inbox.front()
	return max(m.at().ticks(), l.replyFree) + tick(m.sectors().count()-1)*l.sectorTime
}

func (l *link) timeReply() {
	if l.replyAt = Never; !l.inbox.empty() {
		l.replyAt = l.lastSectorAt().cycle()
	}
}

func (l *link) takeReply() *message {
	m := l.inbox.front()
	l.replyFree = l.lastSectorAt() + l.sectorTime
	l.credits += m.sectors().count()
	l.inbox.head++
	l.timeReply()
	return m
}
