package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

// trial is one run of a graph. It starts each step on each rank when that is ready.
type trial struct {
	*graph
	ctx   context.Context
	clock clock.Clock
	world *shmem.World
	space shmem.Buffer // all of a rank's memory, by address
	gpus
	traffic

	fabric     *fabric.Fabric
	members    []rank
	activities []activity
	unfinished []int // by node
	left       int
	queues     map[place]*queue
	meetings   map[meetingKey]*meeting
	outcomes   []outcome // by node
	standIns   *standIns
	progress   func(done float64)
	err        error
}

// rank is one rank's state in a trial.
type rank struct {
	number int
	ledger
	device   *device // nil unless it is simulated in full
	counters map[uint64]*counter
	hostFree [2]clock.Time // of the link from the host, and to it
	// The latest kernels to start, which are what a collective that waits for SMs is taken to wait for.
	lastKernels    *activity
	sent, received tally
}

// activity is a step on one rank.
type activity struct {
	node       *node
	rank       *rank
	waiting    int32 // for so many others
	state      state
	start, end clock.Time
	next       *activity // on its stream

	// For the critical path: the one whose end let it start, and one that held it up afterwards, until when.
	cause, holder *activity
	heldUntil     clock.Time
	lag           clock.Time // that it waited for its stand-in
}

type state uint8

const (
	notStarted state = iota
	running
	ended
)

// queue is the activities that take turns on a stream as they become ready.
type queue struct {
	busy  bool
	ready []*activity
}

func newTrial(ctx context.Context, g *graph, devices []*device, standIns *standIns, options *Options) (*trial, error) {
	t := &trial{
		graph: g, ctx: ctx, members: make([]rank, g.ranks), activities: make([]activity, g.activities), left: g.activities,
		unfinished: make([]int, len(g.nodes)), outcomes: make([]outcome, len(g.nodes)), queues: map[place]*queue{},
		meetings: map[meetingKey]*meeting{}, standIns: standIns, traffic: newTraffic(g, options.MaxFlows),
	}
	m := g.machine
	var err error
	if t.fabric, err = fabric.New(&t.clock, m.System, m.Placement); err != nil {
		return nil, err
	}
	if t.world, err = shmem.NewWorld(t.fabric, shmem.Config{
		Node: m.NodeProvider, Network: m.Provider, Software: m.Library.Software, TimingOnly: true, Observe: t.observe, Updated: t.signalled,
	}); err != nil {
		return nil, err
	}
	t.space = t.world.Map("the job's memory", 0, memoryEnd)
	for number := range t.members {
		t.members[number].number = number
	}
	t.attach(devices, options)

	last := map[place]*activity{}
	for _, n := range g.nodes {
		t.unfinished[n.index] = len(n.ranks)
		for slot, number := range n.ranks {
			a := &t.activities[n.first+slot]
			*a = activity{node: n, rank: &t.members[number], waiting: int32(len(n.before))}
			if at := (place{number, n.stream}); n.turn == InOrder {
				if before := last[at]; before != nil {
					before.next, a.waiting = a, a.waiting+1
				}
				last[at] = a
			}
		}
	}
	return t, nil
}

// activityOf returns nil if the rank does not run the node.
func (t *trial) activityOf(n *node, rank int) *activity {
	if slot, runs := n.slot(rank); runs {
		return &t.activities[n.first+slot]
	}
	return nil
}

func (t *trial) activitiesOf(n *node) []activity { return t.activities[n.first:][:len(n.ranks)] }

func (t *trial) run() error {
	for i := range t.activities {
		if a := &t.activities[i]; a.waiting == 0 {
			t.clock.At(0, clock.Func(func() { t.ready(a) }))
		}
	}
	t.simulate()
	for !t.failed() && t.left > 0 && t.standIns.giveUp() {
		t.simulate()
	}
	if !t.failed() && t.left > 0 {
		t.err = t.deadlock()
	}
	_, err := t.world.Finish()
	return cmp.Or(t.err, err)
}

func (t *trial) failed() bool { return t.err != nil || t.world.Failed() }

func (t *trial) fail(a *activity, err error) {
	if err != nil && t.err == nil {
		t.err = a.node.blame(err)
	}
}

func (t *trial) ready(a *activity) {
	if a.node.turn == WhenReady {
		at := place{a.rank.number, a.node.stream}
		q := t.queues[at]
		if q == nil {
			q = new(queue)
			t.queues[at] = q
		}
		if q.busy {
			q.ready = append(q.ready, a)
			return
		}
		q.busy = true
	}
	t.begin(a)
}

func (t *trial) begin(a *activity) {
	a.state, a.start = running, t.clock.Now()
	a.node.start(t, a)
}

// finish ends an activity now. It is called only from the clock's own events, so chains of steps do not nest.
func (t *trial) finish(a *activity) {
	n := a.node
	a.state, a.end = ended, t.clock.Now()
	t.left--
	t.unfinished[n.index]--
	if n.turn == WhenReady {
		q := t.queues[place{a.rank.number, n.stream}]
		if q.busy = len(q.ready) > 0; q.busy {
			next := q.ready[0]
			q.ready, next.cause = q.ready[1:], a
			t.begin(next)
		}
	}
	release := func(next *activity) {
		if next.waiting--; next.waiting == 0 {
			next.cause = a
			t.ready(next)
		}
	}
	if a.next != nil {
		release(a.next)
	}
	for _, after := range n.following {
		if next := t.activityOf(after, a.rank.number); next != nil {
			release(next)
		}
		for slot := 0; t.unfinished[n.index] == 0 && slot < len(after.ranks); slot++ {
			if _, runsBoth := n.slot(after.ranks[slot]); !runsBoth {
				release(&t.activities[after.first+slot])
			}
		}
	}
}

// finishAt ends an activity later, and with it one use of its rank.
func (t *trial) finishAt(at clock.Time, a *activity, u use) {
	t.clock.At(at, clock.Func(func() {
		a.rank.count(u, -1, at)
		t.finish(a)
	}))
}

// deadlock explains why nothing can happen although steps are left.
func (t *trial) deadlock() error {
	if err := t.stuckKernel(); err != nil {
		return err
	}
	var stuck []string
	var first *node
	for _, n := range t.nodes {
		var ranks Ranks
		for _, a := range t.activitiesOf(n) {
			if a.state == running {
				ranks = append(ranks, a.rank.number)
			}
		}
		if len(ranks) > 0 {
			what := "a signal"
			if n.kind == KindCollective {
				what = "its other members or for SMs"
			}
			first, stuck = cmp.Or(first, n), append(stuck, fmt.Sprintf("%.100q waits for %s on rank %s", n.Name, what, ranks))
		}
	}
	return cmp.Or(first, t.nodes[slices.IndexFunc(t.unfinished, func(left int) bool { return left > 0 })]).
		blame(errors.New("deadlock: " + firstFew(stuck, "; ")))
}
