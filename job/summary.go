package job

import (
	"iter"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
)

// outcome is what a trial learns of a step besides its times.
type outcome struct {
	plan    collective.Plan
	sms     int
	source  *activity // of the kernels
	kernels []Kernel
}

// last is the first of the activities that end last.
func (t *trial) last() *activity {
	last := &t.activities[0]
	for i := range t.activities {
		if a := &t.activities[i]; a.end > last.end {
			last = a
		}
	}
	return last
}

// summarise fills in a result from a trial that has ended.
func (t *trial) summarise(r *Result, spans bool) {
	r.Time, r.CriticalPath = t.last().end.Micros(), t.criticalPath()
	if r.Flows = t.flows; len(t.flows) > 0 {
		r.FlowsOneIn = t.oneIn
	}
	ends := make([]clock.Time, t.ranks)
	r.Steps = make([]StepResult, 0, len(t.nodes))
	for _, n := range t.nodes {
		r.Steps = append(r.Steps, t.stepResult(n))
		for _, a := range t.activitiesOf(n) {
			if ends[a.rank.number] = max(ends[a.rank.number], a.end); spans {
				r.Spans = append(r.Spans, Span{n.index, a.rank.number, a.start.Micros(), a.end.Micros()})
			}
		}
	}
	for _, s := range r.CriticalPath {
		r.Steps[s.Step].Critical += s.End - s.Start
	}
	for number, end := range ends {
		m := &t.members[number]
		result := RankResult{
			Rank: number, Node: t.fabric.Node(number), Time: end.Micros(), Compute: m.compute.Micros(), Overlapped: m.overlapped.Micros(),
			Exposed: m.exposed.Micros(), Idle: (end - m.compute - m.exposed).Micros(),
			Model: t.standIns.models[number], Sent: m.sent.result(), Received: m.received.result(),
		}
		if m.device != nil {
			result.RDMA, r.Simulated = new(m.device.TakeRDMACounters()), append(r.Simulated, number)
		}
		r.Ranks = append(r.Ranks, result)
	}
	r.StandIns = t.standIns.followed
}

func (t tally) result() Messages {
	return Messages{t.messages, t.bytes, t.latency / clock.Micros(max(1, t.messages))}
}

func (t *trial) stepResult(n *node) StepResult {
	o := &t.outcomes[n.index]
	s := StepResult{Name: n.Name, Kind: n.kind, Stream: n.stream, Ranks: len(n.ranks), Start: clock.Never.Micros(), Kernels: o.kernels}
	for _, a := range t.activitiesOf(n) {
		s.Start, s.End, s.Mean = min(s.Start, a.start.Micros()), max(s.End, a.end.Micros()), s.Mean+(a.end-a.start).Micros()
	}
	s.Mean /= clock.Micros(s.Ranks)
	switch a := n.action.(type) {
	case *caller:
		s.Collective = &CollectiveResult{a.op, o.plan, o.sms}
	case *product:
		s.GEMMKernel = a.plan.Config().String()
	}
	return s
}

// stretch is a part of an activity.
type stretch struct {
	*activity
	from, to clock.Time
}

// critical walks back from the end, from each activity to whichever last held it up.
func (t *trial) critical() iter.Seq[stretch] {
	return func(yield func(stretch) bool) {
		a, held := t.last(), map[*activity]bool{}
		for now := a.end; a != nil; {
			from, before := a.start, a.cause
			if a.holder != nil && a.heldUntil > a.start && a.heldUntil <= now && !held[a] {
				from, before, held[a] = a.heldUntil, a.holder, true
			}
			if from < now && !yield(stretch{a, from, now}) {
				return
			}
			a, now = before, from
		}
	}
}

func (t *trial) criticalPath() []Span {
	path := []Span{}
	for s := range t.critical() {
		path = append(path, Span{s.node.index, s.rank.number, s.from.Micros(), s.to.Micros()})
	}
	slices.Reverse(path)
	return path
}
