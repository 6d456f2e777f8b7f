package job

import (
	"fmt"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/kernel"
)

// In a large job every rank communicates, but only a few have their GPUs simulated. Each of the others follows one that
// runs the same kernels: it takes as long for them, puts what they put when they put it, and stops where they wait
// until its own signal has come.

// Limits on the GPUs that are simulated in full.
const (
	MaxSimulated     = 256
	defaultSimulated = 8 // all of a job up to this size
	defaultStandIns  = 4 // of a larger one
)

// cast returns, for each rank, the one that is simulated for it, or -1 for none.
func (g *graph) cast(simulated int) ([]int, error) {
	classes := g.classes()
	if simulated == 0 {
		if simulated = defaultSimulated; g.ranks > simulated {
			simulated = defaultStandIns
		}
	} else if !slices.ContainsFunc(classes, func(c class) bool { return c.hasKernels }) {
		classes[0].hasKernels = true // so that its RDMA ports can be watched
	}
	if simulated < g.ranks || !slices.ContainsFunc(classes, func(c class) bool { return c.hasKernels }) {
		classes = slices.DeleteFunc(classes, func(c class) bool { return !c.hasKernels })
	}
	candidates := 0
	for _, c := range classes {
		candidates += len(c.ranks)
	}
	if n := max(len(classes), min(simulated, candidates)); n > MaxSimulated {
		return nil, fmt.Errorf("%d GPUs would be simulated in full, but the limit is %d", n, MaxSimulated)
	}
	models := slices.Repeat([]int{-1}, g.ranks)
	for _, c := range classes {
		n := min(len(c.ranks), max(1, simulated*len(c.ranks)/candidates))
		for part := range n {
			ranks := c.ranks[part*len(c.ranks)/n : (part+1)*len(c.ranks)/n]
			for _, rank := range ranks {
				models[rank] = ranks[part%len(ranks)] // at different places in their nodes
			}
		}
	}
	return models, nil
}

// class is the ranks that run the same kernels.
type class struct {
	ranks      []int
	hasKernels bool
}

func (g *graph) classes() []class {
	type refinement struct{ before, node, program int }
	ids, known := make([]int, g.ranks), map[refinement]int{}
	for _, n := range g.nodes {
		work, ok := n.action.(onGPU)
		for slot := 0; ok && slot < len(n.ranks); slot++ {
			id := &ids[n.ranks[slot]]
			r := refinement{*id, n.index, slot % len(work.gpuWork().programs)}
			if known[r] == 0 {
				known[r] = len(known) + 1
			}
			*id = known[r]
		}
	}
	var classes []class
	index := map[int]int{}
	for rank, id := range ids {
		i, seen := index[id]
		if !seen {
			i, index[id], classes = len(classes), len(classes), append(classes, class{hasKernels: id != 0})
		}
		classes[i].ranks = append(classes[i].ranks, rank)
	}
	return classes
}

type markKind uint8

const (
	putMark markKind = iota
	waitMark
	endMark
)

// mark is something that an activity did, so long after its start. Time in which its GPU starved does not count.
type mark struct {
	kind  markKind
	after clock.Time
	put   kernel.Put
	wait  kernel.Wait
}

// recording is the marks of one simulated activity so far.
type recording struct {
	marks   []mark
	waiting []*follower // for the next
}

// add does nothing to a nil recording.
func (r *recording) add(m mark) {
	if r == nil {
		return
	}
	r.marks = append(r.marks, m)
	for _, f := range r.waiting {
		f.trial.clock.After(0, f)
	}
	r.waiting = r.waiting[:0]
}

type recordingKey struct{ node, rank int }

// standIns is the recordings of one trial.
type standIns struct {
	models     []int
	followed   bool
	recordings map[recordingKey]*recording
	order      []*recording
	// earlier is the same trial in an earlier pass. Without it a follower that is ahead of its model has to wait.
	earlier *standIns
	gaveUp  bool
}

func newStandIns(models []int, earlier *standIns) *standIns {
	s := &standIns{models: models, recordings: map[recordingKey]*recording{}, earlier: earlier}
	for rank, model := range models {
		s.followed = s.followed || model >= 0 && model != rank
	}
	return s
}

func (s *standIns) recording(key recordingKey) *recording {
	if s.recordings[key] == nil {
		s.recordings[key] = new(recording)
		s.order = append(s.order, s.recordings[key])
	}
	return s.recordings[key]
}

// record returns where a simulated activity's marks go, or nil if no rank needs them.
func (s *standIns) record(a *activity) *recording {
	if !s.followed {
		return nil
	}
	return s.recording(recordingKey{a.node.index, a.rank.number})
}

// follow has an activity repeat its model's and then call done. It reports whether there is one to repeat.
func (s *standIns) follow(t *trial, a *activity, out *outbox, done func()) bool {
	model := s.models[a.rank.number]
	if model < 0 || t.activityOf(a.node, model) == nil {
		return false
	}
	source := s
	if s.earlier != nil {
		source = s.earlier
	}
	t.clock.After(0, &follower{trial: t, activity: a, recording: source.recording(recordingKey{a.node.index, model}), zero: a.start, out: out, done: done})
	return true
}

// giveUp ends the followers whose models cannot go on until they have, and reports whether there were any.
func (s *standIns) giveUp() (found bool) {
	for _, r := range s.order {
		for _, f := range r.waiting {
			f.trial.clock.After(0, clock.Func(f.done))
			s.gaveUp, found = true, true
		}
		r.waiting = nil
	}
	return found
}

// The shares of a run's time that waits for stand-ins may take, on the critical path and in any one activity.
const (
	toleratedCriticalLag = 0.01
	toleratedLag         = 0.03
)

// lagged reports whether followers waited so long for their models that the trial needs a second pass.
func (t *trial) lagged() bool {
	var critical, longest clock.Time
	for s := range t.critical() {
		critical += s.lag
	}
	for i := range t.activities {
		longest = max(longest, t.activities[i].lag)
	}
	end := float64(t.last().end)
	return t.standIns.gaveUp || float64(critical) > toleratedCriticalLag*end || float64(longest) > toleratedLag*end
}

// follower is an activity that repeats a recording.
type follower struct {
	trial *trial
	*activity
	*recording
	played int
	zero   clock.Time // its start, put off by the time that it has waited for signals
	out    *outbox
	done   func()
}

// Fire repeats the marks that are due.
func (f *follower) Fire() {
	t := f.trial
	now := t.clock.Now()
	for ; f.played < len(f.marks); f.played++ {
		m := &f.marks[f.played]
		if f.zero+m.after > now {
			t.clock.At(f.zero+m.after, f)
			return
		}
		switch f.lag = max(f.lag, now-f.zero-m.after); m.kind {
		case endMark:
			f.done()
			return
		case putMark:
			f.out.put(m.put)
		case waitMark:
			if !f.await(m.wait, func() { f.resume(m) }) {
				f.rank.count(computing, -1, now)
				f.rank.count(communicating, 1, now)
				return
			}
		}
	}
	f.recording.waiting = append(f.recording.waiting, f)
}

func (f *follower) resume(m *mark) {
	now := f.trial.clock.Now()
	f.rank.count(computing, 1, now)
	f.rank.count(communicating, -1, now)
	f.zero = now - m.after
	f.Fire()
}
