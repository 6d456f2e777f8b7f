package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warpline/warpline/gpu"
)

// wait is a kind of stall that a change to the code can shorten.
type wait struct {
	what   string
	cycles func(gpu.Stalls) int64
	long   int64 // the cycles from which one such wait is more than a few other warps can hide
	lift   Lift
	advice string
}

var waits = [...]wait{
	{"loads", func(s gpu.Stalls) int64 { return s.Memory }, 100, LiftLatency,
		"These use a value that is still on its way. Issue the loads earlier and several at once: unroll the loop, or fetch the next iteration's data first."},
	{"asynchronous copies", func(s gpu.Stalls) int64 { return s.Copies }, 100, LiftLatency,
		"Add a stage to the pipeline, so that each copy starts an iteration earlier."},
	{"barriers", func(s gpu.Stalls) int64 { return s.Barrier }, 50, LiftBarriers,
		"Even out the warps' work between barriers, synchronise less often, or use smaller blocks."},
	{"shared memory", func(s gpu.Stalls) int64 { return s.Shared }, 16, LiftLatency,
		"Load the next values from shared memory into registers before using the last ones."},
	{"earlier results", func(s gpu.Stalls) int64 { return s.Dependency }, 16, LiftArithmetic,
		"These wait for the instruction before. Interleave independent chains, such as several accumulators."},
	{"fences", func(s gpu.Stalls) int64 { return s.Fence }, 100, LiftLatency,
		"Fence once for a batch of writes, and no wider than the readers need."},
	{"stores and the memory queue", func(s gpu.Stalls) int64 { return s.MemoryQueue + s.Drain }, 100, LiftLatency,
		"Use fewer and wider accesses, and give each thread more elements, so that the last stores are a smaller part of its life."},
}

func mainWait(stalls gpu.Stalls) wait {
	return slices.MaxFunc(waits[:], func(a, b wait) int { return cmp.Compare(a.cycles(stalls), b.cycles(stalls)) })
}

func (k *subject) longStalls() *Finding {
	const leastShare = 0.25 // of the warps' time

	// Behind a full resource, stalls are only a symptom.
	if k.busiest >= boundShare || k.contendedAtomics() {
		return nil
	}
	w := mainWait(k.Stalls)
	c := k.blame(func(pc *gpu.PCResult) int64 {
		if cycles := w.cycles(pc.Stalls); cycles >= w.long*pc.WarpInstructions {
			return cycles
		}
		return 0
	})
	share := ratio(c.total, k.WarpCycles)
	if share < leastShare {
		return nil
	}
	return c.in(Finding{
		Kind: LongStalls, Title: "Long waits for " + w.what, Lift: w.lift, AtStake: share * (1 - k.busiest), Suggestion: w.advice,
		Evidence: fmt.Sprintf("Warps spend %s of their time stalled at %d instruction(s), and too few others are ready to fill the gap.", percent(share), len(c.all)),
	}, func(pc culprit) string {
		return fmt.Sprintf("waits %.0f cycles each time, %s of the warps' time", ratio(pc.cost, pc.WarpInstructions), percent(ratio(pc.cost, k.WarpCycles)))
	})
}
