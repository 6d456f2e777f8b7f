package job

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// place is a stream on one rank.
type place struct {
	rank   int
	stream string
}

// checkOrder refuses a cycle. The steps of one collective count as one, since none can end before all have begun.
func (g *graph) checkOrder() error {
	joined := func(n *node) *node {
		if c, ok := n.action.(*caller); ok {
			return c.nodes[0]
		}
		return n
	}
	type edge struct {
		from, to *node
		onStream bool
	}
	needs, last := make([][]edge, len(g.nodes)), map[place]*node{}
	for _, n := range g.nodes {
		list := &needs[joined(n).index]
		for _, before := range n.before {
			*list = append(*list, edge{n, before, false})
		}
		for i := 0; n.turn == InOrder && i < len(n.ranks); i++ {
			at := place{n.ranks[i], n.stream}
			if e := (edge{n, last[at], true}); e.to != nil && (len(*list) == 0 || (*list)[len(*list)-1] != e) {
				*list = append(*list, e)
			}
			last[at] = n
		}
	}

	// A search in depth, with its own stack because a chain may be millions long.
	entered, left := make([]bool, len(g.nodes)), make([]bool, len(g.nodes))
	for _, root := range g.nodes {
		for path := []edge{{to: root}}; len(path) > 0; {
			at := joined(path[len(path)-1].to).index
			if entered[at] = true; len(needs[at]) == 0 {
				left[at], path = true, path[:len(path)-1]
				continue
			}
			e := needs[at][0]
			needs[at], path = needs[at][1:], append(path, e)
			if next := joined(e.to); entered[next.index] && !left[next.index] {
				var hops []string
				for _, e := range path[1+slices.IndexFunc(path, func(e edge) bool { return joined(e.to) == next }):] {
					if hops = append(hops, fmt.Sprintf("%.100q is after %.100q", e.from.Name, e.to.Name)); e.onStream {
						hops[len(hops)-1] += " on stream " + e.from.stream
					}
				}
				return next.blame(errors.New("it is in a cycle: " + firstFew(hops, ", ")))
			}
		}
	}
	return nil
}

func firstFew(items []string, separator string) string {
	const most = 8
	if len(items) > most {
		items = append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, separator)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
