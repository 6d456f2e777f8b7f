package whatif

import (
	"io"
	"slices"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// edit is a change to a kernel, made as its blocks are read.
type edit struct {
	step       func(*step) // is given each run of a faulty instruction
	everywhere bool        // or of any instruction
	weightless bool        // the launch takes no registers and no shared memory
	blocks     int64       // if not 0, only so many run
}

// step is one warp's run of an instruction, to be changed in place.
type step struct {
	launch *kernel.Launch
	op     *sass.Op
	mask   uint32
	access kernel.Access
	drop   bool
	lanes  *uint8 // a count that the warp keeps for this instruction

	room [2]uint64
}

func (s *step) space() sass.Space {
	if s.access == nil || s.mask == 0 {
		return sass.NoSpace
	}
	return s.launch.SpaceOf(s.op.Space, s.access.First())
}

func (s *step) restride(base uint64, stride int) {
	s.access = kernel.Access(kernel.Data(s.room[:0]).AppendStrided(base, int32(stride)))
}

// apply takes the faulty PCs in order.
func (e edit) apply(c kernel.Command, faulty []uint64) kernel.Command {
	if e.weightless {
		c.Launch.Registers, c.Launch.SharedBytes = 0, 0
	}
	open := c.Open
	c.Open = func() (kernel.Kernel, error) {
		source, err := open()
		return &editedKernel{Kernel: source, edit: e, launch: c.Launch, faulty: faulty}, err
	}
	return c
}

type editedKernel struct {
	kernel.Kernel
	edit
	launch kernel.Launch
	faulty []uint64
	ops    []*sass.Op // nil for an instruction that is left alone
	read   int64
}

func (k *editedKernel) Launch() kernel.Launch { return k.launch }

func (k *editedKernel) ReadAhead() bool {
	reader, ok := k.Kernel.(kernel.ReadAheader)
	return ok && reader.ReadAhead()
}

func (k *editedKernel) NextBlock() (*kernel.Block, error) {
	if k.read++; k.blocks > 0 && k.read > k.blocks {
		return nil, io.EOF
	}
	source, err := k.Kernel.NextBlock()
	if err != nil || k.step == nil {
		return source, err
	}
	for _, in := range source.Code[len(k.ops):] {
		var op *sass.Op
		if _, found := slices.BinarySearch(k.faulty, in.PC); found || k.everywhere {
			op = new(sass.Decode(in.Opcode))
		}
		k.ops = append(k.ops, op)
	}
	block := *source
	block.Warps = slices.Clone(source.Warps)
	for i := range block.Warps {
		warp := &block.Warps[i]
		// Warps start at different counts, so that an instruction which each runs once is kept in its share of them.
		const coprime = 13
		phase := uint8((int(k.read)*len(block.Warps) + i) * coprime % kernel.WarpSize)
		editor := &editedWarp{k, block.Code, k.ops, slices.Repeat([]uint8{phase}, len(k.ops)), warp.Rest}
		if warp.First = editor.change(warp.First); warp.Rest != nil {
			warp.Rest = editor
		}
	}
	return &block, nil
}

type editedWarp struct {
	kernel *editedKernel
	code   []kernel.Instr
	ops    []*sass.Op
	lanes  []uint8
	rest   kernel.SegmentReader
}

func (w *editedWarp) NextSegment() (kernel.Segment, error) {
	for {
		segment, err := w.rest.NextSegment()
		if err != nil {
			return segment, err
		}
		if segment = w.change(segment); len(segment.Steps) > 0 {
			return segment, nil
		}
	}
}

func (w *editedWarp) change(from kernel.Segment) kernel.Segment {
	to := kernel.Segment{Steps: make([]kernel.Step, 0, len(from.Steps)), Data: make(kernel.Data, 0, len(from.Data))}
	s := &step{launch: &w.kernel.launch}
	for _, original := range from.Steps {
		index := original.Instr()
		in, records := &w.code[index], w.code[index].Records()
		s.op, s.mask, s.access, s.drop, s.lanes = w.ops[index], original.Mask(), nil, false, &w.lanes[index]
		if in.Width != 0 && !in.Bulk {
			s.access, records = kernel.Access(from.Data.Next()), records-1
		}
		if s.op != nil {
			w.kernel.step(s)
		}
		kept := len(to.Data)
		to.Data = append(to.Data, s.access...)
		for range records {
			to.Data = append(to.Data, from.Data.Next()...)
		}
		if s.drop {
			to.Data = to.Data[:kept]
		} else {
			to.Steps = append(to.Steps, kernel.NewStep(index, s.mask))
		}
	}
	return to
}
