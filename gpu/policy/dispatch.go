package policy

import "sort"

// BlockDispatcher picks the SM for a kernel's next block.
type BlockDispatcher interface {
	// Choose returns an index into room: the SMs that the block fits now, in order. It is never empty.
	Choose(room []SM) int
}

// SM is what a dispatcher may know of an SM.
type SM struct {
	ID, GPC int
	Blocks  int // resident now
}

// roundRobin takes the next SM after the one that it chose last.
type roundRobin struct{ next int }

func (d *roundRobin) Choose(room []SM) int {
	i := sort.Search(len(room), func(i int) bool { return room[i].ID >= d.next }) % len(room)
	d.next = room[i].ID + 1
	return i
}

// leastLoaded takes the first of the SMs with the fewest blocks.
type leastLoaded struct{}

func (leastLoaded) Choose(room []SM) int {
	best := 0
	for i, sm := range room {
		if sm.Blocks < room[best].Blocks {
			best = i
		}
	}
	return best
}
