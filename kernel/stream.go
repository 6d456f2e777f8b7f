package kernel

import (
	"errors"
	"io"
)

// Step is one execution of an instruction by one warp.
type Step uint64

// NewStep makes a step from an index into [Block.Code] and the lanes that ran.
func NewStep(instr int, mask uint32) Step { return Step(instr) | Step(mask)<<32 }

// Instr is the step's index into [Block.Code].
func (s Step) Instr() int { return int(uint32(s)) }

// Mask has bit i set if lane i ran.
func (s Step) Mask() uint32 { return uint32(s >> 32) }

// Segment is a run of one warp's steps, and their records in the same order. It is read-only: warps may share it.
type Segment struct {
	Steps []Step
	Data  Data
}

// Warp is a warp's whole stream. A long one comes in segments, so that it need not all be in memory.
type Warp struct {
	First Segment
	Rest  SegmentReader // nil if First is all
}

// SegmentReader yields the later segments of a warp. Different warps may be read at the same time.
type SegmentReader interface {
	// NextSegment returns at least one step, or io.EOF.
	NextSegment() (Segment, error)
}

// Executed is a step taken apart. Records that the instruction does not have are nil.
type Executed struct {
	Index  int // of Instr in the block's code
	Instr  *Instr
	Mask   uint32
	Access Access
	Bulk   Bulk
	Values Values
}

// Each visits every step of one of the block's warps, which uses that warp up.
func (b *Block) Each(warp int, visit func(Executed)) error {
	w := b.Warps[warp]
	for segment := w.First; ; {
		for _, step := range segment.Steps {
			e := Executed{Index: step.Instr(), Instr: &b.Code[step.Instr()], Mask: step.Mask()}
			if e.Instr.Bulk {
				e.Bulk = Bulk(segment.Data.Next())
			} else if e.Instr.Width != 0 {
				e.Access = Access(segment.Data.Next())
			}
			if e.Instr.HasValues {
				e.Values = Values(segment.Data.Next())
			}
			visit(e)
		}
		if w.Rest == nil {
			return nil
		}
		var err error
		if segment, err = w.Rest.NextSegment(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// EachBlock visits the blocks that a kernel has left, releasing each afterwards.
func EachBlock(k Kernel, visit func(*Block) error) error {
	for {
		block, err := k.NextBlock()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(block)
		}
		if err != nil {
			return err
		}
		if block.Release != nil {
			block.Release()
		}
	}
}
