package shmem

import "slices"

// Layout lists a team's ranks node by node, for algorithms that follow the machine's shape.
// Its nodes are numbered from 0, in the order of their first ranks.
type Layout struct {
	Order    []int // the ranks
	Starts   []int // where each node begins in Order, and at last its length
	Node     []int // by place in Order
	Position []int // by rank: the place in Order
	Widest   int   // the most ranks on one node
	// Regular teams have that many on every node, and no other PE is on those nodes.
	Regular bool
}

func newLayout(w *World, members []int) Layout {
	var nodes [][]int
	index := map[int]int{}
	for rank, pe := range members {
		n, seen := index[w.processes[pe].node]
		if !seen {
			n, nodes = len(nodes), append(nodes, nil)
			index[w.processes[pe].node] = n
		}
		nodes[n] = append(nodes[n], rank)
	}
	l := Layout{Starts: []int{0}, Position: make([]int, len(members))}
	for n, ranks := range nodes {
		for _, rank := range ranks {
			l.Position[rank] = len(l.Order)
			l.Order, l.Node = append(l.Order, rank), append(l.Node, n)
		}
		l.Starts, l.Widest = append(l.Starts, len(l.Order)), max(l.Widest, len(ranks))
	}
	l.Regular = l.Widest*len(nodes) == len(members) && slices.IsSorted(members) &&
		!slices.ContainsFunc(members, func(pe int) bool { return w.fabric.NodeRanks(pe) != l.Widest })
	return l
}

// Nodes counts the nodes.
func (l *Layout) Nodes() int { return len(l.Starts) - 1 }

// Ranks lists the ranks on a node.
func (l *Layout) Ranks(node int) []int { return l.Order[l.Starts[node]:l.Starts[node+1]] }

// NodeOf is the node of a rank.
func (l *Layout) NodeOf(rank int) int { return l.Node[l.Position[rank]] }
