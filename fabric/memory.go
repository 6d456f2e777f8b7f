package fabric

import "github.com/warpline/warpline/clock"

// Memory is the hook for the time that an endpoint's memory takes, such as a simulated GPU's L2 and DRAM.
//
// Memory and wire stream side by side. Each segment of a transfer is read as it leaves and written as it arrives, and
// the transfer is done when the slowest of the three is. The machine's latencies already allow for an idle memory,
// so one that keeps pace adds nothing.
type Memory interface {
	// Access must fire done once, at once or from a later event.
	Access(access Access, done clock.Handler)
}

// Origin says, from the side of a rank's memory, who asks for an access.
type Origin uint8

// The origins.
const (
	Inside  Origin = iota // the rank itself, for the source of its put or the result of its get
	Outside               // another rank
	Local                 // the rank itself, for bytes that stay with it
)

// Access is a range that is read or written at one rank.
type Access struct {
	Rank    int
	Address uint64
	Bytes   int
	Write   bool
	Origin  Origin
	// It begins at Start, which is not in the past, and is spread evenly over Length.
	Start, Length clock.Time
	// Posted accesses are done once the memory has accepted them. Others wait for the data.
	Posted bool
	Tag    int32 // of the transfer
}

// Stripe is the rank that stands where the given one does in the i-th of some [Transfer.Stripes].
func (f *Fabric) Stripe(rank, i, stripes int) int { return f.endpoints[rank].around(i, stripes).rank }

// Touch hands an access to the [Memory], which must be set, in equal parts for the ranks of its stripes.
// It fires done once for each stripe.
func (f *Fabric) Touch(whole Access, stripes int, done clock.Handler) {
	for i := range stripes {
		part, from := whole, whole.Bytes*i/stripes
		part.Rank, part.Address, part.Bytes = f.Stripe(whole.Rank, i, stripes), whole.Address+uint64(from), whole.Bytes*(i+1)/stripes-from
		f.Memory.Access(part, done)
	}
}

// partEnd is the event of the wire, or of one access, being through with a transfer.
type partEnd Transfer

func (t *partEnd) Fire() {
	if t.parts--; t.parts == 0 {
		t.Arrived.Fire()
	}
}

// accessMemory makes a transfer wait for the reads and writes of its next segment.
func (f *Fabric) accessMemory(t *Transfer, bytes int, way passage) {
	readers, writers, asker, stripes := []int{t.From}, []int{t.To}, t.From, max(1, t.Stripes)
	switch g := t.Group; {
	case g != nil && g.Reduce:
		readers, stripes = g.Ranks, 1
	case g != nil:
		writers, stripes = g.Ranks, 1
	case t.Reply:
		asker = t.To
	}
	touch := func(ranks []int, address uint64, write bool, start clock.Time) {
		for _, rank := range ranks {
			a := Access{rank, address + uint64(t.sent), bytes, write, Outside, start, way.work, write, t.Tag}
			if t.From == t.To && t.Group == nil {
				a.Origin, a.Posted = Local, true
			} else if rank == asker {
				a.Origin = Inside
			}
			t.parts += int32(stripes)
			f.Touch(a, stripes, (*partEnd)(t))
		}
	}
	if t.Source != 0 {
		touch(readers, t.Source, false, f.clock.Now())
	}
	if t.Target != 0 {
		touch(writers, t.Target, true, way.through-way.work+way.latency)
	}
}
