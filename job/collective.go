package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/shmem"
)

// call is one collective in each of some teams.
type call struct {
	nodes    []*node // that call it
	op       collective.Op
	sizes    map[int]collective.Sizes // by the size of the team
	src, dst *buffer
}

// caller is a step that calls a collective.
type caller struct{ *call }

func newCall(g *graph, n *node) (action, error) {
	asked := n.Collective
	op, err := collective.ParseOp(string(asked.Op), collective.Ops())
	if err = cmp.Or(err, checkBytes(asked.Bytes)); err == nil && asked.Algorithm != "" {
		err = collective.CheckAlgorithm(op, lower(asked.Algorithm))
	}
	switch gpu := g.machine.GPU; {
	case err != nil:
		return nil, err
	case asked.SMs != nil && (*asked.SMs < 0 || gpu != nil && *asked.SMs > gpu.SMs):
		return nil, fmt.Errorf("it cannot take %d SMs", *asked.SMs)
	case asked.Src != "" && asked.Src == asked.Dst && op != collective.Allreduce && op != collective.Broadcast:
		return nil, fmt.Errorf("its %s cannot have one buffer as both src and dst", op)
	case asked.Bytes == 0 && op != collective.Barrier:
		return nil, fmt.Errorf(`its %s needs a size, such as bytes = "8MiB"`, op)
	}
	id := cmp.Or(asked.ID, n.Name)
	if c := g.calls[id]; c != nil {
		first := c.nodes[0]
		if theirs := first.Collective; op != c.op || asked.Bytes != theirs.Bytes || asked.Algorithm != theirs.Algorithm || asked.Root != theirs.Root ||
			n.teams != first.teams {
			return nil, fmt.Errorf("it is one collective with step %.100q, but this is %s of %d bytes and that is %s of %d: "+
				"their teams, algorithms and roots must be the same too", first.Name, op, asked.Bytes, c.op, theirs.Bytes)
		}
		c.nodes = append(c.nodes, n)
		return &caller{c}, nil
	}
	c := &call{nodes: []*node{n}, op: op, sizes: map[int]collective.Sizes{}}
	srcBytes, dstBytes := 0, 0
	for _, team := range n.teams.members {
		if _, known := c.sizes[len(team)]; known {
			continue
		}
		sizes, err := collective.SizesFor(op, int(asked.Bytes), len(team), g.machine.Placement.Seed)
		if err != nil {
			return nil, err
		}
		c.sizes[len(team)], srcBytes, dstBytes = sizes, max(srcBytes, sizes.Src), max(dstBytes, sizes.Dst)
	}
	c.src, c.dst, g.calls[id] = g.memory.use(asked.Src, srcBytes), g.memory.use(asked.Dst, dstBytes), c
	return &caller{c}, nil
}

// checkCallers refuses a collective that some members of a team call and others do not.
func (g *graph) checkCallers(n *node) error {
	c, ok := n.action.(*caller)
	if !ok || n != c.nodes[0] {
		return nil
	}
	var callers Ranks
	for _, n := range c.nodes {
		callers = append(callers, n.ranks...)
	}
	callers, err := g.sorted(callers)
	if err != nil {
		return errors.New("a rank calls its collective twice, in steps with the same id")
	}
	for _, team := range n.teams.members {
		absent := slices.DeleteFunc(slices.Clone(team), func(rank int) bool {
			_, calls := slices.BinarySearch(callers, rank)
			return calls
		})
		if len(absent) > 0 && len(absent) < len(team) {
			return fmt.Errorf("not every member calls its %s: the team is ranks %s, and the call is missing on %s", c.op, team, absent)
		}
	}
	return nil
}

type meetingKey struct {
	*call
	team int
}

// meeting is a collective in progress in one team.
type meeting struct {
	handles []shmem.Team
	left    int
	// The last member to be launched and have its SMs, for whom the others wait.
	last   *activity
	lastAt clock.Time
}

func (c *caller) start(t *trial, a *activity) {
	n, asked := a.node, a.node.Collective
	seat := n.teams.seats[a.rank.number]
	key, members := meetingKey{c.call, seat.team}, n.teams.members[seat.team]
	m := t.meetings[key]
	if m == nil {
		m = &meeting{handles: t.world.NewTeam(members), left: len(members)}
		t.meetings[key] = m
	}
	t.onThread(a, func(pe *shmem.PE) {
		team, sizes := &m.handles[seat.place], c.sizes[len(members)]
		comm := collective.New(pe, team, t.machine.Library)
		call := collective.Call{
			Op: c.op, Algorithm: lower(asked.Algorithm), Root: asked.Root, ElementBytes: sizes.Element, Traffic: sizes.Traffic,
			Src: t.at(c.src.address, sizes.Src), Dst: t.at(c.dst.address, sizes.Dst), Work: team.Malloc(pe, "work", collective.WorkBytes),
		}
		var entered clock.Time
		plan, err := comm.Plan(pe, call)
		if err == nil {
			claim := t.claim(a, plan)
			call.Launched = func() {
				claim.await(pe)
				if entered = pe.Now(); entered > m.lastAt {
					m.last, m.lastAt = a, entered
				}
			}
			_, err = comm.Do(pe, call)
			t.clock.At(pe.Now(), claim)
		}
		if t.fail(a, err); m.lastAt > entered {
			a.holder, a.heldUntil = m.last, m.lastAt
		}
		if m.left--; m.left == 0 {
			delete(t.meetings, key)
		}
	})
}

// claim is a collective's hold on SMs. It asks for them as it is called, and needs them once it has been launched.
type claim struct {
	*activity
	trial   *trial
	granted bool
	waiter  clock.Handler
	sms     []int
}

func (t *trial) claim(a *activity, plan collective.Plan) *claim {
	count := 0
	if asked := a.node.Collective.SMs; asked != nil {
		count = *asked
	} else if t.machine.Library.Kernel && t.machine.GPU != nil {
		count = min(plan.Channels, t.machine.GPU.SMs)
	}
	t.outcomes[a.node.index].plan, t.outcomes[a.node.index].sms = plan, count
	c := &claim{activity: a, trial: t}
	switch d := a.rank.device; {
	case count == 0:
		c.granted = true
	case d != nil:
		record := t.standIns.record(a)
		t.fail(a, d.reserve(count, func(sms []int) {
			c.sms = sms
			record.add(mark{kind: endMark, after: t.clock.Now() - a.start})
			c.grant()
		}))
	default:
		c.granted = !t.standIns.follow(t, a, nil, c.grant)
	}
	return c
}

func (c *claim) grant() {
	if c.granted = true; c.waiter == nil {
		return
	}
	now := c.trial.clock.Now()
	if k := c.rank.lastKernels; k != nil && (k.state == running || k.end == now) {
		c.holder, c.heldUntil = k, now
	}
	c.waiter.Fire()
}

func (c *claim) await(pe *shmem.PE) {
	if c.granted {
		return
	}
	pe.Suspend(func(done clock.Handler) {
		if c.waiter = done; c.granted {
			done.Fire()
		}
	})
}

// Fire gives the SMs back.
func (c *claim) Fire() {
	if len(c.sms) > 0 {
		c.rank.device.release(c.sms)
	}
}
