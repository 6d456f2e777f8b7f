package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// newestBinary is the last architecture whose opcodes the model knows.
const newestBinary = 90

// grid is a kernel on the device, from its launch to its end.
type grid struct {
	work     *work
	source   kernel.Kernel
	launch   kernel.Launch
	needs    footprint
	carveout int
	l1Ways   int
	account  uint8

	instrs  []kernel.Instr
	code    lowering
	tallies [][]op // each thread's copy of the code

	dealing bool // its launch latency has passed
	supply
	resident int
	steps    int64 // in the blocks placed so far
	result   KernelResult
	arrival
}

func newGrid(spec *Spec, source kernel.Kernel, workers int) (*grid, error) {
	launch := source.Launch()
	occupancy, err := spec.Occupancy(launch)
	if err != nil {
		return nil, err
	}
	g := &grid{
		source: source, launch: launch, needs: spec.footprint(launch), tallies: make([][]op, workers),
		code: lowering{spec: spec, classes: spec.Ops.byClass()}, result: KernelResult{Launch: launch, Occupancy: occupancy},
	}
	g.carveout, g.l1Ways = spec.split(g.needs.sharedBytes * min(occupancy.BlocksPerSM, ceilDiv(launch.Grid.Size(), spec.SMs)))
	return g, nil
}

func (g *grid) errorf(format string, args ...any) error {
	return &KernelError{g.work.id, g.launch, fmt.Errorf(format, args...)}
}

// KernelError is a fault that the model found in a kernel.
type KernelError struct {
	Work   WorkID
	Launch kernel.Launch
	Cause  error
}

func (e *KernelError) Error() string { return fmt.Sprintf("kernel %.80s: %v", e.Launch.Name, e.Cause) }

// Unwrap returns the cause.
func (e *KernelError) Unwrap() error { return e.Cause }

func (g *grid) opsFor(worker int) []op {
	if mine := &g.tallies[worker]; len(*mine) < len(g.code.ops) {
		*mine = append(*mine, g.code.ops[len(*mine):]...)
	}
	return g.tallies[worker]
}

// issued counts the warp and thread instructions so far.
func (g *grid) issued() (warps, threads int64) {
	for _, ops := range g.tallies {
		for i := range ops {
			warps, threads = warps+ops[i].issued, threads+ops[i].threads()
		}
	}
	return warps, threads
}

// summarise adds the threads' tallies to a result.
func (g *grid) summarise(r *KernelResult) {
	r.PCs = make([]PCResult, 0, len(g.code.ops))
	for i := range g.code.ops {
		in, static := &g.instrs[i], &g.code.ops[i]
		pc := PCResult{PC: in.PC, Line: in.Line, Opcode: in.Opcode}
		for _, ops := range g.tallies {
			if i < len(ops) {
				ops[i].addTo(&pc)
			}
		}
		if pc.WarpInstructions == 0 {
			continue
		}
		r.PCs = append(r.PCs, pc)
		r.WarpInstructions += pc.WarpInstructions
		r.ThreadInstructions += pc.ThreadInstructions
		*r.Units.of(static.unit) += pc.WarpInstructions
		*r.UnitCycles.of(static.unit) += static.busyCycles(pc)
		r.Rates.count(g.code.spec, static, pc)
		r.Stalls.add(pc.Stalls)
		if static.Effect == sass.BulkCopy && !static.bulk || static.Effect == sass.MbarrierWait && !static.hasValues {
			r.Warnings.UntimedTransfers += pc.WarpInstructions
		}
		if !static.Known {
			name, _, _ := strings.Cut(in.Opcode, ".")
			r.Warnings.UnknownInstructions += pc.WarpInstructions
			r.Warnings.UnknownOpcodes = append(r.Warnings.UnknownOpcodes, name)
		}
	}
	slices.Sort(r.Warnings.UnknownOpcodes)
	r.Warnings.UnknownOpcodes = slices.Compact(r.Warnings.UnknownOpcodes)
	if g.launch.BinaryVersion > newestBinary {
		r.Warnings.NewerBinary = 1
	}
	r.PCs = mergePCs(r.PCs)
}

func (o *op) threads() int64 { return o.issued*kernel.WarpSize - o.idleLanes }

func (o *op) addTo(pc *PCResult) {
	pc.WarpInstructions += o.issued
	pc.ThreadInstructions += o.threads()
	pc.Sectors += o.traffic
	pc.L1Cycles += o.l1Cycles
	pc.SharedPasses += o.sharedPasses
	pc.SharedConflicts += o.conflicts
	stalls := Stalls{
		Dependency: o.stalls[stallDependency], Shared: o.stalls[stallShared], Memory: o.stalls[stallMemory],
		Barrier: o.stalls[stallBarrier], Copies: o.stalls[stallCopies], Fence: o.stalls[stallFence],
		UnitBusy: o.stalls[stallUnitBusy], NotSelected: o.stalls[stallNotSelected], Drain: o.stalls[stallDrain],
	}
	if o.unit == unitLSU {
		stalls.UnitBusy, stalls.MemoryQueue = 0, stalls.UnitBusy
	}
	pc.Stalls.add(stalls)
}

// mergePCs sorts instructions and joins those that a result cannot tell apart, whose order would depend on the threads.
func mergePCs(pcs []PCResult) []PCResult {
	compare := func(a, b *PCResult) int {
		if a.PC != b.PC {
			return cmp.Compare(a.PC, b.PC)
		}
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Opcode, b.Opcode))
	}
	slices.SortFunc(pcs, func(a, b PCResult) int { return compare(&a, &b) })
	merged := pcs[:0]
	for _, pc := range pcs {
		if len(merged) == 0 || compare(&merged[len(merged)-1], &pc) != 0 {
			merged = append(merged, pc)
			continue
		}
		last := &merged[len(merged)-1]
		last.WarpInstructions += pc.WarpInstructions
		last.ThreadInstructions += pc.ThreadInstructions
		last.Sectors += pc.Sectors
		last.L1Cycles += pc.L1Cycles
		last.SharedPasses += pc.SharedPasses
		last.SharedConflicts += pc.SharedConflicts
		last.Stalls.add(pc.Stalls)
	}
	return merged
}

// CheckUnits reads a kernel through, and fails if it needs a unit that the GPU has none of.
func (s *Spec) CheckUnits(k kernel.Kernel) error {
	code := lowering{spec: s, classes: s.Ops.byClass()}
	return kernel.EachBlock(k, func(b *kernel.Block) error { return code.extend(b.Code) })
}

// LacksUnits reports whether any class of instruction has no unit to run on, so that [Spec.CheckUnits] could fail.
func (s *Spec) LacksUnits() bool {
	classes := s.Ops.byClass()
	return slices.ContainsFunc(classes[:], func(class namedOp) bool {
		u, ok := class.unit()
		return !ok || s.Units.of(u) == 0
	})
}
