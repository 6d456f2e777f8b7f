package fabric

import (
	"cmp"
	"fmt"
	"math/rand/v2"
)

// MaxRanks is the largest job.
const MaxRanks = 1 << 16

// Policy is a way to deal ranks to nodes.
type Policy string

// The placement policies.
const (
	Block  Policy = "block"  // fill each node in turn, from node 0
	Cyclic Policy = "cyclic" // the same nodes, with consecutive ranks on different ones
	Spread Policy = "spread" // fill nodes that are evenly spaced over the machine
	Random Policy = "random" // fill nodes that are drawn from the whole machine
)

// Placement puts a job on a machine.
type Placement struct {
	Ranks   int    `json:"ranks"`
	PerNode int    `json:"ranks_per_node"` // 0: one for each processor
	Policy  Policy `json:"policy"`         // empty: Block
	Seed    uint64 `json:"seed"`           // for Random
}

// seat is where a rank sits.
type seat struct {
	node, slot int
	jobNode    int // counting only the job's nodes
}

func (p Placement) seats(s *Spec) ([]seat, error) {
	perNode, policy := cmp.Or(p.PerNode, s.Node.Processors), cmp.Or(p.Policy, Block)
	if err := oneOf("the placement", policy, Block, Cyclic, Spread, Random); err != nil {
		return nil, err
	}
	switch {
	case p.Ranks < 1 || p.Ranks > MaxRanks:
		return nil, fmt.Errorf("a job has from 1 to %d ranks, not %d", MaxRanks, p.Ranks)
	case perNode < 1 || perNode > s.Node.Processors:
		return nil, fmt.Errorf("a node of %s holds from 1 to %d ranks, not %d", s.Name, s.Node.Processors, perNode)
	}
	nodes := ceilDiv(p.Ranks, perNode)
	if nodes > s.Nodes {
		return nil, fmt.Errorf("%d ranks need %d nodes, but %s has nodes = %d", p.Ranks, nodes, s.Name, s.Nodes)
	}
	var drawn []int
	if policy == Random {
		drawn = rand.New(rand.NewPCG(p.Seed, 0)).Perm(s.Nodes)
	}
	seats := make([]seat, p.Ranks)
	for rank := range seats {
		n, slot := rank/perNode, rank%perNode
		if policy == Cyclic {
			n, slot = rank%nodes, rank/nodes
		}
		seats[rank] = seat{node: n, slot: slot, jobNode: n}
		switch policy {
		case Spread:
			seats[rank].node = n * s.Nodes / nodes
		case Random:
			seats[rank].node = drawn[n]
		}
	}
	return seats, nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
