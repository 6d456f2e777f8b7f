package collective

import "github.com/warpline/warpline/fabric"

// Lanes take different routes through a node, so that together they load every NIC, or every direct link, alike.

// meshOrders are all the rings through four processors. No fewer use each of their twelve links equally.
var meshOrders = [][4]int{{0, 1, 2, 3}, {0, 3, 2, 1}, {0, 1, 3, 2}, {0, 2, 3, 1}, {0, 2, 1, 3}, {0, 3, 1, 2}}

// routes counts the routes that this call simulates. On a regular team the routes through the NICs are turns of each
// other round the node, so the first stands for all and its puts are striped.
func (r *run) routes() int {
	routes := 1
	switch mesh := r.machine.Node.Wiring == fabric.Direct; {
	case r.layout.Nodes() > 1 && r.layout.Regular:
		r.stripes = min(r.nics(), r.channels)
	case r.layout.Nodes() > 1:
		routes = r.nics()
	case mesh && r.ranks == len(meshOrders[0]):
		routes = len(meshOrders)
	case mesh:
		routes = max(1, len(coprimes(r.ranks)))
	}
	return min(routes, r.channels)
}

func coprimes(n int) []int {
	var found []int
	for stride := 1; stride < n; stride++ {
		a, b := n, stride
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			found = append(found, stride)
		}
	}
	return found
}

// inNode is the rank that a route visits i-th on a node. It starts at a rank of its own NIC.
func (r *run) inNode(route, node, i int) int {
	ranks := r.layout.Ranks(node)
	n := len(ranks)
	switch {
	case r.layout.Nodes() > 1:
		return ranks[(route*n/r.nics()+i)%n]
	case route == 0:
		return ranks[i]
	case n == len(meshOrders[0]):
		return ranks[meshOrders[route][i]]
	}
	return ranks[i*coprimes(n)[route]%n]
}

// onRing is the rank at a position of a route's ring. Every other node is crossed backwards, so that the ring enters
// it by the NIC of the same rail that it left the last one by.
func (r *run) onRing(route, position int) int {
	node := r.layout.Node[position]
	i := position - r.layout.Starts[node]
	if node%2 == 1 {
		i = r.layout.Starts[node+1] - 1 - position
	}
	return r.inNode(route, node, i)
}

func (r *run) ringPosition(route, rank int) int {
	position := r.layout.Starts[r.layout.NodeOf(rank)]
	for r.onRing(route, position) != rank {
		position++
	}
	return position
}
