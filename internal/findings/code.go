package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

const (
	maxPlaces = 4
	// leastWaste is the share of sectors or passes that a fault must waste to be reported.
	leastWaste = 0.1
	// leastIdleLanes is the same for lanes, of which every kernel idles some at its edges.
	leastIdleLanes = 0.25
)

// culprits is the instructions that have a fault, with what it costs each.
type culprits struct {
	all   []culprit
	total int64
}

type culprit struct {
	*gpu.PCResult
	cost int64
}

// blame finds the instructions whose cost is positive.
func (k *subject) blame(cost func(*gpu.PCResult) int64) (c culprits) {
	for i := range k.PCs {
		if n := cost(&k.PCs[i]); n > 0 {
			c.all, c.total = append(c.all, culprit{&k.PCs[i], n}), c.total+n
		}
	}
	return c
}

// in gives a finding its places.
func (c culprits) in(f Finding, evidence func(culprit) string) *Finding {
	slices.SortStableFunc(c.all, func(a, b culprit) int { return cmp.Compare(b.cost, a.cost) })
	for i, one := range c.all {
		if f.Faulty = append(f.Faulty, one.PC); i < maxPlaces {
			f.PCs = append(f.PCs, Place{one.PC, one.Line, one.Opcode, evidence(one)})
		}
	}
	return &f
}

func (k *subject) uncoalesced() *Finding {
	var sectors int64
	c := k.blame(func(pc *gpu.PCResult) int64 {
		if sectors += pc.Sectors; pc.Sectors <= pc.WarpInstructions {
			return 0
		}
		op := sass.Decode(pc.Opcode)
		needed := max(pc.WarpInstructions, pc.ThreadInstructions*int64(op.Bytes)/gpu.SectorBytes)
		// One sector more than needed comes from an unaligned start, and the next warp uses the rest of it.
		if op.Bytes == 0 || op.Effect == sass.Atomic || pc.Sectors <= needed+pc.WarpInstructions {
			return 0
		}
		return pc.Sectors - needed
	})
	waste := ratio(c.total, sectors)
	if waste < leastWaste {
		return nil
	}
	return c.in(Finding{
		Kind: Uncoalesced, Title: "Uncoalesced accesses", Lift: LiftCoalescing, AtStake: waste * k.memoryBusy,
		Evidence: fmt.Sprintf("%s of its %s sectors would not be needed if each warp's lanes were neighbours in memory.", percent(waste), humanize.Comma(sectors)),
		Suggestion: "Let threadIdx.x index the dimension that is contiguous, split arrays of structures into an array for each field, " +
			"or reorder through a tile in shared memory.",
	}, func(pc culprit) string {
		return fmt.Sprintf("%.3g sectors each; %.3g would do", ratio(pc.Sectors, pc.WarpInstructions), ratio(pc.Sectors-pc.cost, pc.WarpInstructions))
	})
}

func (k *subject) bankConflicts() *Finding {
	waste := ratio(k.Shared.Conflicts, k.Shared.Passes)
	if waste < leastWaste {
		return nil
	}
	return k.blame(func(pc *gpu.PCResult) int64 { return pc.SharedConflicts }).in(Finding{
		Kind: BankConflicts, Title: "Bank conflicts", Lift: LiftConflicts, AtStake: ratio(k.Shared.Conflicts, k.UnitCycles.LSU) * k.lsuBusy,
		Evidence: fmt.Sprintf("%s of its %s passes through shared memory are repeats, for lanes that meet in one bank.", percent(waste), humanize.Comma(k.Shared.Passes)),
		Suggestion: fmt.Sprintf("Pad each row of the shared array by one element, so that its pitch is no multiple of the %d banks, "+
			"or XOR the column with the row.", k.spec.Shared.Banks),
	}, func(pc culprit) string {
		return fmt.Sprintf("%.3g passes each; %.3g would do", ratio(pc.SharedPasses, pc.WarpInstructions), ratio(pc.SharedPasses-pc.cost, pc.WarpInstructions))
	})
}

// perLane reports whether an instruction does work for each lane. The mask of a branch or an exit shows only its outcome.
func perLane(op sass.Op) bool {
	return op.Class != sass.Branch && op.Class != sass.Control && op.Class != sass.Uniform && op.Class != sass.Tensor && op.Effect != sass.BulkCopy
}

func (k *subject) divergence() *Finding {
	lanes := kernel.WarpSize * k.WarpInstructions
	if ratio(lanes-k.ThreadInstructions, lanes) < leastIdleLanes {
		return nil
	}
	c := k.blame(func(pc *gpu.PCResult) int64 {
		if idle := kernel.WarpSize*pc.WarpInstructions - pc.ThreadInstructions; idle > 0 && pc.ThreadInstructions > 0 && perLane(sass.Decode(pc.Opcode)) {
			return idle
		}
		return 0
	})
	idle := ratio(c.total, lanes)
	if idle < leastIdleLanes {
		return nil
	}
	f := Finding{
		Kind: Divergence, Title: "Divergent warps", Lift: LiftDivergence, AtStake: idle * k.computeBusy,
		Evidence:   fmt.Sprintf("%s of the lanes of its instructions are idle, on the other side of a branch or predicated off.", percent(idle)),
		Suggestion: "Make conditions the same for a whole warp: sort or compact the work, so that neighbouring threads take the same path.",
	}
	threads, warps := k.Launch.Block.Size(), k.Launch.WarpsPerBlock()
	if unfilled := 1 - float64(threads)/float64(warps*kernel.WarpSize); unfilled >= idle/2 {
		f.Title = "Part-filled warps"
		f.Evidence = fmt.Sprintf("%s of the lanes of its instructions are idle: a block of %d threads does not fill its %s.", percent(idle), threads, counted(warps, "warp"))
		f.Suggestion = fmt.Sprintf("Launch blocks of %d threads, or another multiple of %d.", warps*kernel.WarpSize, kernel.WarpSize)
	}
	return c.in(f, func(pc culprit) string {
		return fmt.Sprintf("%.1f of %d lanes, in %s runs", ratio(pc.ThreadInstructions, pc.WarpInstructions), kernel.WarpSize, humanize.Comma(pc.WarpInstructions))
	})
}

// contendedAtomics reports whether atomics queue up at a few slices of L2: warps wait for memory, yet little moves.
func (k *subject) contendedAtomics() bool {
	const leastShare = 0.25
	return ratio(k.L2.AtomicSectors, k.L2.ReadSectors+k.L2.WriteSectors) >= leastShare && k.busiest < boundShare && k.memoryWaits() >= 0.5
}

func (k *subject) memoryWaits() float64 {
	return ratio(k.Stalls.Memory+k.Stalls.MemoryQueue+k.Stalls.Drain, k.WarpCycles)
}

func (k *subject) atomics() *Finding {
	if !k.contendedAtomics() {
		return nil
	}
	return k.blame(func(pc *gpu.PCResult) int64 {
		if pc.Sectors > 0 && sass.Decode(pc.Opcode).Effect == sass.Atomic {
			return pc.Sectors
		}
		return 0
	}).in(Finding{
		Kind: Atomics, Title: "Waiting for atomics", Lift: LiftAtomics, AtStake: k.memoryWaits() * (1 - k.busiest),
		Evidence: fmt.Sprintf("Atomics are %s of its traffic to L2, which takes those on one address in turn, and warps spend %s of their time waiting for memory.",
			percent(ratio(k.L2.AtomicSectors, k.L2.ReadSectors+k.L2.WriteSectors)), percent(k.memoryWaits())),
		Suggestion: "Combine values within the warp, or in a copy in shared memory, and send one atomic for each block and address.",
	}, func(pc culprit) string { return humanize.Comma(pc.ThreadInstructions) + " atomics" })
}
