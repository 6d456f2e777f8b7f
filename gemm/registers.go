package gemm

import (
	"fmt"

	"github.com/warpline/warpline/kernel"
)

// The registers below the sums.
const (
	none          = kernel.RZ
	sharedPointer = kernel.Reg(1)
	globalPointer = kernel.Reg(2) // a pair
	firstScratch  = kernel.Reg(4)
	firstSum      = kernel.Reg(8)

	maxRegisters = 255
	// A specialised kernel is launched with a third of the SM's registers for each warpgroup. The producer then hands
	// most of its share to the consumers.
	specialisedRegisters = 168
	consumerRegisters    = 232
)

// registerFile is where a thread keeps things. The epilogue reuses all from fragments on.
type registerFile struct {
	sums         int        // how many
	fragmentRegs [2]int     // of A and of B, for one step along K
	fragments    kernel.Reg // two such sets
	staging      kernel.Reg // loads on their way to shared memory
	count        int        // that the launch asks for
	spare        int        // from fragments on
}

// allocateRegisters counts the data that the main loop holds, and adds what nvcc 12.9 was seen to spend on pointers and
// predicates for CUTLASS 4.3. That grows with the vectors that a thread copies in each iteration.
func (p *Plan) allocateRegisters() (registerFile, error) {
	in, tile := &p.instruction, p.warpTile
	r := registerFile{
		sums:         tile.M / in.M * (tile.N / in.N) * in.regsSum,
		fragmentRegs: [2]int{tile.M / in.M * in.regsA, tile.N / in.N * in.regsB},
	}
	vectors := ceilDiv(p.stageBytes(), p.warps.volume()*kernel.WarpSize*vectorBytes)
	fragments, staging, overhead, limit := 2*(r.fragmentRegs[0]+r.fragmentRegs[1]), 0, 24+3*vectors/2, maxRegisters
	switch p.family {
	case pipelined:
		staging, overhead = p.inputs[0].stagingRegs()+p.inputs[1].stagingRegs(), 20+vectors/2
	case specialised:
		limit = consumerRegisters
	}
	const leastSpare = 16
	first := int(firstSum) + roundUp(r.sums, 4)
	if least := first + max(fragments+staging, leastSpare); least > limit {
		return r, fmt.Errorf("it would spill: a thread needs over %d registers, and can have %d", least, limit)
	}
	r.fragments, r.staging = kernel.Reg(first), kernel.Reg(first+fragments)
	r.count = min(r.sums+fragments+staging+overhead, limit)
	if r.spare = max(r.count-first, leastSpare) &^ 7; p.family == specialised {
		r.count = specialisedRegisters
	}
	return r, nil
}

// fragment is the first register of an input's fragment for a step along K.
func (r *registerFile) fragment(input, step int) kernel.Reg {
	return r.fragments + kernel.Reg(step%2*(r.fragmentRegs[0]+r.fragmentRegs[1])+input*r.fragmentRegs[0])
}

// temporary is the i-th group of four registers that the epilogue uses. They are used again in turn.
func (r *registerFile) temporary(i int) kernel.Reg { return r.fragments + kernel.Reg(4*i%r.spare) }

func (r *registerFile) sum(i int) kernel.Reg { return firstSum + kernel.Reg(i%r.sums) }
