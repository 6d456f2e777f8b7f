package gpu

import (
	"container/heap"

	"github.com/warpline/warpline/kernel"
)

// Origin says who asks the RDMA port for an access. Each has counters of its own.
type Origin uint8

// The origins.
const (
	Inside  Origin = iota // this GPU, for the source of a put or the result of a get
	Outside               // another GPU
	Local                 // this GPU, for bytes that do not reach another: a host copy, or a collective's own passes
	origins
)

// The channels keep accounts for the transfer port, for each origin, and then for kernels.
const (
	firstOriginAccount = 1
	firstKernelAccount = firstOriginAccount + uint8(origins)
)

// Access is a read or write of device memory through the RDMA port. The port serves any number side by side.
type Access struct {
	kernel.Span
	// With a Pitch, the bytes lie in rows of RowBytes that start so far apart.
	RowBytes, Pitch uint64
	Write           bool
	Origin          Origin
	// Its lines fall due evenly over the Length cycles from Start. Those that are overdue go as fast as the port can.
	Start  Cycle
	Length float64
	// Posted accesses end when the port has sent their last line, and others when every line is answered.
	Posted bool
	ID     int // for its [Notice]
}

// PortCounters is the traffic of one [Origin].
type PortCounters struct {
	Accesses   int64 `json:"accesses"`
	ReadBytes  int64 `json:"read_bytes"`
	WriteBytes int64 `json:"write_bytes"`
	// A request is for one line, and its latency runs from the port to L2 or DRAM and back.
	Requests    int64        `json:"requests"`
	MeanLatency float64      `json:"mean_latency_cycles"`
	MaxLatency  Cycle        `json:"max_latency_cycles"`
	L2          L2Counters   `json:"l2"`
	DRAM        DRAMCounters `json:"dram"`
}

// RDMACounters is all that has passed the RDMA port.
type RDMACounters struct {
	Inside  PortCounters `json:"inside"`
	Outside PortCounters `json:"outside"`
	Local   PortCounters `json:"local"`
}

// Access hands the RDMA port an access, and a [Notice] later tells of its end. But if it is empty, or posted and wholly
// overdue while the port has room for it, then it has ended already, and the result says so instead.
// The device must have been made with [Options.RDMA].
func (d *Device) Access(a Access) (ended bool) {
	if a.Bytes == 0 {
		return true
	}
	p := &d.rdma
	counts := &p.counters[a.Origin]
	if counts.Accesses++; a.Write {
		counts.WriteBytes += int64(a.Bytes)
	} else {
		counts.ReadBytes += int64(a.Bytes)
	}
	if a.Pitch == 0 || a.RowBytes == 0 {
		a.RowBytes = a.Bytes
	}
	p.now = max(p.now, d.now)
	ended = a.Posted && float64(a.Start)+a.Length <= float64(p.now) && int(a.Bytes/SectorBytes) < p.credits
	heap.Push(&p.due, &flow{Access: a, dueAt: a.Start, ended: ended})
	p.schedule()
	return ended
}

// TakeRDMACounters returns the port's counters since the last call.
func (d *Device) TakeRDMACounters() RDMACounters {
	p := &d.rdma
	for origin := range p.counters {
		counts := &p.counters[origin]
		counts.MeanLatency /= float64(max(1, counts.Requests))
		counts.L2, counts.DRAM = d.account(firstOriginAccount + uint8(origin))
		d.clearAccount(firstOriginAccount + uint8(origin))
	}
	taken := RDMACounters{p.counters[Inside], p.counters[Outside], p.counters[Local]}
	clear(p.counters[:])
	return taken
}

// rdma is the port through which NVLink and the NIC reach L2. Each of its links serves some of the slices.
type rdma struct {
	links    []link
	credits  int   // sectors that may still be sent, on whichever link
	now      Cycle // of its last action
	next     Cycle
	due      flows
	lines    pool[sentLine]
	counters [origins]PortCounters // with the latencies summed
	notices  []Notice
}

// flow is an access in progress.
type flow struct {
	Access
	dueAt      Cycle // of its next line
	sent       uint64
	unanswered int
	lastReply  Cycle
	ended      bool
}

type sentLine struct {
	flow *flow
	at   Cycle
}

// flows is a heap of the accesses that have lines to send, by when the next is due.
type flows []*flow

func (f flows) Len() int           { return len(f) }
func (f flows) Less(i, j int) bool { return f[i].dueAt < f[j].dueAt }
func (f flows) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *flows) Push(x any)        { *f = append(*f, x.(*flow)) }

func (f *flows) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

func newRDMA(spec *Spec, present bool) rdma {
	p := rdma{next: Never, credits: spec.RDMA.Credits}
	for i := 0; present && i < roundUp(spec.RDMA.Links, 2); i++ {
		p.links = append(p.links, newLink(spec, i))
	}
	return p
}

func (p *rdma) firstReply() *link {
	first := &p.links[0]
	for i := range p.links {
		if p.links[i].replyAt < first.replyAt {
			first = &p.links[i]
		}
	}
	return first
}

func (p *rdma) schedule() {
	if p.next = p.firstReply().replyAt; len(p.due) > 0 && p.credits >= sectorsPerLine {
		p.next = min(p.next, max(p.now, p.due[0].dueAt))
	}
}

// run simulates the cycles before end. Replies are taken in order of time only while lines wait for their credits.
func (p *rdma) run(h *hardware, end Cycle) {
	if p.next >= end {
		return
	}
	for len(p.due) > 0 && max(p.now, p.due[0].dueAt) < end {
		if p.credits >= sectorsPerLine {
			p.sendLine(h)
		} else if l := p.firstReply(); l.replyAt < end {
			p.now = max(p.now, l.replyAt)
			p.takeReply(l)
		} else {
			break
		}
	}
	for i := range p.links {
		for l := &p.links[i]; l.replyAt < end; {
			p.takeReply(l)
		}
	}
	p.now = max(p.now, end-1)
	p.schedule()
}

func (p *rdma) sendLine(h *hardware) {
	f := p.due[0]
	p.now = max(p.now, f.dueAt)
	row, column := f.sent/f.RowBytes, f.sent%f.RowBytes
	line, m, bytes := askForRange(f.Address+row*f.Pitch+column, min(f.Bytes-f.sent, f.RowBytes-column), f.Write)
	m.account = firstOriginAccount + uint8(f.Origin)
	tag, record := p.lines.get()
	*record = sentLine{f, p.now}
	// An even number of links leaves each in the half of L2 that is its lines' home.
	p.links[h.addresses.Slice(line)%len(p.links)].send(h, line, tag, m, p.now)
	p.credits -= (m.masks & allSectors).count()
	f.sent, f.unanswered = f.sent+bytes, f.unanswered+1
	if f.sent < f.Bytes {
		f.dueAt = f.Start + Cycle(f.Length*float64(f.sent)/float64(f.Bytes))
		heap.Fix(&p.due, 0)
	} else if heap.Pop(&p.due); f.Posted {
		p.end(f, p.now)
	}
}

func (p *rdma) takeReply(l *link) {
	m := l.takeReply()
	sent := p.lines.items[m.tag()]
	p.lines.put(m.tag())
	p.credits += m.sectors().count()
	f, counts := sent.flow, &p.counters[sent.flow.Origin]
	counts.Requests++
	counts.MeanLatency += float64(m.at - sent.at)
	counts.MaxLatency = max(counts.MaxLatency, m.at-sent.at)
	f.lastReply = max(f.lastReply, m.at)
	if f.unanswered--; f.unanswered == 0 && f.sent == f.Bytes {
		p.end(f, f.lastReply)
	}
}

func (p *rdma) end(f *flow, at Cycle) {
	if !f.ended {
		f.ended, p.notices = true, append(p.notices, Notice{At: at, Kind: AccessEnded, Access: f.ID})
	}
}
