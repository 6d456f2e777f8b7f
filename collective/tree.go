package collective

import (
	"math/bits"
	"slices"

	"github.com/warpline/warpline/shmem"
)

// The inputs of a member of a tree. Each has its own slots.
const (
	fromChain = iota // the next rank of its node
	fromLeft
	fromRight
	fromParent
	treeInputs
)

const none = -1

// binaryTree returns a node's neighbours in a tree over n nodes. Node 0 is above all, and every range below is headed
// by its number with the most trailing zeros, so the leaves are the odd numbers.
func binaryTree(node, n int) (parent, input int, children [2]int) {
	head := func(from, to int) int { // of [from, to), where from-1 is aligned to more than the range's length
		if from >= to {
			return none
		}
		return from - 1 + 1<<(bits.Len(uint(to-from))-1)
	}
	parent, from, to := none, 0, n
	at := 0
	for at != node {
		if parent = at; node < at {
			to, input = at, fromLeft
		} else {
			from, input = at+1, fromRight
		}
		at = head(from, to)
	}
	return parent, input, [2]int{head(from, at), head(at+1, to)}
}

// branch is a rank's place in one tree.
type branch struct {
	parent, input int // input: which of the parent's this rank is
	children      [fromParent]int
}

// branch chains the ranks of each node along a route, and joins the first of each chain in a binary tree. The second
// tree renumbers the nodes so that the leaves of the first do its work.
func (r *run) branch(route int, second bool) branch {
	nodes, node := r.layout.Nodes(), r.layout.NodeOf(r.rank)
	renumber := func(n, shift int) int {
		switch {
		case !second:
			return n
		case nodes%2 == 0:
			return nodes - 1 - n
		}
		return wrap(n+shift, nodes)
	}
	first := func(n int) int {
		if n == none {
			return none
		}
		return r.inNode(route, renumber(n, 1), 0)
	}
	i := 0
	for r.inNode(route, node, i) != r.rank {
		i++
	}
	b := branch{children: [...]int{none, none, none}}
	if i+1 < len(r.layout.Ranks(node)) {
		b.children[fromChain] = r.inNode(route, node, i+1)
	}
	if i > 0 {
		b.parent, b.input = r.inNode(route, node, i-1), fromChain
		return b
	}
	parent, input, children := binaryTree(renumber(node, -1), nodes)
	b.parent, b.input, b.children[fromLeft], b.children[fromRight] = first(parent), input, first(children[0]), first(children[1])
	return b
}

// treeAllreduce reduces up and broadcasts down a double binary tree, as a pipeline with a thread for each direction.
func treeAllreduce(r *run) {
	routes := r.routes()
	trees := routes
	if r.layout.Nodes() > 1 {
		trees = min(2*routes, r.channels/max(1, r.stripes))
	}
	src, dst := r.cut(r.Src, trees), r.cut(r.Dst, trees)
	chunks := r.chunks(src.largest(), trees, r.layout.Widest-1+bits.Len(uint(r.layout.Nodes()-1)))
	r.reserve(treeInputs*r.size, treeInputs*trees*chunks)
	threads := min(2, chunks)
	r.inLanes(trees*threads, trees, r.protocol.Slots, func(i int, l *lane) {
		n := i / threads
		t := tree{l, r.branch(n%routes, n >= routes), r.cut(src.part(n), chunks), r.cut(dst.part(n), chunks), slot{n * chunks, src.offset(n)}, trees * chunks}
		for chunk := range chunks {
			if i%threads == 0 {
				t.up(chunk)
			}
			if i%threads == threads-1 && t.parent != none {
				t.down(chunk, l.receive(t.slot(fromParent, chunk), t.src.part(chunk).Len()))
			}
		}
	})
}

// tree is a lane of a tree allreduce.
type tree struct {
	*lane
	branch
	src, dst      cut
	base          slot
	flagsPerInput int
}

func (t *tree) slot(input, chunk int) slot {
	return slot{input*t.flagsPerInput + t.base.flag + chunk, input*t.size + t.base.offset + t.src.offset(chunk)}
}

func (t *tree) up(chunk int) {
	own := t.src.part(chunk)
	terms := append(make([]shmem.Buffer, 0, treeInputs), own)
	for input, child := range t.children {
		if child != none {
			terms = append(terms, t.receive(t.slot(input, chunk), own.Len()))
		}
	}
	sum := terms[len(terms)-1]
	if len(terms) > 1 {
		t.reduce(sum, terms[:len(terms)-1]...)
	}
	if t.parent == none {
		t.down(chunk, sum)
	} else {
		t.send(sum, hop{t.parent, t.slot(t.input, chunk)})
	}
}

func (t *tree) down(chunk int, sum shmem.Buffer) {
	t.keep(t.dst.part(chunk), sum)
	hops := make([]hop, 0, treeInputs)
	for _, child := range slices.Backward(t.children[:]) {
		if child != none {
			hops = append(hops, hop{child, t.slot(fromParent, chunk)})
		}
	}
	if len(hops) > 0 {
		t.send(sum, hops...)
	}
}
