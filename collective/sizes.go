package collective

import (
	"math/rand/v2"
	"slices"
)

// Sizes are the bytes of a call's buffers and elements.
type Sizes struct {
	Whole, Src, Dst, Element int
	Traffic                  *Traffic // of an alltoallv
}

// reducedBytes is the size of the elements that benchmarks reduce, as nccl-tests' floats.
const reducedBytes = 4

// SizesFor lays out a call from the size of a rank's whole buffer, as [Benchmark.Bytes] describes.
func SizesFor(op Op, bytes, ranks int, seed uint64) (s Sizes, err error) {
	if s.Element = 1; op == Allreduce || op == ReduceScatter {
		s.Element = reducedBytes
	}
	unit := s.Element
	if slices.Contains([]Op{Alltoall, Alltoallv, Allgather, ReduceScatter}, op) {
		unit *= ranks
	}
	s.Whole = max(bytes/unit, min(bytes, 1)) * unit
	s.Src, s.Dst = s.Whole, s.Whole
	switch op {
	case Barrier:
		s.Whole, s.Src, s.Dst = 0, 0, 0
	case Allgather:
		s.Src /= ranks
	case ReduceScatter:
		s.Dst /= ranks
	case Alltoallv:
		random := rand.New(rand.NewPCG(seed, 1))
		if s.Traffic, err = NewTraffic(ranks, func(int, int) int { return random.IntN(2*s.Whole/ranks + 1) }); err == nil {
			s.Src, s.Dst = s.Traffic.BufferBytes(), s.Traffic.BufferBytes()
		}
	}
	return s, err
}
