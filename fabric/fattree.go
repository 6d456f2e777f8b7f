package fabric

import "fmt"

// fatTree has leaves with a link to each spine of their pod, and spines with links to the core above the pods.
// Link 2i goes up and link 2i+1 comes down the same cable.
type fatTree struct {
	NetworkSpec
	pods int
	dice dice
}

func (t *fatTree) leafCables() int { return t.pods * t.SwitchesPerGroup * t.LocalLinks }

func (t *fatTree) linkCount() int { return 2 * (t.leafCables() + t.pods*t.LocalLinks*t.GlobalLinks) }

// adaptiveTries is how many other paths a segment looks at when its fixed one has a queue.
const adaptiveTries = 4

func (t *fatTree) route(r *route, from, to *attachment, l load) {
	if from.group == to.group && from.edge == to.edge {
		return
	}
	// The fixed path follows from the target alone, so that a shifted permutation meets no conflict.
	target := to.edge*t.NICsPerSwitch + to.port
	t.through(r, from, to, target%t.LocalLinks, target/t.LocalLinks%t.GlobalLinks)
	if t.Routing == Minimal {
		return
	}
	best := l.wait(r)
	for try := 0; try < adaptiveTries && best > 0; try++ {
		var other route
		t.through(&other, from, to, t.dice.roll(t.LocalLinks), t.dice.roll(t.GlobalLinks))
		if wait := l.wait(&other); wait < best {
			*r, best = other, wait
		}
	}
}

func (t *fatTree) through(r *route, from, to *attachment, spine, core int) {
	leafCable := func(a *attachment) int { return (a.group*t.SwitchesPerGroup+a.edge)*t.LocalLinks + spine }
	coreCable := func(a *attachment) int { return t.leafCables() + (a.group*t.LocalLinks+spine)*t.GlobalLinks + core }
	r.add(2 * leafCable(from))
	if from.group != to.group {
		r.add(2 * coreCable(from))
		r.add(2*coreCable(to) + 1)
	}
	r.add(2*leafCable(to) + 1)
}

func (t *fatTree) linkName(i int) string {
	cable, direction := i/2, [2]string{"to", "from"}[i%2]
	if cable < t.leafCables() {
		leaf := cable / t.LocalLinks
		return fmt.Sprintf("pod %d leaf %d %s spine %d", leaf/t.SwitchesPerGroup, leaf%t.SwitchesPerGroup, direction, cable%t.LocalLinks)
	}
	cable -= t.leafCables()
	spine := cable / t.GlobalLinks
	return fmt.Sprintf("pod %d spine %d %s core %d", spine/t.LocalLinks, spine%t.LocalLinks, direction, cable%t.GlobalLinks)
}
