package gemm

import (
	"io"
	"slices"

	"github.com/warpline/warpline/kernel"
)

// A warp runs the same few routines over and over at different addresses. So each is recorded once, with its addresses
// relative to named bases, and a warp's stream is a short list of passes over routines that is expanded as it is read.

// base is something that addresses are relative to.
type base uint8

const (
	baseA base = iota // the inputs' current tiles
	baseB
	baseOutput // the output's tile, in C or in the workspace
	baseBias
	baseResidual
	basePartials // a block's slot in the workspace
	baseFlag
	baseReading // stages of shared memory
	baseNext
	baseFilling
	numBases
)

// A relative address has these top bits, which no other word of a record has, then its base, then its offset.
const (
	relativeTag = 0x7e1
	offsetBits  = 48
	tagShift    = offsetBits + 4
)

func (b base) plus(offset int) uint64 {
	return relativeTag<<tagShift | uint64(b)<<offsetBits | uint64(offset)
}

// routine is recorded code, and the words of its data that are relative addresses.
type routine struct {
	kernel.Segment
	relative []int32
}

func newRoutine(s kernel.Segment) *routine {
	r := &routine{Segment: s}
	for i, word := range s.Data {
		if word>>tagShift == relativeTag {
			r.relative = append(r.relative, int32(i))
		}
	}
	return r
}

// pass runs a routine count times, each time one tile further along K and one stage on.
type pass struct {
	*routine
	oddLaps *routine // if set, takes its place in every other lap of the stages
	count   int
	*origin
	k                uint64 // of the tile that its first run loads, from the origin
	reading, filling int32  // the stages of its first run
}

// origin is the global bases of one piece.
type origin struct {
	bases [baseReading]uint64
	perK  [2]uint64 // bytes of A and of B
}

// pipeline is how a pass moves on.
type pipeline struct{ stages, stageBytes, depth int }

// warpStream is the passes that one warp has left.
type warpStream struct {
	pipeline
	passes []pass
}

func (s *warpStream) add(p pass) {
	if p.count > 0 && len(p.Steps) > 0 {
		s.passes = append(s.passes, p)
	}
}

func (s *warpStream) steps() (n int64) {
	for i := range s.passes {
		n += int64(s.passes[i].count * len(s.passes[i].Steps))
	}
	return n
}

func (s *warpStream) NextSegment() (kernel.Segment, error) {
	if len(s.passes) == 0 {
		return kernel.Segment{}, io.EOF
	}
	p := &s.passes[0]
	r := p.routine
	if p.oddLaps != nil && int(p.reading)/s.stages%2 == 1 {
		r = p.oddLaps
	}
	segment := r.Segment
	if len(r.relative) > 0 {
		var bases [numBases]uint64
		copy(bases[:], p.bases[:])
		bases[baseA] += p.k * p.perK[0]
		bases[baseB] += p.k * p.perK[1]
		stage := func(n int32) uint64 { return uint64(int(n) % s.stages * s.stageBytes) }
		bases[baseReading], bases[baseNext], bases[baseFilling] = stage(p.reading), stage(p.reading+1), stage(p.filling)
		segment.Data = slices.Clone(segment.Data)
		for _, i := range r.relative {
			word := segment.Data[i]
			segment.Data[i] = bases[word>>offsetBits&0xf] + word&(1<<offsetBits-1)
		}
	}
	p.k, p.reading, p.filling = p.k+uint64(s.depth), p.reading+1, p.filling+1
	if p.count--; p.count == 0 {
		s.passes = s.passes[1:]
	}
	return segment, nil
}
