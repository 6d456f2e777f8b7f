// Package collective has each collective algorithm once, as a [shmem] program, and the profiles of the libraries that
// use them.
package collective

import (
	"errors"
	"fmt"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

// WorkBytes is the size of the one-sided alltoall's work buffer: five words, as in UCC. The first is its counter.
const WorkBytes = 40

// Call is one collective. Every member of a team makes the same calls in the same order.
type Call struct {
	Op Op
	// Dst and Src have the same size, except that an allgather's Src and a reduce-scatter's Dst are one rank's block.
	// They may be the same buffer for an allreduce or a broadcast, and otherwise must not overlap.
	// Only the one-sided alltoalls need them to be symmetric.
	Dst, Src shmem.Buffer
	// Work is for the one-sided alltoalls that count: [WorkBytes] of symmetric memory, zeroed.
	Work shmem.Buffer
	// Combine, which must commute, reduces elements of ElementBytes each (1 if 0). A timing-only run needs none.
	Combine      shmem.Combiner
	ElementBytes int
	Root         int      // of a broadcast
	Traffic      *Traffic // of an alltoallv
	// Algorithm overrides the library's choice, as NAME or NAME/PROTOCOL.
	Algorithm string
	// Launched, if set, is called once the library has paid for the call and its launch, and may hold the thread.
	Launched func()
}

// Plan is how a call was carried out.
type Plan struct {
	Algorithm string `json:"algorithm"`
	Protocol  string `json:"protocol"`
	Channels  int    `json:"channels"`
}

// Comm is one PE's means of calling collectives on a team. One thread at a time may use it.
//
// Calls may follow each other with no barrier between. They take turns with two sets of staging buffers, and a member
// that ends one call knows that all have left the one before.
type Comm struct {
	library *Library
	team    *shmem.Team
	layout  *shmem.Layout
	machine *fabric.Spec
	network *shmem.Provider // nil inside one node
	ranks   int
	rank    int

	calls  int64
	stages [2]stage
	adrift bool // the last call did not tell this member that all had entered it
}

// stage is where a call's messages land, each in a place and with a flag of its own.
type stage struct{ data, flags shmem.Buffer }

const flagBytes = 4

// New is called by every member of a team. The library's Software takes effect by way of [shmem.Config].
func New(pe *shmem.PE, team *shmem.Team, library *Library) *Comm {
	team = team.Clone(pe)
	c := &Comm{library: library, team: team, layout: team.Layout(), machine: pe.Machine(), ranks: team.Size(), rank: team.Rank()}
	if nodes := c.layout.Nodes(); nodes > 1 {
		c.network = pe.Provider(team.PE(c.layout.Ranks((c.layout.NodeOf(c.rank) + 1) % nodes)[0]))
	}
	return c
}

// run is a call in progress.
type run struct {
	*Comm
	Call
	pe           *shmem.PE
	size         int // as nccl-tests counts it; the same on every member
	algorithm    *algorithm
	protocol     *Protocol
	protocolName string
	channels     int
	stripes      int
	stage        stage
}

// Do carries out a collective, and returns when this member's Dst is complete and its Src may be changed.
// After an error the other members are left waiting, so pass it to [shmem.PE.Fail].
func (c *Comm) Do(pe *shmem.PE, call Call) (Plan, error) {
	r, err := c.prepare(pe, call)
	if err != nil {
		return Plan{}, fmt.Errorf("%s: %w", call.Op, err)
	}
	return r.carryOut(), nil
}

// Plan is how [Comm.Do] would carry out a call, such as on how many SMs. It takes no time and involves no other member.
func (c *Comm) Plan(pe *shmem.PE, call Call) (Plan, error) {
	r, err := c.plan(pe, call)
	if err != nil {
		return Plan{}, fmt.Errorf("%s: %w", call.Op, err)
	}
	return r.summary(), nil
}

func (r *run) summary() Plan { return Plan{r.algorithm.name, r.protocolName, r.channels} }

func (r *run) carryOut() Plan {
	r.pe.Compute(r.library.Call.Time() + r.cycles(r.protocol.SetupCycles))
	if r.library.Kernel {
		r.pe.Compute(r.machine.Processor.Launch.Time())
	}
	if r.Launched != nil {
		r.Launched()
	}
	if r.adrift {
		r.pe.Sync(r.team)
	}
	r.calls++
	r.adrift = r.Op == Broadcast
	r.algorithm.run(r)
	return r.summary()
}

func (c *Comm) plan(pe *shmem.PE, call Call) (*run, error) {
	call.ElementBytes = max(1, call.ElementBytes)
	r := &run{Comm: c, Call: call, pe: pe, size: max(call.Src.Len(), call.Dst.Len())}
	if err := r.checkBuffers(); err != nil {
		return nil, err
	}
	return r, r.choose()
}

func (c *Comm) prepare(pe *shmem.PE, call Call) (*run, error) {
	r, err := c.plan(pe, call)
	if err == nil && r.algorithm.ready != nil {
		err = r.algorithm.ready(r)
	}
	return r, err
}

func (r *run) checkBuffers() error {
	src, dst, unit := r.Src.Len(), r.Dst.Len(), r.ElementBytes
	switch {
	case r.Op == Barrier:
		return nil
	case r.Src.IsZero() || r.Dst.IsZero():
		return errors.New("it needs a source and a destination")
	case r.Src.Overlaps(r.Dst) && (r.Src != r.Dst || r.Op != Allreduce && r.Op != Broadcast):
		return fmt.Errorf("the source %v overlaps the destination %v", r.Src, r.Dst)
	case (r.Op == Allreduce || r.Op == ReduceScatter) && r.Combine == nil && !r.pe.TimingOnly():
		return errors.New("it needs a Combine function")
	case r.Op == Broadcast && (r.Root < 0 || r.Root >= r.ranks):
		return fmt.Errorf("a team of %d has no rank %d to be the root", r.ranks, r.Root)
	case r.Op == Alltoallv:
		return r.adoptTraffic()
	case r.Op == Allgather:
		src, unit = src*r.ranks, unit*r.ranks
	case r.Op == ReduceScatter:
		dst, unit = dst*r.ranks, unit*r.ranks
	case r.Op == Alltoall:
		unit *= r.ranks
		r.Traffic = &Traffic{ranks: r.ranks, largest: src / r.ranks, widest: src}
	}
	if src != dst || src%unit != 0 {
		return fmt.Errorf("a source of %d bytes and a destination of %d do not suit %d ranks and elements of %d bytes",
			r.Src.Len(), r.Dst.Len(), r.ranks, r.ElementBytes)
	}
	return nil
}

// reserve makes room for this call's messages.
func (r *run) reserve(bytes, flags int) {
	s := &r.stages[r.calls%2]
	grow := func(b *shmem.Buffer, name string, size int) {
		if b.IsZero() || b.Len() < size {
			*b = r.team.Malloc(r.pe, name, max(size, 2*b.Len()))
		}
	}
	grow(&s.data, "staging", bytes)
	grow(&s.flags, "staging flags", flags*flagBytes)
	r.stage = *s
}

func (r *run) flag(i int) shmem.Buffer { return r.stage.flags.Slice(i*flagBytes, flagBytes) }

func (r *run) nics() int { return r.machine.NICsUsed(r.layout.Widest) }

func (r *run) cycles(n int) clock.Time {
	return clock.Time(float64(n) * float64(clock.Nanosecond) / r.machine.Processor.ClockGHz)
}

func (r *run) copyRate(channels float64) clock.GBps {
	p := &r.machine.Processor
	return min(p.Copy, p.CoreCopy*clock.GBps(channels*r.protocol.CopyShare))
}

// cut divides a buffer into n nearly equal parts of whole elements.
type cut struct {
	whole                shmem.Buffer
	each, extra, element int // the first extra parts have one element more than each
}

func (r *run) cut(b shmem.Buffer, n int) cut {
	elements := b.Len() / r.ElementBytes
	return cut{b, elements / n, elements % n, r.ElementBytes}
}

func (c cut) offset(i int) int { return (i*c.each + min(i, c.extra)) * c.element }

func (c cut) part(i int) shmem.Buffer { return c.span(i, i+1) }

func (c cut) span(from, to int) shmem.Buffer {
	return c.whole.Slice(c.offset(from), c.offset(to)-c.offset(from))
}

// largest is the size of the first part, which none exceeds.
func (c cut) largest() int { return c.offset(1) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// wrap is i modulo n, for i from -2n to 2n.
func wrap(i, n int) int {
	for i < 0 {
		i += n
	}
	if i >= n {
		i -= n
	}
	return i
}
