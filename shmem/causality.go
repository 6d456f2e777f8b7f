package shmem

import "slices"

// stamp is a moment in one thread's life.
type stamp struct{ thread, tick int32 }

// view is a vector clock: the moments of every thread that are known to lie before some point.
// Its own thread's entry is kept apart, so that a snapshot shares the rest, which is never changed in place.
type view struct {
	own    stamp
	others []int32
}

func (v view) knows(s stamp) bool {
	if s.thread == v.own.thread && s.tick <= v.own.tick {
		return true
	}
	return int(s.thread) < len(v.others) && s.tick <= v.others[s.thread]
}

// learn adds all that another view knows.
func (v *view) learn(other view) {
	if other.own.tick == 0 {
		return
	}
	merged := make([]int32, max(len(v.others), len(other.others), int(other.own.thread)+1))
	copy(merged, v.others)
	for i, tick := range other.others {
		merged[i] = max(merged[i], tick)
	}
	merged[other.own.thread] = max(merged[other.own.thread], other.own.tick)
	v.others = merged
}

// completion is the end of an access. An operation in flight ends at no point of its thread's life, so this holds the
// moments at which threads found out that it had: by a quiet, or by seeing a signal that it came before.
type completion struct {
	witnesses []stamp
	impliedBy *completion
}

func (c *completion) knownTo(v view) bool {
	for ; c != nil; c = c.impliedBy {
		if slices.ContainsFunc(c.witnesses, v.knows) {
			return true
		}
	}
	return false
}

func (c *completion) witness(v view) {
	if c != nil && !slices.ContainsFunc(c.witnesses, v.knows) {
		c.witnesses = append(c.witnesses, v.own)
	}
}

// syncWord is what a thread learns by seeing a word: what those who updated it knew, and what they had ordered first.
type syncWord struct {
	view      view
	completed []*completion
	seen      map[int32]int // by thread, how much of completed
}

func (s *syncWord) publish(v view, completed ...*completion) {
	if s.view.own.tick == 0 {
		s.view = v
	} else {
		s.view.learn(v)
	}
	s.completed = append(s.completed, completed...)
}

// teach passes on the word as it was when it had a view and a count of completions.
func (s *syncWord) teach(v *view, known view, count int) {
	from := s.seen[v.own.thread]
	if count <= from {
		return
	}
	v.learn(known)
	for _, c := range s.completed[from:count] {
		c.witness(*v)
	}
	if s.seen == nil {
		s.seen = map[int32]int{}
	}
	s.seen[v.own.thread] = count
}
