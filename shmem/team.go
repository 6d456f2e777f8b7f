package shmem

import (
	"math/bits"
	"slices"
)

// Team is one PE's handle on an ordered set of PEs. Its members are numbered by rank, from 0.
// One thread at a time may use it; give others a copy made with [Team.Clone].
type Team struct {
	group *group
	rank  int
	// How many of each this member has made, which pairs its calls with the others'.
	regions, splits int
	barriers        int64
}

// group is what the members of a team share.
type group struct {
	members  []int
	ranks    map[int]int // by PE; nil if the members are consecutive
	layout   Layout
	regions  []*region
	children map[childKey]*group
	arrivals *region // a counter for each round of a barrier
}

// childKey tells apart the teams that one call makes by their first member.
type childKey struct{ split, first int }

const barrierBytes = 8 * 32

func newGroup(w *World, members []int) *group {
	g := &group{members: members, layout: newLayout(w, members), children: map[childKey]*group{}}
	if members[len(members)-1]-members[0] != len(members)-1 || !slices.IsSorted(members) {
		g.ranks = make(map[int]int, len(members))
		for rank, pe := range members {
			g.ranks[pe] = rank
		}
	}
	g.arrivals = w.newRegion("barrier", barrierBytes, g)
	return g
}

func (g *group) rankOf(pe int) int {
	if g.ranks == nil {
		if rank := pe - g.members[0]; rank < len(g.members) {
			return max(rank, -1)
		}
	} else if rank, ok := g.ranks[pe]; ok {
		return rank
	}
	return -1
}

// Size is the number of members.
func (t *Team) Size() int { return len(t.group.members) }

// Rank is this PE's rank.
func (t *Team) Rank() int { return t.rank }

// PE is the number of the member with a rank.
func (t *Team) PE(rank int) int { return t.group.members[rank] }

// RankOf is a PE's rank, or -1 if it is no member.
func (t *Team) RankOf(pe int) int { return t.group.rankOf(pe) }

// Layout is how the members are spread over nodes. It must not be changed.
func (t *Team) Layout() *Layout { return &t.group.layout }

// Subset makes a team of the listed ranks, in that order, and returns nil on a PE that is not among them.
// Every member of t calls it; those that pass lists with nothing in common get teams of their own.
// Setting up takes no simulated time and waits for no one.
func (t *Team) Subset(pe *PE, ranks []int) *Team {
	t.splits++
	for _, rank := range ranks {
		if rank < 0 || rank >= t.Size() {
			pe.misuse("a team of %d has no rank %d", t.Size(), rank)
		}
	}
	rank := slices.Index(ranks, t.rank)
	if rank < 0 {
		return nil
	}
	key := childKey{t.splits, ranks[0]}
	child := t.group.children[key]
	if child == nil {
		if len(slices.Compact(slices.Sorted(slices.Values(ranks)))) != len(ranks) {
			pe.misuse("a team lists a rank twice")
		}
		members := make([]int, len(ranks))
		for i, rank := range ranks {
			members[i] = t.PE(rank)
		}
		child = newGroup(pe.w, members)
		t.group.children[key] = child
	}
	if !slices.EqualFunc(child.members, ranks, func(member, rank int) bool { return member == t.PE(rank) }) {
		pe.misuse("another PE made this team with different members")
	}
	return &Team{group: child, rank: rank}
}

// Clone is [Team.Subset] of all members.
func (t *Team) Clone(pe *PE) *Team {
	t.splits++
	key := childKey{split: t.splits}
	if t.group.children[key] == nil {
		t.group.children[key] = newGroup(pe.w, t.group.members)
	}
	return &Team{group: t.group.children[key], rank: t.rank}
}

// SplitStrided is [Team.Subset] of size ranks: start, start+stride, and so on.
func (t *Team) SplitStrided(pe *PE, start, stride, size int) *Team {
	if size < 1 || size > t.Size() {
		pe.misuse("a team of %d cannot be split into one of %d", t.Size(), size)
	}
	ranks := make([]int, size)
	for i := range ranks {
		ranks[i] = start + i*stride
	}
	return t.Subset(pe, ranks)
}

// Split2D lays the members out in rows of a width, and returns this PE's row and column.
func (t *Team) Split2D(pe *PE, width int) (row, column *Team) {
	if width < 1 {
		pe.misuse("a row cannot be %d wide", width)
	}
	width = min(width, t.Size())
	x := t.rank % width
	start := t.rank - x
	return t.SplitStrided(pe, start, 1, min(width, t.Size()-start)), t.SplitStrided(pe, x, width, (t.Size()-x+width-1)/width)
}

// Barrier is Quiet on the default context, then [PE.Sync].
func (pe *PE) Barrier(t *Team) {
	pe.Quiet()
	pe.Sync(t)
}

// Sync returns once every member of the team has called it. It completes no operation.
//
// It is a dissemination barrier: in round k each member signals the one 2^k ranks on. The counters only grow.
func (pe *PE) Sync(t *Team) {
	if pe.barrierContext == nil {
		pe.barrierContext = pe.NewContext(ContextOptions{})
	}
	t.barriers++
	n, counters := t.Size(), Buffer{t.group.arrivals, 0, barrierBytes}
	for round := range bits.Len(uint(n - 1)) {
		pe.barrierContext.Atomic(counters.Word(round), Inc(), t.PE((t.rank+1<<round)%n))
		pe.WaitUntil(counters.Word(round), GE, t.barriers)
	}
}
