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
	fabric     *Fabric
	head, tail *Transfer
	open       clock.Time // when it may send again
}

func (p *port) enqueue(t *Transfer) {
	if p.head != nil {
		p.tail.next, p.tail = t, t
		return
	}
	p.head, p.tail = t, t
	if c := p.fabric.clock; p.open > c.Now() {
		c.At(p.open, p)
	} else {
		p.Fire()
	}
}

// Fire sends the next segment of the first transfer.
func (p *port) Fire() {
	t := p.head
	p.open = p.fabric.sendSegment(t, p)
	if t.sent == t.Bytes {
		p.head, t.next = t.next, nil
	}
	if p.head != nil {
		p.fabric.clock.At(p.open, p)
	}
}
