package collective

import (
	"math/bits"

	"github.com/warpline/warpline/shmem"
)

// pairwiseAlltoall sends to the rank i ahead and receives from the one i behind, for a window of distances at a time.
func pairwiseAlltoall(r *run) {
	r.reserve(r.size, r.ranks)
	r.pe.Compute(r.cycles(r.library.ListCycles))
	t := r.Traffic
	slotOf := func(from, to int) (slot, int) {
		offset, bytes := t.place(t.received, to, from)
		return slot{from, offset}, bytes
	}
	r.inOneLane(func(l *lane) {
		for first := 0; first < r.ranks; first += r.library.Window {
			end := min(first+r.library.Window, r.ranks)
			r.pe.Compute(r.cycles((end - max(1, first)) * r.library.PeerCycles))
			for i := max(1, first); i < end; i++ {
				to := wrap(r.rank+i, r.ranks)
				s, _ := slotOf(r.rank, to)
				l.send(t.Sent(r.Src, r.rank, to), hop{to, s})
			}
			if first == 0 {
				l.copy(r.block(r.rank, r.rank))
			}
			for i := max(1, first); i < end; i++ {
				from := wrap(r.rank-i, r.ranks)
				l.keep(t.Received(r.Dst, from, r.rank), l.receive(slotOf(from, r.rank)))
			}
		}
	})
}

// bruckAlltoall takes log2(ranks) rounds. A block that has distance ranks to go in all moves on in the round of each
// bit of that distance, packed with the others that do.
func bruckAlltoall(r *run) {
	t, rounds := r.Traffic, bits.Len(uint(r.ranks-1))
	packBytes := r.ranks / 2 * t.largest
	r.reserve(2*rounds*packBytes+r.ranks*t.largest, rounds)
	// at is where a block rests on this rank once it has made the moves of the bits below a round.
	at := func(distance, round int) shmem.Buffer {
		moved := distance & (1<<round - 1)
		from := wrap(r.rank-moved, r.ranks)
		dst, src := r.block(from, wrap(from+distance, r.ranks))
		switch moved {
		case 0:
			return src
		case distance:
			return dst
		}
		return r.stage.data.Slice(2*rounds*packBytes+distance*t.largest, src.Len())
	}
	r.inOneLane(func(l *lane) {
		l.copy(r.block(r.rank, r.rank))
		for round := range rounds {
			bit := 1 << round
			in, out := slot{round, 2 * round * packBytes}, r.stage.data.Slice((2*round+1)*packBytes, 0)
			for distance := bit; distance < r.ranks; distance = (distance + 1) | bit {
				block := at(distance, round)
				l.copy(out.Slice(out.Len(), block.Len()), block)
				out = out.Slice(0, out.Len()+block.Len())
			}
			rest := l.exchange(out, hop{wrap(r.rank+bit, r.ranks), in}, 0)
			for distance := bit; distance < r.ranks; distance = (distance + 1) | bit {
				block := at(distance, round+1)
				l.copy(block, rest.Slice(0, block.Len()))
				rest = rest.Slice(block.Len(), 0)
			}
		}
	})
}
