package fabric

import (
	"fmt"

	"github.com/warpline/warpline/clock"
)

// dragonfly joins every pair of switches in a group, and every pair of groups.
type dragonfly struct {
	NetworkSpec
	groups int
	dice   dice
}

func (d *dragonfly) localCount() int {
	return d.groups * d.SwitchesPerGroup * d.SwitchesPerGroup * d.LocalLinks
}

func (d *dragonfly) linkCount() int {
	if d.groups > maxLinks/d.groups { // the products below could overflow
		return maxLinks + 1
	}
	return d.localCount() + d.groups*d.groups*d.GlobalLinks
}

// choice picks among the parallel links of each hop.
type choice struct{ local, global int }

// route is UGAL: of two shortest paths and two detours, the one with the least queue, a detour's counting double
// since it loads twice the links.
func (d *dragonfly) route(r *route, from, to *attachment, l load) {
	if from.group == to.group && from.edge == to.edge {
		return
	}
	if d.Routing == Minimal {
		spread := to.edge*d.NICsPerSwitch + to.port
		d.shortest(r, from, to, choice{spread % d.LocalLinks, spread % d.GlobalLinks})
		return
	}
	d.shortest(r, from, to, d.choose())
	best := l.wait(r)
	for try := 1; try < 4 && best > 0; try++ {
		var other route
		var cost clock.Time
		if try == 1 {
			d.shortest(&other, from, to, d.choose())
			cost = l.wait(&other)
		} else if d.detour(&other, from, to) {
			cost = 2*l.wait(&other) + clock.Time(2*other.hops)*d.SwitchLatency.Time()
		} else {
			continue
		}
		if cost < best {
			*r, best = other, cost
		}
	}
}

func (d *dragonfly) choose() choice {
	return choice{d.dice.roll(d.LocalLinks), d.dice.roll(d.GlobalLinks)}
}

func (d *dragonfly) shortest(r *route, from, to *attachment, c choice) {
	at := from.edge
	if from.group != to.group {
		at = d.leave(r, from.group, at, to.group, c)
	}
	d.hop(r, to.group, at, to.edge, c)
}

// detour goes by way of a third group, or inside a group a third switch. It reports whether it drew one.
func (d *dragonfly) detour(r *route, from, to *attachment) bool {
	c := d.choose()
	if from.group == to.group {
		via := d.dice.roll(d.SwitchesPerGroup)
		d.hop(r, from.group, from.edge, via, c)
		d.hop(r, from.group, via, to.edge, c)
		return r.hops == 2
	}
	via := d.dice.roll(d.groups)
	if via == from.group || via == to.group {
		return false
	}
	at := d.leave(r, from.group, from.edge, via, c)
	d.hop(r, to.group, d.leave(r, via, at, to.group, d.choose()), to.edge, c)
	return true
}

func (d *dragonfly) hop(r *route, group, from, to int, c choice) {
	if from != to {
		r.add(((group*d.SwitchesPerGroup+from)*d.SwitchesPerGroup+to)*d.LocalLinks + c.local)
	}
}

// leave goes from a switch to another group, and returns the switch that it comes in by.
func (d *dragonfly) leave(r *route, group, at, toGroup int, c choice) int {
	d.hop(r, group, at, d.gateway(toGroup, c), c)
	r.add(d.localCount() + (group*d.groups+toGroup)*d.GlobalLinks + c.global)
	return d.gateway(group, c)
}

// gateway is the switch, in any group, that holds a link to the given one. The links are dealt to switches in turn.
func (d *dragonfly) gateway(group int, c choice) int {
	return int(uint32(group*d.GlobalLinks+c.global) % uint32(d.SwitchesPerGroup))
}

func (d *dragonfly) linkName(i int) string {
	if i >= d.localCount() {
		i -= d.localCount()
		pair := i / d.GlobalLinks
		return fmt.Sprintf("group %d to group %d, link %d", pair/d.groups, pair%d.groups, i%d.GlobalLinks)
	}
	pair, n := i/d.LocalLinks, d.SwitchesPerGroup
	return fmt.Sprintf("group %d switch %d to switch %d, link %d", pair/n/n, pair/n%n, pair%n, i%d.LocalLinks)
}
