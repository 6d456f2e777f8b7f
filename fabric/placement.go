package fabric

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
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
	// Nodes, if given, are the ones that Block and Cyclic use, in order, as a scheduler might allot them.
	Nodes []int `json:"nodes,omitempty"`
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
	chosen, err := p.chooseNodes(s, policy, nodes)
	if err != nil {
		return nil, err
	}
	seats := make([]seat, p.Ranks)
	for rank := range seats {
		n, slot := rank/perNode, rank%perNode
		if policy == Cyclic {
			n, slot = rank%nodes, rank/nodes
		}
		seats[rank] = seat{node: chosen[n], slot: slot, jobNode: n}
	}
	return seats, nil
}

func (p Placement) chooseNodes(s *Spec, policy Policy, nodes int) ([]int, error) {
	if len(p.Nodes) > 0 {
		return p.Nodes, p.checkNodes(s, policy, nodes)
	}
	if policy == Random {
		return rand.New(rand.NewPCG(p.Seed, 0)).Perm(s.Nodes), nil
	}
	chosen := make([]int, nodes)
	for n := range chosen {
		if chosen[n] = n; policy == Spread {
			chosen[n] = n * s.Nodes / nodes
		}
	}
	return chosen, nil
}

func (p Placement) checkNodes(s *Spec, policy Policy, needed int) error {
	if policy != Block && policy != Cyclic {
		return fmt.Errorf("the placement %s chooses its own nodes, so it takes no list of them", policy)
	}
	if len(p.Nodes) < needed {
		return fmt.Errorf("%d ranks need %d nodes, but the list has %d", p.Ranks, needed, len(p.Nodes))
	}
	sorted := slices.Sorted(slices.Values(p.Nodes))
	for i, node := range sorted {
		if node < 0 || node >= s.Nodes {
			return fmt.Errorf("%s has no node %d: they are numbered from 0 to %d", s.Name, node, s.Nodes-1)
		}
		if i > 0 && node == sorted[i-1] {
			return fmt.Errorf("node %d is listed twice", node)
		}
	}
	return nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
