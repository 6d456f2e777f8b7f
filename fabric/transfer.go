package fabric

import "github.com/warpline/warpline/clock"

// A long transfer moves in segments, so that it shares links with others and can spread over several paths.
// These set the grain of the model, not the machine: a transfer alone takes the same time whatever they are.
const (
	minSegmentBytes = 256 << 10
	maxSegments     = 16
	queuedSegments  = 4 // that a link accepts even if its buffer is smaller
)

// Transfer is one message. The fabric holds it from [Fabric.Send] until Arrived fires; then it may be sent again.
type Transfer struct {
	From, To int // ranks
	Bytes    int
	// Produced is the earliest time at which the source has the last byte, if it is slower than the wire.
	Produced clock.Time
	// Source and Target are addresses for the [Memory] hook; 0 for bytes that are not in memory, as an operand.
	Source, Target uint64
	// Stripes above 1 make this stand for that many equal transfers in step, between ranks that are evenly spaced round
	// the same two nodes. A symmetric algorithm that keeps all of a node's NICs busy then needs to run only once.
	Stripes int
	// Group, if set, makes this an operation of the node's switch on a group of ranks.
	Group *Group
	// Arrived fires when the last byte is at the target.
	Arrived clock.Handler
	// Reply says that the target asked for the bytes, and Tag is the sender's own. Only the [Memory] hook sees them.
	Reply bool
	Tag   int32

	parts   int32 // the wire and the accesses that are not through with it
	sent    int
	arrival clock.Time
	latency clock.Time
	next    *Transfer
}

// Latency is the time that a bare acknowledgement takes on the path that the transfer arrived by.
func (t *Transfer) Latency() clock.Time { return t.latency }

// Group is the ranks of one node that take part in an operation of its switch. From and To are both the rank that asks.
// The machine's node.switch_reduce_gbps must not be 0.
type Group struct {
	Ranks []int
	// Reduce brings the sum of every rank's bytes to the one that asks. Otherwise its bytes go to every rank.
	Reduce bool
}

// Send queues a transfer, now, at the port that it leaves by.
func (f *Fabric) Send(t *Transfer) {
	t.sent, t.arrival, t.parts = 0, 0, 1
	from, to := &f.endpoints[t.From], &f.endpoints[t.To]
	switch {
	case t.Group == nil:
		f.portOf(from, to).enqueue(t)
	case t.Group.Reduce:
		from.nvlinkIn.enqueue(t)
	default:
		from.nvlinkOut.enqueue(t)
	}
}

func (f *Fabric) portOf(from, to *endpoint) *port {
	switch {
	case from.node != to.node:
		return &from.nic.out
	case from == to:
		return &from.self
	case f.spec.Node.Wiring == Switched:
		return &from.nvlinkOut
	case f.spec.Node.Wiring == Direct:
		return &from.direct[to.slot]
	}
	return &from.pcieOut
}

// targetFree is when the last link of a transfer will be done with what it has been given.
func (f *Fabric) targetFree(t *Transfer) clock.Time {
	switch from, to := &f.endpoints[t.From], &f.endpoints[t.To]; {
	case from.node != to.node:
		return to.nic.in.free
	case from == to:
		return 0
	case f.spec.Node.Wiring == OverPCIe:
		return to.pcieIn.free
	default:
		return to.nvlinkIn.free
	}
}

// passage is the way of one segment through its links. They all take it at once, as a cut-through network does,
// so the most loaded one decides when it is through.
type passage struct {
	work    clock.Time // on the first link
	through clock.Time
	latency clock.Time
	stored  clock.Time // while hops take in its first packet
}

// sendSegment returns when the port may send another.
func (f *Fabric) sendSegment(t *Transfer, p *port) clock.Time {
	stripes := max(1, t.Stripes)
	bytes := t.Bytes - t.sent
	if bytes > minSegmentBytes {
		bytes = min(bytes, max(minSegmentBytes*stripes, ceilDiv(t.Bytes, maxSegments)))
	}
	from, to := &f.endpoints[t.From], &f.endpoints[t.To]
	var way passage
	switch {
	case t.Group != nil:
		way = f.crossSwitch(from, t.Group, bytes)
	case stripes == 1:
		way = f.cross(from, to, bytes)
	default:
		for i := range stripes {
			stripe := f.cross(from.around(i, stripes), to.around(i, stripes), ceilDiv(bytes, stripes))
			if stripe.through+stripe.latency >= way.through+way.latency {
				way = stripe
			}
		}
	}
	t.latency = way.latency
	t.arrival = max(t.arrival, max(way.through, t.Produced)+way.latency+way.stored)
	if f.Memory != nil && bytes > 0 {
		f.accessMemory(t, bytes, way)
	}
	if t.sent += bytes; t.sent == t.Bytes && t.parts == 1 {
		f.clock.At(t.arrival, t.Arrived)
	} else if t.sent == t.Bytes {
		f.clock.At(t.arrival, (*partEnd)(t))
	}
	if t.Bytes <= shortBytes { // it fits in any buffer
		return f.clock.Now() + way.work
	}
	if t.Group != nil { // the whole group feeds the same links, the port's own among them, and each may queue as much
		return max(f.clock.Now()+way.work, way.through-queuedSegments*clock.Time(len(t.Group.Ranks))*way.work)
	}
	// Back-pressure: a full buffer anywhere on the path holds the port, and all that waits behind this transfer.
	return max(p.free, way.through-max(f.buffer, queuedSegments*way.work))
}

func (f *Fabric) cross(from, to *endpoint, bytes int) passage {
	if from.node != to.node {
		return f.crossNetwork(from, to, bytes)
	}
	now, p := f.clock.Now(), f.portOf(from, to)
	if from == to {
		work := f.spec.Processor.Copy.Time(bytes)
		return passage{work: work, through: p.carry(now, work, bytes)}
	}
	if f.spec.Node.Wiring == Direct {
		work := f.nvlink.work(bytes)
		return passage{work: work, through: p.carry(now, work, bytes), latency: f.nvlink.latency}
	}
	w, in, latency := &f.nvlink, &to.nvlinkIn.link, f.nvlink.latency
	if f.spec.Node.Wiring == OverPCIe {
		w, in, latency = &f.pcie, &to.pcieIn, 2*f.pcie.latency
	}
	work := w.work(bytes)
	return passage{work, max(p.carry(now, work, bytes), in.carry(now, work, bytes)), latency, w.firstPacket(bytes)}
}

func (f *Fabric) crossSwitch(asker *endpoint, group *Group, bytes int) passage {
	now := f.clock.Now()
	way := passage{work: f.spec.Node.SwitchReduce.Time(bytes), latency: f.nvlink.latency}
	one := &asker.nvlinkOut.link
	if group.Reduce {
		one, way.latency = &asker.nvlinkIn.link, 2*f.nvlink.latency // the request goes out first
	}
	way.through = one.carry(now, way.work, bytes)
	for _, rank := range group.Ranks {
		each := &f.endpoints[rank].nvlinkIn.link
		if group.Reduce {
			each = &f.endpoints[rank].nvlinkOut.link
		}
		way.through = max(way.through, each.carry(now, way.work, bytes))
	}
	return way
}

func (f *Fabric) crossNetwork(from, to *endpoint, bytes int) passage {
	now := f.clock.Now()
	onPCIe, onCable := f.pcie.work(bytes), f.cable.work(bytes)
	inNIC := max(onCable, f.messageGap)
	through := max(
		from.pcieOut.carry(now, onPCIe, bytes), from.nic.out.carry(now, inNIC, bytes),
		to.nic.in.carry(now, inNIC, bytes), to.pcieIn.carry(now, onPCIe, bytes))
	r := &f.route
	r.hops = 0
	f.network.route(r, &from.nic.attachment, &to.nic.attachment, load{f.switched, now})
	for _, i := range r.links[:r.hops] {
		through = max(through, f.switched[i].carry(now, onCable, bytes))
	}
	return passage{
		work: inNIC, through: through,
		latency: 2*(f.pcie.latency+f.cable.latency) + clock.Time(r.hops+1)*f.switchLatency,
		// Each NIC holds a packet whole between PCIe and the cable, and the last switch before the target's cable.
		stored: 2*f.pcie.work(min(bytes, f.cable.packet)) + f.cable.firstPacket(bytes),
	}
}
