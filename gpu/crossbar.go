package gpu

import (
	"math/bits"
)

// endpoint is a client's or a slice's pair of queues on the crossbar.
type endpoint struct {
	out, in ring[message]
}

// crossbar is one direction of the network between clients and slices. Each input sends its messages in order, and
// each output takes them in order of time and then of input. It runs between the windows of the parts that it joins.
type crossbar struct {
	inputs          []crossbarPort
	outputs         []crossbarPort
	inTime, outTime tick // for a sector
	blocks          bool // an input can do nothing else while its first message waits for its output
	deliversWhole   bool // a message arrives with its last sector, not its first
	latency         Cycle
	next            Cycle    // when the first message that is left over can go
	calendar        []uint64 // for each cycle of a window, the inputs that become ready in it
	words           int
	reached         []uint64 // the outputs that have got messages
}

type crossbarPort struct {
	queue *ring[message]
	free  tick
}

func newCrossbar(from, to []*endpoint, window Cycle) crossbar {
	x := crossbar{next: Never, words: ceilDiv(len(from), 64), reached: make([]uint64, ceilDiv(len(to), 64))}
	x.calendar = make([]uint64, int(window)*x.words)
	for _, e := range from {
		x.inputs = append(x.inputs, crossbarPort{queue: &e.out})
	}
	for _, e := range to {
		x.outputs = append(x.outputs, crossbarPort{queue: &e.in})
	}
	return x
}

// run carries every message that can start in the window.
func (x *crossbar) run(start, end Cycle) {
	x.next = Never
	booked := 0
	for i := range x.inputs {
		booked += x.book(i, start, end)
	}
	for place := 0; booked > 0; place++ {
		for ready := &x.calendar[place]; *ready != 0; {
			i := place%x.words*64 + bits.TrailingZeros64(*ready)
			*ready &= *ready - 1
			x.carry(i)
			booked += x.book(i, start, end) - 1
		}
	}
}

// book enters an input in the calendar, and returns 1, if its first message is ready within the window.
func (x *crossbar) book(i int, start, end Cycle) int {
	in := &x.inputs[i]
	if in.queue.len() == 0 {
		in.queue.rewind()
		return 0
	}
	at := max(in.queue.front().at, in.free.cycle())
	if at >= end {
		x.next = min(x.next, at)
		return 0
	}
	x.calendar[int(at-start)*x.words+i>>6] |= 1 << (i & 63)
	return 1
}

func (x *crossbar) carry(i int) {
	in := &x.inputs[i]
	m := in.queue.front()
	in.queue.pop()
	out, n := &x.outputs[m.peer], tick(m.sectors().count())
	x.reached[m.peer>>6] |= 1 << (m.peer & 63)
	ready := max(m.at.ticks(), in.free)
	granted := max(ready, out.free)
	in.free, out.free = ready+n*x.inTime, granted+n*x.outTime
	if x.blocks {
		// An output takes a sector from each waiting input in turn. So, as under processor sharing, an input is held up
		// as long again by the messages that come after its own as by those that came before.
		wait := granted - ready
		in.free += wait + wait*(n-1)/n
	}
	if x.deliversWhole {
		granted += (n - 1) * max(x.inTime, x.outTime)
	}
	arrived := out.queue.pushed()
	*arrived = *m
	arrived.at, arrived.peer = granted.cycle()+x.latency, uint16(i)
}

// takeReached visits the outputs that have got messages since the last call.
func (x *crossbar) takeReached(visit func(output int)) {
	for word, reached := range x.reached {
		for x.reached[word] = 0; reached != 0; reached &= reached - 1 {
			visit(word*64 + bits.TrailingZeros64(reached))
		}
	}
}

// link is a client's side of the crossbar.
type link struct {
	replyAt Cycle  // when the next reply arrives
	side    uint16 // its half of L2
	credits int    // sectors that may still be sent
	endpoint
}

func newLink(spec *Spec, client int) link {
	return link{replyAt: Never, side: uint16(client & 1), credits: spec.Crossbar.Credits}
}

func (l *link) send(h *hardware, line uint64, tag int32, what ask, now Cycle) {
	m := l.out.pushed()
	m.at, m.line, m.tag, m.peer, m.ask = now, line, tag, uint16(h.addresses.Slice(line)), what
	if h.spec.L2.Split && what.kind <= messageRead {
		m.far, m.peer = m.peer&1 != l.side, m.peer&^1|l.side
	}
	l.credits -= m.sectors().count()
}

func (l *link) timeReply() {
	if l.replyAt = Never; l.in.len() > 0 {
		l.replyAt = l.in.front().at
	}
}

func (l *link) takeReply() *message {
	m := l.in.front()
	l.in.pop()
	l.credits += m.sectors().count()
	l.timeReply()
	return m
}
