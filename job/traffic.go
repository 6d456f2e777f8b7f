package job

import (
	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/shmem"
)

// tag is what the hooks of the fabric learn of a message.
type tag struct {
	node            *node
	fromKernel      bool
	rowBytes, pitch uint64 // of a kernel's put
}

// tag is the number of the node's plain tag.
func (n *node) tag() int32 { return int32(n.index) }

// traffic is the messages of a trial.
type traffic struct {
	tags   []tag
	tagged map[tag]int32

	flows    []Flow
	maxFlows int
	payloads int // so far, of which one in every oneIn is among the flows
	oneIn    int
}

// tally is one direction of one rank's messages.
type tally struct {
	messages, bytes int
	latency         clock.Micros
}

func newTraffic(g *graph, maxFlows int) traffic {
	t := traffic{tags: make([]tag, len(g.nodes)), tagged: map[tag]int32{}, maxFlows: maxFlows, oneIn: 1}
	for i, n := range g.nodes {
		t.tags[i].node = n
	}
	return t
}

func (t *traffic) tagFor(x tag) int32 {
	number, known := t.tagged[x]
	if !known {
		number = int32(len(t.tags))
		t.tags, t.tagged[x] = append(t.tags, x), number
	}
	return number
}

func (t *trial) observe(m shmem.Message) {
	if t.tags[m.Tag].fromKernel && !m.Signal {
		t.members[m.From].count(communicating, -1, m.Arrived)
	}
	if g := m.Group; g != nil {
		for _, rank := range g.Ranks {
			if g.Reduce {
				t.carried(&m, rank, m.To, m.Bytes)
			} else {
				t.carried(&m, m.From, rank, m.Bytes)
			}
		}
		return
	}
	for i, n := 0, max(1, m.Stripes); i < n; i++ {
		t.carried(&m, t.fabric.Stripe(m.From, i, n), t.fabric.Stripe(m.To, i, n), m.Bytes*(i+1)/n-m.Bytes*i/n)
	}
}

func (t *trial) carried(m *shmem.Message, from, to, bytes int) {
	if from == to {
		return
	}
	for _, end := range [...]*tally{&t.members[from].sent, &t.members[to].received} {
		*end = tally{end.messages + 1, end.bytes + bytes, end.latency + (m.Arrived - m.Issued).Micros()}
	}
	if !m.Signal && t.maxFlows > 0 {
		t.keep(Flow{t.tags[m.Tag].node.index, from, to, bytes, m.Issued.Micros(), m.Arrived.Micros()})
	}
}

// keep adds to an even sample of the flows, which is thinned whenever it is full.
func (t *traffic) keep(f Flow) {
	if t.payloads%t.oneIn == 0 && len(t.flows) == t.maxFlows {
		for i := 0; i < len(t.flows); i += 2 {
			t.flows[i/2] = t.flows[i]
		}
		t.flows, t.oneIn = t.flows[:(len(t.flows)+1)/2], 2*t.oneIn
	}
	if t.payloads%t.oneIn == 0 && len(t.flows) < t.maxFlows {
		t.flows = append(t.flows, f)
	}
	t.payloads++
}
