package timeline

import (
	"cmp"
	"slices"

	"github.com/warpline/warpline/clock"
)

// spans holds some tracks. When they grow too full, spans that start in one grain of time on one track become one.
type spans struct {
	tracks map[track][]joined
	count  int
	grain  clock.Time
}

// joined stands for one span or more.
type joined struct {
	Span
	count int
}

const mixedName = "several"

func (s *spans) add(to track, span Span, most int) {
	if s.tracks == nil {
		s.tracks = map[track][]joined{}
	}
	s.tracks[to] = append(s.tracks[to], joined{span, 1})
	// No grain gets a track below one span.
	if most = max(most, 2*len(s.tracks)); s.count < most {
		s.count++
		return
	}
	for s.grain = max(s.grain, clock.Nanosecond); s.join() > most*3/4; {
		s.grain *= 2
	}
}

// join applies the grain, and returns how many spans are left.
func (s *spans) join() int {
	s.count = 0
	for key, all := range s.tracks {
		sortByStart(all)
		kept := all[:1]
		for _, next := range all[1:] {
			last := &kept[len(kept)-1]
			if last.Start/s.grain != next.Start/s.grain {
				kept = append(kept, next)
				continue
			}
			if last.End, last.Detail, last.count = max(last.End, next.End), "", last.count+next.count; last.Name != next.Name {
				last.Name = mixedName
			}
		}
		s.tracks[key], s.count = kept, s.count+len(kept)
	}
	return s.count
}

// settle gives the spans since the last joining the same grain as the rest.
func (s *spans) settle() {
	if s.grain > 0 {
		s.join()
	}
}

func sortByStart(all []joined) {
	slices.SortStableFunc(all, func(a, b joined) int { return cmp.Compare(a.Start, b.Start) })
}

// lanes deals stretches of time, in order of their starts, to rows in which none overlap. It holds each row's end.
type lanes []clock.Time

func (l *lanes) place(start, end clock.Time) int {
	i := slices.IndexFunc(*l, func(free clock.Time) bool { return free <= start })
	if i < 0 {
		i, *l = len(*l), append(*l, 0)
	}
	(*l)[i] = end
	return i
}
