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
	tailTime        tick // for each sector after the first, if a message arrives only with its last
	latency         Cycle
	next            Cycle // when the first message that is left over can go

	start, end Cycle    // of the window
	calendar   []uint64 // for each of its cycles, the inputs that become ready then, in 1<<wordBits words
	prefetched uint64
	wordBits   int
	lastBooked int
}

type crossbarPort struct {
	queue   *ring[message]
	free    tick
	paced   tick // when an input would be free if nothing held it up
	index   int
	reached bool // an output has got messages
}

func newCrossbar(from, to []*endpoint, window Cycle) crossbar {
	x := crossbar{next: Never, wordBits: bits.Len(uint(len(from)-1) / 64)}
	x.calendar = make([]uint64, int(window)<<x.wordBits)
	for i, e := range from {
		x.inputs = append(x.inputs, crossbarPort{queue: &e.out, index: i})
	}
	for _, e := range to {
		x.outputs = append(x.outputs, crossbarPort{queue: &e.in})
	}
	return x
}

// run carries every message that can start in the window.
func (x *crossbar) run(start, end Cycle) {
	x.start, x.end, x.next, x.lastBooked = start, end, Never, -1
	for i := range x.inputs {
		x.prefetch(x.inputs[i].queue)
		x.book(&x.inputs[i])
	}
	for place := 0; place <= x.lastBooked; place++ {
		for ready := &x.calendar[place]; *ready != 0; {
			in := &x.inputs[place&(1<<(x.wordBits&63)-1)*64+bits.TrailingZeros64(*ready)]
			*ready &= *ready - 1
			x.carry(in)
			x.book(in)
		}
	}
}

// book enters an input in the calendar, if its first message is ready within the window.
func (x *crossbar) book(in *crossbarPort) {
	if in.queue.len() == 0 {
		in.queue.rewind()
	} else if at := max(in.queue.front().at, in.free.cycle()); at >= x.end {
		x.next = min(x.next, at)
	} else {
		place := int(at-x.start)<<(x.wordBits&63) + in.index>>6
		x.calendar[place] |= 1 << (in.index & 63)
		x.lastBooked = max(x.lastBooked, place)
	}
}

// laterShare is (n-1)/n for n sectors, in 256ths.
var laterShare = [8]tick{2: 128, 3: 171, 4: 192}

func (x *crossbar) carry(in *crossbarPort) {
	m := in.queue.front()
	in.queue.pop()
	out, n := &x.outputs[m.peer()], tick(m.sectors().count())
	ready := max(m.at.ticks(), in.free)
	granted := max(ready, out.free)
	free := max(m.at.ticks(), in.paced) + n*x.inTime
	in.paced = free
	if x.blocks {
		// An output takes a sector from each waiting input in turn. So, as under processor sharing, an input is held up
		// as long again by the messages that come after its own as by those that came before.
		wait := granted - ready
		// Then it catches up, since half the time its next message can go in the same cycle.
		free = max(free, granted+wait*laterShare[n&7]>>8+n*x.inTime-x.inTime/2)
	}
	in.free, out.free, out.reached = free, granted+n*x.outTime, true
	line, r, at := m.line, m.withPeer(in.index), (granted+(n-1)*x.tailTime).cycle()+x.latency
	arrived := out.queue.pushed()
	arrived.at, arrived.line, arrived.request = at, line, r
}

// takeReached visits the outputs that have got messages since the last call.
func (x *crossbar) takeReached(visit func(output int)) {
	for i := range x.outputs {
		if out := &x.outputs[i]; out.reached {
			out.reached = false
			visit(i)
		}
	}
}

// link is a client's side of the crossbar.
type link struct {
	replyAt Cycle // when the next reply arrives
	side    int   // its half of L2
	credits int   // sectors that may still be sent
	endpoint
}

func newLink(spec *Spec, client int) link {
	return link{replyAt: Never, side: client & 1, credits: spec.Crossbar.Credits}
}

func (l *link) send(h *hardware, line uint64, tag int32, what ask, now Cycle) {
	slice, r := h.addresses.Slice(line), what.tagged(tag)
	if h.spec.L2.Split && what.kind <= messageRead {
		r |= request(slice&1^l.side) * farRequest
		slice = slice&^1 | l.side
	}
	m := l.out.pushed()
	m.at, m.line, m.request = now, line, r.withPeer(slice)
	l.credits -= r.sectors().count()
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
