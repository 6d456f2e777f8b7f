package trace

import (
	"bytes"
	"unsafe"

	"github.com/warpline/warpline/kernel"
)

const (
	wordBytes = 8
	// segmentWords is small enough that every resident warp of a large GPU can hold a segment of a spilled stream.
	segmentWords = 384
	slabWords    = 2048
	// segmentOverhead stands for the headers that point to a segment, so that the budget sees the cost of tiny ones.
	segmentOverhead = 64
	recentBits      = 8
)

// sizedSegment is a segment with the memory that it alone keeps alive.
type sizedSegment struct {
	kernel.Segment
	bytes int
}

// sized counts a segment that shares nothing.
func sized(s kernel.Segment) sizedSegment {
	return sizedSegment{s, segmentOverhead + (len(s.Steps)+len(s.Data))*wordBytes}
}

// segmentStore copies segments out of a parser's scratch space. Most warps run the same steps as a recent one, and
// share them: that spares memory, and keeps the simulation in the host's cache.
type segmentStore struct {
	recent   [1 << recentBits][]kernel.Step
	stepSlab slab[kernel.Step]
	dataSlab slab[uint64]
}

func (s *segmentStore) keep(steps []kernel.Step, data kernel.Data) sizedSegment {
	size := segmentOverhead + len(data)*wordBytes
	hash := (uint64(steps[0]) + uint64(steps[len(steps)/2])<<7 + uint64(len(steps))<<17) * 0x9e3779b97f4a7c15
	twin := &s.recent[hash>>(64-recentBits)]
	if !bytes.Equal(asBytes(*twin), asBytes(steps)) {
		*twin = s.stepSlab.carve(steps)
		size += len(steps) * wordBytes
	}
	return sizedSegment{kernel.Segment{Steps: *twin, Data: s.dataSlab.carve(data)}, size}
}

// slab is cheaper than an allocation for each segment. It starts small, for the sake of tiny kernels.
type slab[W ~uint64] struct {
	free []W
	size int
}

// carve copies words to the free end.
func (s *slab[W]) carve(words []W) []W {
	if len(words) > len(s.free) {
		s.size = min(slabWords, 4*(s.size+len(words)))
		s.free = make([]W, max(s.size, len(words)))
	}
	kept := s.free[:len(words):len(words)]
	s.free = s.free[len(words):]
	copy(kept, words)
	return kept
}

// asBytes views words as their memory, for the runtime's vector comparison and for the spill file.
func asBytes[S ~[]W, W ~uint64](words S) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), len(words)*wordBytes)
}

func asSteps(words kernel.Data) []kernel.Step {
	return unsafe.Slice((*kernel.Step)(unsafe.SliceData(words)), len(words))
}
