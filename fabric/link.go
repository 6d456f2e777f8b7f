package fabric

import "github.com/warpline/warpline/clock"

// link is one direction of a cable or port. It serves what it is given in order, and keeps only when it will be done.
type link struct {
	free  clock.Time
	busy  clock.Time
	bytes int
}

// carry queues work on the link and returns when it is through.
func (l *link) carry(now, work clock.Time, bytes int) clock.Time {
	l.free = max(l.free, now) + work
	l.busy += work
	l.bytes += bytes
	return l.free
}

// wire is the timing of one kind of link.
type wire struct {
	psPerByte      float64
	packet, header int
	latency        clock.Time
}

func newWire(s LinkSpec) wire {
	return wire{float64(clock.Nanosecond) / float64(s.Rate), s.PacketBytes, s.HeaderBytes, s.Latency.Time()}
}

// work is how long a payload and the headers of its packets occupy the wire.
func (w *wire) work(bytes int) clock.Time {
	packets := 1
	if bytes > w.packet {
		packets = ceilDiv(bytes, w.packet)
	}
	return clock.Time(float64(bytes+packets*w.header) * w.psPerByte)
}

// firstPacket is the delay of a hop that takes a packet in whole before it sends it on.
func (w *wire) firstPacket(bytes int) clock.Time { return w.work(min(bytes, w.packet)) }

// port is where transfers wait their turn to enter a link.
type port struct {
	link
	fabric *Fabric
	// Signals, atomics and requests go between the segments of longer transfers, as packets would.
	short, long queue
	open        clock.Time // when it may send again
}

const shortBytes = 16

type queue struct{ head, tail *Transfer }

func (p *port) idle() bool { return p.short.head == nil && p.long.head == nil }

func (p *port) enqueue(t *Transfer) {
	q, wasIdle := &p.long, p.idle()
	if t.Bytes <= shortBytes {
		q = &p.short
	}
	if q.head == nil {
		q.head = t
	} else {
		q.tail.next = t
	}
	q.tail = t
	switch c := p.fabric.clock; {
	case !wasIdle:
	case p.open > c.Now():
		c.At(p.open, p)
	default:
		p.Fire()
	}
}

func (p *port) first() *queue {
	if p.short.head != nil {
		return &p.short
	}
	return &p.long
}

// connections is how many of its waiting transfers a port serves side by side.
const connections = 8

// bringForward puts first, of the transfers in service, the one whose target has the shortest queue. Real ports
// interleave their packets, so one congested target does not hold up the others. Those to one target stay in order.
func (q *queue) bringForward(f *Fabric) {
	now := f.clock.Now()
	var beforeBest *Transfer
	soonest := f.targetFree(q.head)
	for i, before := 1, q.head; i < connections && before.next != nil && soonest > now; i, before = i+1, before.next {
		if free := f.targetFree(before.next); free < soonest {
			beforeBest, soonest = before, free
		}
	}
	if beforeBest == nil {
		return
	}
	best := beforeBest.next
	if best == q.tail {
		q.tail = beforeBest
	}
	beforeBest.next, best.next, q.head = best.next, q.head, best
}

// Fire sends one segment.
func (p *port) Fire() {
	q := p.first()
	if q.head.next != nil {
		q.bringForward(p.fabric)
	}
	t := q.head
	p.open = p.fabric.sendSegment(t, p)
	if t.sent == t.Bytes {
		q.head, t.next = t.next, nil
	}
	if !p.idle() {
		p.fabric.clock.At(p.open, p)
	}
}

// Warm implements [clock.Warmer].
func (p *port) Warm(second bool) int {
	t := p.first().head
	if !second {
		return int(p.free + p.open)
	}
	return t.From + t.sent
}
