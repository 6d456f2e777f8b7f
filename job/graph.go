package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/internal/suggest"
	"github.com/warpline/warpline/kernel"
)

// MaxActivities is the most that a job's steps may come to, counting each once for every rank that runs it.
const MaxActivities = 1 << 24

const defaultStream = "main"

// graph is a job that has been checked and fitted to a machine. Runs only read it.
type graph struct {
	machine *Machine
	ranks   int
	nodes   []*node
	memory  *Memory
	// activities counts each node once for every rank that runs it.
	activities   int
	streams      uint64 // on a device, that the kernels have taken
	hasGoKernels bool

	teams    map[teamsKey]*teams
	calls    map[string]*call
	plans    map[planKey]*gemm.Plan
	traces   map[string][]kernel.Command
	promised map[counterKey]uint64 // what the steps will add to each signal
}

// node is a step in the graph.
type node struct {
	*Step
	action
	index     int
	kind      Kind
	stream    string
	turn      Turn
	ranks     Ranks // in order
	teams     *teams
	first     int // its first activity
	before    []*node
	following []*node
}

// action is what one kind of step does.
type action interface {
	// start begins the step on one rank, and must see to it that [trial.finish] is called.
	start(t *trial, a *activity)
}

// slot is a rank's place among those that run the node.
func (n *node) slot(rank int) (int, bool) {
	if rank < len(n.ranks) && n.ranks[rank] == rank {
		return rank, true
	}
	return slices.BinarySearch(n.ranks, rank)
}

func newGraph(ctx context.Context, j *Job, m *Machine, threads int) (*graph, error) {
	if len(j.Steps) == 0 {
		return nil, errors.New("the job has no steps")
	}
	g := &graph{
		machine: m, ranks: m.Placement.Ranks, memory: newMemory(m.Placement.Ranks), teams: map[teamsKey]*teams{}, calls: map[string]*call{},
		plans: map[planKey]*gemm.Plan{}, traces: map[string][]kernel.Command{}, promised: map[counterKey]uint64{},
	}
	named := make(map[string]*node, len(j.Steps))
	for i := range j.Steps {
		s := &j.Steps[i]
		if s.Name == "" {
			s = new(*s) // the caller's is not changed
			s.Name = fmt.Sprint("#", i+1)
		}
		n := &node{Step: s, index: i, stream: cmp.Or(s.Stream, defaultStream), turn: cmp.Or(lower(s.Turn), InOrder), first: g.activities}
		if named[s.Name] != nil {
			return nil, n.blame(errors.New("another step has that name"))
		}
		if err := g.add(n); err != nil {
			return nil, n.blame(err)
		}
		named[s.Name] = n
	}
	// The checks that take no time come before the search for kernels.
	err := cmp.Or(g.each(func(n *node) error { return n.link(named) }), g.each(g.checkCallers), g.each(g.checkSenders))
	if err == nil {
		err = g.checkOrder()
	}
	if err == nil {
		err = g.each(func(n *node) error { return g.chooseKernel(ctx, n, threads) })
	}
	if err != nil {
		return nil, err
	}
	if !g.memory.layOut() {
		return nil, errors.New("the job's buffers are larger than the limit of 224 TiB")
	}
	return g, g.each(g.buildPrograms)
}

func lower[T ~string](name T) T { return T(strings.ToLower(strings.TrimSpace(string(name)))) }

func (g *graph) each(visit func(*node) error) error {
	for _, n := range g.nodes {
		if err := visit(n); err != nil {
			return n.blame(err)
		}
	}
	return nil
}

func (g *graph) add(n *node) (err error) {
	if !slices.Contains([]Turn{InOrder, WhenReady, Together}, n.turn) {
		return fmt.Errorf("its turn is %q, but must be %s, %s or %s", n.Turn, InOrder, WhenReady, Together)
	}
	if err := g.place(n); err != nil {
		return err
	}
	if g.activities += len(n.ranks); g.activities > MaxActivities {
		return fmt.Errorf("the steps of all ranks come to more than the limit of %d", MaxActivities)
	}
	g.nodes = append(g.nodes, n)
	var build func(*graph, *node) (action, error)
	for _, k := range [...]struct {
		set   bool
		kind  Kind
		build func(*graph, *node) (action, error)
	}{
		{n.Trace != "", KindTrace, newTrace}, {n.Kernels != nil, KindKernels, newKernels}, {n.GEMM != nil, KindGEMM, newProduct},
		{n.Collective != nil, KindCollective, newCall}, {n.Put != nil, KindPut, newPut}, {n.Get != nil, KindGet, newGet},
		{n.FetchAdd != nil, KindFetchAdd, newFetchAdd}, {n.Wait != nil, KindWait, newWait}, {n.Copy != nil, KindCopy, newCopy},
		{n.Compute != nil, KindCompute, newDelay},
	} {
		if k.set && build != nil {
			return fmt.Errorf("it is both a %s and a %s, but a step does one thing", n.kind, k.kind)
		} else if k.set {
			n.kind, build = k.kind, k.build
		}
	}
	if build == nil {
		return errors.New("it does nothing: give it a trace, gemm, collective, put, get, fetch_add, wait, copy or compute")
	}
	n.action, err = build(g, n)
	return err
}

func (n *node) link(named map[string]*node) error {
	for _, name := range n.After {
		before := named[name]
		if before == nil {
			return fmt.Errorf("it comes after %.100q, but no step has that name; the nearest is %q", name, suggest.Nearest(name, sortedKeys(named)))
		}
		n.before, before.following = append(n.before, before), append(before.following, n)
	}
	return nil
}
