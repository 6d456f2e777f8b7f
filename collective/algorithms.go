package collective

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warpline/warpline/internal/suggest"
)

// Op is a collective operation.
type Op string

// The collective operations.
const (
	Alltoall      Op = "alltoall"
	Alltoallv     Op = "alltoallv"
	Allreduce     Op = "allreduce"
	Allgather     Op = "allgather"
	ReduceScatter Op = "reduce_scatter"
	Broadcast     Op = "broadcast"
	Barrier       Op = "barrier"
)

// Ops lists the collective operations.
func Ops() []Op {
	return []Op{Alltoall, Alltoallv, Allreduce, Allgather, ReduceScatter, Broadcast, Barrier}
}

// ParseOp finds one of some operations by its name as any library spells it: all_reduce, AllReduce, reduce-scatter.
func ParseOp(name string, known []Op) (Op, error) {
	bare, names := strings.NewReplacer("_", "", "-", "", " ", "").Replace, []string{}
	for _, op := range known {
		if names = append(names, string(op)); strings.EqualFold(bare(string(op)), bare(name)) {
			return op, nil
		}
	}
	return "", fmt.Errorf("there is no operation %q; the nearest is %s", name, suggest.Nearest(name, names))
}

type algorithm struct {
	name string
	run  func(*run)
	// Optional:
	shape func(*run) shape // for a library's estimate
	ready func(*run) error // that this member's buffers suit it

	ring      bool // a channel's share is cut into a chunk for each rank
	paired    bool // each peer has channels of its own
	quadratic bool // its messages grow with the square of the team
	inSwitch  bool
	racy      bool
}

var alltoalls = []algorithm{
	{name: "onesided", run: countedAlltoall, ready: counterReady, quadratic: true},
	{name: "onesided-put", run: windowedPutAlltoall, ready: dstExposed, quadratic: true},
	{name: "onesided-get", run: windowedGetAlltoall, ready: srcExposed, quadratic: true},
	{name: "pairwise", run: pairwiseAlltoall, paired: true, quadratic: true},
	{name: "bruck", run: bruckAlltoall, quadratic: true},
	{name: "onesided-unfenced", run: unfencedAlltoall, ready: unfencedReady, quadratic: true, racy: true},
}

// algorithms has first, for each operation, the one for a library that makes no choice.
var algorithms = map[Op][]algorithm{
	Alltoall:  alltoalls,
	Alltoallv: alltoalls,
	Allreduce: {
		{name: "ring", run: ringAllreduce, shape: ringShape(2), ring: true, quadratic: true},
		{name: "tree", run: treeAllreduce, shape: treeShape},
		{name: "halving-doubling", run: halvingDoublingAllreduce},
		{name: "doubling", run: doublingAllreduce},
		{name: "switch", run: switchAllreduce, shape: switchShape, inSwitch: true},
	},
	Allgather: {
		{name: "ring", run: ringAllgather, shape: ringShape(1), ring: true, quadratic: true},
		{name: "bruck", run: bruckAllgather},
	},
	ReduceScatter: {{name: "ring", run: ringReduceScatter, shape: ringShape(1), ring: true, quadratic: true}},
	Broadcast: {
		{name: "tree", run: binomialBroadcast},
		{name: "ring", run: chainBroadcast, shape: ringShape(1)},
	},
	Barrier: {{name: "dissemination", run: func(r *run) { r.pe.Barrier(r.team) }}},
}

// Algorithms names an operation's algorithms.
func Algorithms(op Op) []string {
	var names []string
	for _, a := range algorithms[op] {
		names = append(names, a.name)
	}
	return names
}

func findAlgorithm(op Op, name string) (*algorithm, error) {
	known, ok := algorithms[op]
	if !ok {
		return nil, fmt.Errorf("%q is not a collective: choose from %q", op, Ops())
	}
	i := slices.IndexFunc(known, func(a algorithm) bool { return a.name == name })
	if i < 0 {
		return nil, fmt.Errorf("%s has no algorithm %q: choose from %s", op, name, strings.Join(Algorithms(op), ", "))
	}
	return &known[i], nil
}
