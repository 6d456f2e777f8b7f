package collective

import (
	"math/bits"

	"github.com/warpline/warpline/shmem"
)

// amongPowerOfTwo runs an allreduce that needs 2^rounds ranks. Each rank beyond those hands its data to one of them
// first, and gets the result back. The body's slots start at flag 1 and at offset r.size.
func (r *run) amongPowerOfTwo(sizes func(rounds int) int, body func(l *lane, own shmem.Buffer, rounds int)) {
	rounds := bits.Len(uint(r.ranks)) - 1
	r.reserve((1+sizes(rounds))*(r.size+rounds*r.ElementBytes), 1+2*rounds)
	r.inOneLane(func(l *lane) {
		partner := hop{rank: r.rank ^ 1<<rounds}
		switch {
		case partner.rank >= r.ranks:
			body(l, r.Src, rounds)
		case partner.rank < r.rank:
			l.send(r.Src, partner)
			l.keep(r.Dst, l.receive(slot{}, r.size))
		default:
			sum := l.receive(slot{}, r.size)
			l.reduce(sum, r.Src)
			body(l, sum, rounds)
			l.send(r.Dst, partner)
		}
	})
}

// exchange swaps data with a partner.
func (l *lane) exchange(data shmem.Buffer, partner hop, bytes int) shmem.Buffer {
	l.send(data, partner)
	return l.receive(partner.slot, bytes)
}

// doublingAllreduce swaps the whole sum with a partner twice as far away in each round.
func doublingAllreduce(r *run) {
	r.amongPowerOfTwo(func(rounds int) int { return rounds }, func(l *lane, sum shmem.Buffer, rounds int) {
		for round := range rounds {
			theirs := l.exchange(sum, hop{r.rank ^ 1<<round, slot{1 + round, (1 + round) * r.size}}, r.size)
			l.reduce(theirs, sum)
			sum = theirs
		}
		l.keep(r.Dst, sum)
	})
}

// halvingDoublingAllreduce is Rabenseifner's: a reduce-scatter by recursive halving, then an allgather by doubling.
// The nearest partner comes first, so that the largest messages stay inside a node.
func halvingDoublingAllreduce(r *run) {
	r.amongPowerOfTwo(func(int) int { return 2 }, func(l *lane, sum shmem.Buffer, rounds int) {
		next := slot{1, r.size}
		partner := func(round int) hop {
			h := hop{r.rank ^ 1<<round, next}
			next = slot{next.flag + 1, next.offset + r.size>>(round+1) + r.ElementBytes}
			return h
		}
		wholes := make([]shmem.Buffer, rounds) // the part of Dst that each round halves
		part := r.Dst
		for round := range rounds {
			wholes[round] = part
			mine, halves := r.rank>>round&1, r.cut(sum, 2)
			sum = l.exchange(halves.part(1-mine), partner(round), halves.part(mine).Len())
			l.reduce(sum, halves.part(mine))
			part = r.cut(part, 2).part(mine)
		}
		l.keep(part, sum)
		for round := rounds - 1; round >= 0; round-- {
			mine, halves := r.rank>>round&1, r.cut(wholes[round], 2)
			theirs := halves.part(1 - mine)
			l.keep(theirs, l.exchange(halves.part(mine), partner(round), theirs.Len()))
		}
	})
}

// bruckAllgather doubles, in each round, the run of blocks that a rank holds from its own onwards.
func bruckAllgather(r *run) {
	block := r.Src.Len()
	r.reserve(r.size, bits.Len(uint(r.ranks)))
	r.inOneLane(func(l *lane) {
		held := r.stage.data
		l.copy(held.Slice(0, block), r.Src)
		for round := 0; 1<<round < r.ranks; round++ {
			have := 1 << round
			bytes := min(have, r.ranks-have) * block
			l.exchange(held.Slice(0, bytes), hop{wrap(r.rank-have, r.ranks), slot{round, have * block}}, bytes)
		}
		before := r.rank * block
		l.copy(r.Dst.Slice(before, r.size-before), held.Slice(0, r.size-before))
		l.copy(r.Dst.Slice(0, before), held.Slice(r.size-before, before))
	})
}
