package fabric

import "github.com/warpline/warpline/clock"

// Memory is the hook for the time that an endpoint's memory takes, such as a simulated GPU's L2 and DRAM.
//
// Memory and wire stream side by side: the source is asked as a transfer's first byte leaves and the target as it
// arrives, and the transfer is done when the slowest of the three is.
type Memory interface {
	// Access starts an access now. It must fire done once, at once or from a later event.
	Access(access Access, done clock.Handler)
}

// Access is what one transfer reads or writes at one rank.
type Access struct {
	Rank    int
	Address uint64
	Bytes   int
	Write   bool
}

// accessMemory makes t's handler wait for the memories as well as the wire.
func (f *Fabric) accessMemory(t *Transfer) {
	readers, writers := []int{t.From}, []int{t.To}
	if g := t.Group; g != nil && g.Reduce {
		readers = g.Ranks
	} else if g != nil {
		writers = g.Ranks
	}
	if t.Source == 0 {
		readers = nil
	}
	if t.Target == 0 {
		writers = nil
	}
	arrived, waiting := t.Arrived, 1+len(readers)+len(writers)
	done := clock.Func(func() {
		if waiting--; waiting == 0 {
			t.Arrived = arrived
			arrived.Fire()
		}
	})
	t.Arrived = done
	for _, rank := range readers {
		f.Memory.Access(Access{rank, t.Source, t.Bytes, false}, clock.Func(func() { f.clock.After(t.latency, done) }))
	}
	f.clock.After(t.latency, clock.Func(func() {
		for _, rank := range writers {
			f.Memory.Access(Access{rank, t.Target, t.Bytes, true}, done)
		}
	}))
}
