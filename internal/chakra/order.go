package chakra

import "fmt"

// inOrder returns a file's nodes so that each follows those that it depends on, and otherwise as they are listed.
// A cycle is left for the job to refuse.
func inOrder(path string, nodes []node) ([]*node, error) {
	index := make(map[uint64]int, len(nodes))
	for i, n := range nodes {
		if _, twice := index[n.id]; twice {
			return nil, fmt.Errorf("%s: two nodes have the id %d", path, n.id)
		}
		index[n.id] = i
	}
	type visit struct{ node, next int }
	var stack []visit
	ordered, seen := make([]*node, 0, len(nodes)), make([]bool, len(nodes))
	for root := range nodes {
		if !seen[root] {
			seen[root], stack = true, append(stack, visit{root, 0})
		}
		for len(stack) > 0 {
			top := &stack[len(stack)-1]
			n := &nodes[top.node]
			if top.next == len(n.after) {
				ordered, stack = append(ordered, n), stack[:len(stack)-1]
				continue
			}
			before, known := index[n.after[top.next]]
			if !known {
				return nil, n.blame(path, fmt.Errorf("it depends on node %d, which the file does not have", n.after[top.next]))
			}
			if top.next++; !seen[before] {
				seen[before], stack = true, append(stack, visit{before, 0})
			}
		}
	}
	return ordered, nil
}

func (n *node) blame(path string, err error) error {
	return fmt.Errorf("%s: step %.100q (node %d): %w", path, n.name, n.id, err)
}
