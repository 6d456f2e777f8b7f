package collective

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/shmem"
)

// The one-sided alltoalls move each block straight from its source to its destination.

// peers visits the ranks after this one, and then itself, so that no two start with the same target.
func (r *run) peers() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 1; i <= r.ranks && yield(wrap(r.rank+i, r.ranks)); i++ {
		}
	}
}

// block is the two ends of what one rank sends another.
func (r *run) block(from, to int) (dst, src shmem.Buffer) {
	return r.Traffic.Received(r.Dst, from, to), r.Traffic.Sent(r.Src, from, to)
}

// unfencedAlltoall is UCC's first form, with its two hazards: an add can overtake its put, and a fast rank's next call
// can reach a slow rank before that has reset its counter.
func unfencedAlltoall(r *run) {
	ctx, counter := r.pe.NewContext(shmem.ContextOptions{}), r.Work.Word(0)
	for peer := range r.peers() {
		dst, src := r.block(r.rank, peer)
		ctx.PutNBI(dst, src, r.team.PE(peer))
		ctx.Atomic(counter, shmem.Inc(), r.team.PE(peer))
	}
	r.pe.WaitUntil(counter, shmem.GE, int64(r.ranks))
	ctx.Quiet()
	r.pe.Store(counter, 0)
}

// countedAlltoall mends both: each add is its put's signal, and nothing is sent until every rank has entered the call,
// and so has reset its counter and is done with its destination.
func countedAlltoall(r *run) {
	ctx, counter := r.pe.NewContext(shmem.ContextOptions{}), r.Work.Word(0)
	r.pe.Sync(r.team)
	for peer := range r.peers() {
		dst, src := r.block(r.rank, peer)
		ctx.PutSignalNBI(dst, src, counter, shmem.Inc(), r.team.PE(peer))
	}
	r.pe.WaitUntil(counter, shmem.GE, int64(r.ranks))
	ctx.Quiet()
	r.pe.Store(counter, 0)
}

func windowedPutAlltoall(r *run) {
	r.windowed(func(ctx *shmem.Context, peer int) {
		dst, src := r.block(r.rank, peer)
		ctx.PutNBI(dst, src, r.team.PE(peer))
	})
}

func windowedGetAlltoall(r *run) {
	r.windowed(func(ctx *shmem.Context, peer int) {
		dst, src := r.block(peer, r.rank)
		ctx.GetNBI(dst, src, r.team.PE(peer))
	})
}

// windowed is UCC's later form: a few transfers at a time, then a barrier. The barrier on entry is added, since
// without it the caller has to see to it that every rank's buffers are ready.
func (r *run) windowed(transfer func(ctx *shmem.Context, peer int)) {
	ctx := r.pe.NewContext(shmem.ContextOptions{Window: r.window()})
	r.pe.Sync(r.team)
	for peer := range r.peers() {
		transfer(ctx, peer)
	}
	ctx.Quiet()
	r.pe.Sync(r.team)
}

// window follows UCC: the share of bandwidth, over a block's time in seconds, its elements and the ranks on a node.
func (r *run) window() int {
	if r.library.WindowPercent == 0 {
		return r.library.Window
	}
	block, m := max(1, r.Traffic.largest), r.machine
	oneBlock := (2*(m.PCIe.Latency+m.NIC.Latency) + m.Network.SwitchLatency).Time() + m.NICRate().Time(block)
	load := float64(oneBlock) / float64(clock.Second) * float64(ceilDiv(block, r.ElementBytes)*r.layout.Widest)
	return max(1, int(min(float64(r.ranks), r.library.WindowPercent/100/load)))
}

func (r *run) exposed(role string, b shmem.Buffer) error {
	if err := r.pe.Exposed(b); err != nil {
		return fmt.Errorf("the algorithm %s needs its %s in registered memory, but %v is not: %w", r.algorithm.name, role, b, err)
	}
	return nil
}

func dstExposed(r *run) error { return r.exposed("destination", r.Dst) }

func srcExposed(r *run) error { return r.exposed("source", r.Src) }

func (r *run) workExposed() error {
	if r.Work.Len() < WorkBytes {
		return fmt.Errorf("the algorithm %s needs a work buffer of %d zeroed bytes, but was given %v", r.algorithm.name, WorkBytes, r.Work)
	}
	return cmp.Or(r.exposed("work buffer", r.Work), dstExposed(r))
}

func (r *run) dirtyWork(word int, value int64) error {
	return fmt.Errorf("the work buffer must be zeroed before its first use, but %v holds %d", r.Work.Word(word), value)
}

func counterReady(r *run) error {
	if err := r.workExposed(); err != nil {
		return err
	}
	for word := range WorkBytes / 8 {
		if value := r.pe.Load(r.Work.Word(word)); value != 0 {
			return r.dirtyWork(word, value)
		}
	}
	return nil
}

// unfencedReady has to allow for the adds of ranks that started sooner.
func unfencedReady(r *run) error {
	if err := r.workExposed(); err != nil {
		return err
	}
	if value := r.pe.Signal(r.Work.Word(0)); r.calls == 0 && (value < 0 || value >= int64(r.ranks)) {
		return r.dirtyWork(0, value)
	}
	return nil
}
