// Package sass says what a SASS opcode is: its class of work, its effect on memory, and how wide its operands are.
// It knows nothing of time.
package sass

import (
	"slices"
	"strings"
)

// Class groups the opcodes that share a unit, a latency and a rate on every GPU.
type Class uint8

// The classes of work.
const (
	Int        Class = iota // integer arithmetic, logic and moves
	IntMul                  // integer multiplies and dot products
	FP32                    // add, multiply and fused multiply-add
	FP32Select              // compare, select, minimum and maximum
	FP16                    // packed half precision
	FP64                    // double precision
	Special                 // reciprocal, root and transcendentals
	Convert                 // conversions and bit counts
	Shuffle                 // exchanges between lanes
	SystemRead              // reads of special registers
	Constant                // loads from constant memory
	Uniform                 // the per-warp scalar data path
	Branch                  // jumps, calls and reconvergence
	Texture                 // texture and surface operations
	Tensor                  // matrix multiply-accumulate
	Control                 // barriers, waits, exits and no-ops
	Memory                  // loads, stores, atomics and fences
	NumClasses
)

// Effect is what an instruction does besides writing its destination.
type Effect uint8

// The effects.
const (
	NoEffect       Effect = iota
	Load                  // reads memory
	Store                 // writes memory
	Atomic                // reads and writes memory
	AsyncCopy             // copies from global to shared memory, behind the warp's back
	CommitCopies          // closes a group of asynchronous copies
	WaitCopies            // waits until at most the immediate's number of groups are open
	BarrierSync           // arrives at a barrier and waits for the rest
	BarrierArrive         // arrives at a barrier and goes on
	Fence                 // waits for the warp's earlier accesses
	BulkCopy              // starts a TMA transfer
	MbarrierInit          // sets up an mbarrier
	MbarrierArrive        // counts arrivals or bytes at one
	MbarrierWait          // checks its phase, in a loop
	CopiesArrive          // arrives at one when the warp's copies so far have ended
	ClusterArrive         // arrives at the cluster's barrier and goes on
	ClusterWait           // waits for the rest of the cluster to arrive
	StartProduct          // starts a warpgroup's matrix product
	WaitProducts          // waits until at most the immediate's number of groups of those are open
	RemotePut             // sends memory to another GPU
	RemoteWait            // waits for a signal from one
)

// Space is the memory that an address names.
type Space uint8

// The address spaces.
const (
	NoSpace Space = iota
	Global
	Shared
	Local
	Generic // whichever window the address falls in
)

// Op describes one opcode with its modifiers.
type Op struct {
	Known     bool // if not, the rest describes a plain integer instruction
	Class     Class
	Effect    Effect
	Space     Space
	Bytes     int  // what one lane's address covers
	Lanes     int  // how many of the lowest lanes give an address; 0 means all
	Coherent  bool // must be answered by L2, because other SMs may write it
	Streaming bool // asks not to be kept in L1
	Jumps     bool // its active lanes go on at another PC
	FLOPs     int  // floating-point operations a lane, outside the tensor units
	// ResultFollowsFlag says that a predicate comes first, so that a trace lists the result as the first source.
	ResultFollowsFlag bool
	MMA               MMA
	Arrival           Arrival
	Transfer          Effect // what a [BulkCopy] does to global memory
	DestRegs          int    // how many consecutive registers the destination names
	SourceRegs        [3]int // the same for the first sources
}

// Decode describes an opcode as a trace spells it, such as "LDG.E.128".
func Decode(opcode string) Op {
	words := modifiers(strings.Split(opcode, "."))
	name, mods := words[0], words[1:]
	entry, known := opcodes[name]
	op := Op{Known: known, Class: entry.class, Effect: entry.effect, Space: entry.space, DestRegs: 1, SourceRegs: [3]int{1, 1, 1}}
	op.Jumps, op.FLOPs = slices.Contains(jumps, name), flops[strings.TrimSuffix(strings.TrimSuffix(name, "32I"), "_")]
	op.ResultFollowsFlag = name == "SHFL" || name == "ATOM" || name == "ATOMG"
	switch {
	case op.Space != NoSpace:
		op.describeAccess(name, mods)
	case op.Class == Tensor:
		op.describeMMA(name, mods)
	case name == "BAR" && mods.has("ARV"):
		op.Effect = BarrierArrive
	case op.Class == Control:
		op.describeAsync(name, mods)
	default:
		op.describeArithmetic(name, mods)
	}
	return op
}

var (
	jumps = strings.Fields("BRA BRX BRXU CAL CALL JCAL JMP JMX JMXU RET")
	flops = map[string]int{"FADD": 1, "FMUL": 1, "FFMA": 2, "DADD": 1, "DMUL": 1, "DFMA": 2, "HADD2": 2, "HMUL2": 2, "HFMA2": 4}
)

type modifiers []string

func (m modifiers) has(anyOf ...string) bool {
	return slices.ContainsFunc(m, func(mod string) bool { return slices.Contains(anyOf, mod) })
}
