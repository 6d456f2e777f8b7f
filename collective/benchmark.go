package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

// The operations that a [Benchmark] has beside the collectives. The first rank issues one to the last and waits for it.
const (
	Put      Op = "put"
	Get      Op = "get"
	FetchAdd Op = "fetch_add"
)

// PointOps lists the operations between two ranks.
func PointOps() []Op { return []Op{Put, Get, FetchAdd} }

// Limits of a [Benchmark].
const (
	MaxBytes = 1 << 40
	MaxRanks = 16384
	// MaxQuadraticRanks is for the algorithms whose messages grow with the square of the ranks.
	MaxQuadraticRanks = 8192
)

// Benchmark is one operation on an idle machine, as nccl-tests measures it.
type Benchmark struct {
	System    fabric.Spec
	Placement fabric.Placement
	Library   *Library
	// Node and Network replace the providers that the system names.
	Node, Network *shmem.Provider

	Op        Op
	Algorithm string // as in [Call]
	// Bytes is a rank's whole buffer. It is rounded down to whole elements for each rank, but to no fewer than one.
	// The blocks of an alltoallv are drawn evenly from nothing to twice their mean, with the placement's seed.
	Bytes int
	Links int // how many of the busiest to report
	// Observe is told of each message of [Benchmark.Measure] as it arrives.
	Observe func(shmem.Message)
}

// Algorithms names those of the operation that are free of races and that the system can run.
func (b Benchmark) Algorithms() []string {
	var names []string
	for _, a := range algorithms[b.Op] {
		if !a.racy && (!a.inSwitch || b.System.Node.SwitchReduce > 0) {
			names = append(names, a.name)
		}
	}
	return names
}

// Measurement is the outcome of a [Benchmark].
type Measurement struct {
	Plan
	Bytes    int        // after rounding
	Time     clock.Time // from the common start to the last rank's end
	Messages int
	Links    []fabric.LinkUse
	// AlgorithmRate is Bytes over Time. BusRate scales it, as nccl-tests does, to compare with a link's rate.
	AlgorithmRate, BusRate clock.GBps
}

// Measure times the operation, moving no payload.
func (b Benchmark) Measure(ctx context.Context) (Measurement, error) {
	t, err := b.newTrial(false)
	if err != nil {
		return Measurement{}, err
	}
	m := Measurement{Bytes: t.sizes.Whole}
	f, result, err := t.run(ctx, shmem.Config{TimingOnly: true, Observe: b.Observe}, func(rank *member) { m.Plan = rank.call() })
	if err != nil {
		return m, err
	}
	m.Time, m.Messages, m.Links = result.End, result.Messages, f.Busiest(b.Links)
	if m.Time > 0 {
		m.AlgorithmRate = clock.GBps(m.Bytes) * clock.GBps(clock.Nanosecond) / clock.GBps(m.Time)
	}
	switch others := clock.GBps(b.Placement.Ranks-1) / clock.GBps(b.Placement.Ranks); b.Op {
	case Allreduce:
		m.BusRate = m.AlgorithmRate * 2 * others
	case Alltoall, Alltoallv, Allgather, ReduceScatter:
		m.BusRate = m.AlgorithmRate * others
	default:
		m.BusRate = m.AlgorithmRate
	}
	return m, nil
}

// trial is a benchmark with its buffers sized.
type trial struct {
	Benchmark
	sizes   Sizes
	refusal error // of the call, which is no one PE's fault
}

// Validate says at once whether the benchmark is past a limit of [Benchmark.Measure], or also of [Benchmark.Verify].
func (b Benchmark) Validate(toVerify bool) error {
	switch ranks := b.Placement.Ranks; {
	case b.Library == nil:
		return errors.New("a benchmark needs a library")
	case b.Bytes < 0 || b.Bytes > MaxBytes:
		return fmt.Errorf("a buffer has from 0 bytes to 1 TiB, not %d", b.Bytes)
	case ranks < 1 || ranks > MaxRanks:
		return fmt.Errorf("a benchmark has from 1 to %d ranks, not %d", MaxRanks, ranks)
	case b.Op == FetchAdd && b.Bytes != 4 && b.Bytes != 8:
		return fmt.Errorf("%s works on 4 or 8 bytes, not %d", b.Op, b.Bytes)
	case toVerify && ranks > MaxVerifiedRanks:
		return fmt.Errorf("a check takes at most %d ranks, not %d", MaxVerifiedRanks, ranks)
	case toVerify && b.Bytes*ranks > MaxVerifiedBytes:
		return fmt.Errorf("a check moves real data, at most %d MiB over all ranks, and %d ranks of %d bytes are more",
			MaxVerifiedBytes>>20, ranks, b.Bytes)
	}
	return nil
}

func (b Benchmark) newTrial(toVerify bool) (*trial, error) {
	if err := b.Validate(toVerify); err != nil {
		return nil, err
	}
	sizes, err := SizesFor(b.Op, b.Bytes, b.Placement.Ranks, b.Placement.Seed)
	return &trial{Benchmark: b, sizes: sizes}, err
}

// member is one rank of a trial.
type member struct {
	*trial
	pe             *shmem.PE
	comm           *Comm
	src, dst, work shmem.Buffer
}

func (t *trial) run(ctx context.Context, config shmem.Config, program func(*member)) (*fabric.Fabric, shmem.Result, error) {
	f, err := fabric.New(new(clock.Clock), t.System, t.Placement)
	if err != nil {
		return nil, shmem.Result{}, err
	}
	config.Node, config.Network, config.Software = t.Node, t.Network, t.Library.Software
	world, err := shmem.NewWorld(f, config)
	if err != nil {
		return nil, shmem.Result{}, err
	}
	result, err := world.Run(ctx, func(pe *shmem.PE) {
		all := pe.World()
		program(&member{
			t, pe, New(pe, all, t.Library),
			all.Malloc(pe, "source", t.sizes.Src), all.Malloc(pe, "destination", t.sizes.Dst), all.Malloc(pe, "work", WorkBytes),
		})
	})
	return f, result, cmp.Or(t.refusal, err)
}

func (m *member) call() Plan {
	if slices.Contains(PointOps(), m.Op) {
		m.pointToPoint()
		return Plan{}
	}
	call := Call{
		Op: m.Op, Algorithm: m.Algorithm, Dst: m.dst, Src: m.src, Work: m.work,
		Combine: addWords, ElementBytes: m.sizes.Element, Traffic: m.sizes.Traffic,
	}
	r, err := m.comm.prepare(m.pe, call)
	if err == nil && r.algorithm.quadratic && r.ranks > MaxQuadraticRanks {
		err = fmt.Errorf("the algorithm %s is simulated for at most %d ranks", r.algorithm.name, MaxQuadraticRanks)
	}
	if err != nil {
		m.refusal = err
		m.pe.Fail(err)
	}
	return r.carryOut()
}

func (m *member) pointToPoint() {
	if m.pe.Number() != 0 {
		return
	}
	switch last := m.Placement.Ranks - 1; m.Op {
	case Put:
		m.pe.Put(m.dst, m.src, last)
		m.pe.Quiet()
	case Get:
		m.pe.Get(m.dst, m.src, last)
	default:
		m.pe.FetchAtomic(m.dst, shmem.Inc(), last)
	}
}
