package shmem

import (
	"slices"
	"sort"
)

// mode is how an access uses memory.
type mode uint8

const (
	reads mode = iota
	writes
	readsAtomically
	writesAtomically
	modes
)

func (m mode) conflictsWith(other mode) bool {
	return (m&writes != 0 || other&writes != 0) && (m < readsAtomically || other < readsAtomically)
}

// access is one use of a range of one PE's memory.
type access struct {
	completion
	pe, owner int
	op        string
	buffer    Buffer
	mode      mode
	site      *site
	stream    *stream // if a fence can order it
	fences    int     // that came before it in its context
}

// before reports whether a was complete before a later access, made with a view, could start.
func (a *access) before(later *access, v view) bool {
	return a.stream != nil && a.stream == later.stream && a.fences < later.fences || a.knownTo(v)
}

// shadow holds the accesses to one share that a new one could race with, as sorted ranges that do not overlap.
type shadow []span

type span struct {
	start, end int
	accesses   [modes][]*access
}

// split makes an offset the border of spans, and returns the index of the first span at or after it.
func (s *shadow) split(offset int) int {
	i := sort.Search(len(*s), func(i int) bool { return (*s)[i].end > offset })
	if i == len(*s) || (*s)[i].start >= offset {
		return i
	}
	right := (*s)[i]
	(*s)[i].end, right.start = offset, offset
	for m := range right.accesses {
		right.accesses[m] = slices.Clone(right.accesses[m])
	}
	*s = slices.Insert(*s, i+1, right)
	return i + 1
}

// record adds an access, and calls race with each earlier one that it conflicts with and does not follow.
func (s *shadow) record(a *access, v view, race func(earlier *access)) {
	if len(*s) == 0 {
		*s = shadow{{end: a.buffer.region.size}}
	}
	start, end := a.buffer.offset, a.buffer.offset+a.buffer.size
	first := s.split(start)
	last := s.split(end)
	for i := first; i < last; i++ {
		kept := &(*s)[i].accesses
		for m := range modes {
			if !a.mode.conflictsWith(m) {
				continue
			}
			for _, earlier := range kept[m] {
				if !earlier.before(a, v) {
					race(earlier)
				}
			}
		}
		peers := kept[a.mode]
		if len(peers) == cap(peers) { // whatever would race with these also races with the new one
			peers = slices.DeleteFunc(peers, func(earlier *access) bool { return earlier.before(a, v) })
		}
		kept[a.mode] = append(peers, a)
	}
	if a.mode == writes {
		*s = slices.Replace(*s, first, last, span{start, end, [modes][]*access{writes: {a}}})
	}
}
