package fabric

import "github.com/warpline/warpline/clock"

// network is a topology. Its links are those between switches, and are known by their index.
type network interface {
	linkCount() int
	route(r *route, from, to *attachment, l load)
	linkName(i int) string
}

func newNetwork(s *Spec) network {
	groups := attach(s, s.Nodes-1, s.Node.NICs-1).group + 1
	if s.Network.Topology == Dragonfly {
		return &dragonfly{NetworkSpec: s.Network, groups: groups + s.Network.OtherGroups}
	}
	return &fatTree{NetworkSpec: s.Network, pods: groups}
}

// attachment is where a NIC joins the network.
type attachment struct {
	node, position int // of the NIC
	group, edge    int // of its switch
	port           int
}

func attach(s *Spec, node, position int) attachment {
	perSwitch := s.Network.NICsPerSwitch
	index := node*s.Node.NICs + position
	if s.Network.Rails {
		index = (node/perSwitch*s.Node.NICs+position)*perSwitch + node%perSwitch
	}
	edge := index / perSwitch
	return attachment{node, position, edge / s.Network.SwitchesPerGroup, edge % s.Network.SwitchesPerGroup, index % perSwitch}
}

// route is a path between two switches.
type route struct {
	links [5]int32
	hops  int
}

func (r *route) add(link int) {
	r.links[r.hops] = int32(link)
	r.hops++
}

// load is the queues that adaptive routing sees.
type load struct {
	links []link
	now   clock.Time
}

// wait is the longest queue on a route.
func (l load) wait(r *route) clock.Time {
	free := l.now
	for _, i := range r.links[:r.hops] {
		free = max(free, l.links[i].free)
	}
	return free - l.now
}

// dice gives the same choices in every run.
type dice struct{ state uint64 }

// roll returns a number below n.
func (d *dice) roll(n int) int {
	d.state = d.state*6364136223846793005 + 1442695040888963407 // Knuth's MMIX generator, whose high bits are good
	return int((d.state >> 32) * uint64(n) >> 32)
}
