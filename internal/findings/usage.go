package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/warpline/warpline/gpu"
)

// Use is how busy a resource was, from the kernel's first instruction to its end. A part of an SM counts only while
// that SM had a block.
type Use struct {
	Resource string  `json:"resource"`
	Busy     float64 `json:"busy"` // a share of 1

	lift   Lift
	advice string
}

// subject is a launch under examination.
type subject struct {
	*gpu.KernelResult
	spec *gpu.Spec
	span float64 // the cycles from its first instruction
	// The shares of its time before that, and after.
	launchShare, waitShare, workShare float64

	usage                                     []Use
	busiest, memoryBusy, lsuBusy, computeBusy float64
	sharedBusy                                float64 // of what all SMs share
}

// LaunchCycles is the time from a launch to its first instruction, on an idle GPU.
func LaunchCycles(spec *gpu.Spec, blocks int) float64 {
	l := &spec.Launch
	return float64(l.LatencyCycles) + float64(l.LatencyPerBlockCycles)*float64(blocks) + float64(l.BlockLatencyCycles)
}

func newSubject(spec *gpu.Spec, result *gpu.KernelResult) *subject {
	k := &subject{KernelResult: result, spec: spec}
	cycles := float64(max(1, k.Cycles))
	k.span = max(1, cycles-LaunchCycles(spec, k.Launch.Grid.Size())-float64(k.Neighbours.WaitCycles))
	k.waitShare, k.workShare = float64(k.Neighbours.WaitCycles)/cycles, k.span/cycles
	k.launchShare = 1 - k.waitShare - k.workShare

	use := func(resource string, busy float64, lift Lift, advice string) float64 {
		if busy = rounded(min(1, busy)); busy > 0 {
			k.usage = append(k.usage, Use{resource, busy, lift, advice})
		}
		return busy
	}
	// Memory is as busy for this kernel as all who use it make it.
	ofPeak := func(r gpu.Rate, othersSectors int64) float64 {
		return float64(r.Count+othersSectors*gpu.SectorBytes) / k.span * spec.ClockMHz / 1000 / r.Peak
	}
	dram, l2 := ofPeak(k.Rates.DRAM, k.Neighbours.DRAMReadSectors+k.Neighbours.DRAMWriteSectors), ofPeak(k.Rates.L2, k.Neighbours.L2Sectors)
	k.sharedBusy = max(dram, l2)
	smCycles := float64(max(1, k.SMCycles))
	port := float64(max(k.L2.ReadSectors-k.L2.FarSectors, k.L2.WriteSectors)*gpu.SectorBytes) / spec.Crossbar.BytesPerCycle / smCycles
	k.lsuBusy = use("L1 and shared memory", float64(k.UnitCycles.LSU)/smCycles, "",
		"Keep reused values in registers, and move 16 bytes a lane with vector loads and stores.")
	k.memoryBusy = max(k.lsuBusy,
		use("DRAM bandwidth", dram, LiftDRAM,
			"Move fewer bytes: fuse this kernel with its neighbours, use narrower types, or tile it so that data is reused while it is in L2."),
		use("L2 bandwidth", max(l2, port), LiftL2,
			"Ask L2 for less: give each block a larger tile, and reuse it from shared memory or registers."))

	slots := smCycles * float64(spec.SM.SubCores)
	unit := func(name string, busy int64, advice string) float64 {
		return use(name+" units", float64(busy)/slots, LiftArithmetic, advice)
	}
	u := &k.UnitCycles
	k.computeBusy = max(
		use("instruction issue", float64(k.WarpInstructions)/slots, "", "Run fewer instructions: unroll loops, hoist address arithmetic, and use vector accesses."),
		unit("ALU", u.ALU, "Cut integer and compare instructions: hoist index arithmetic out of loops, and use 32-bit indices."),
		unit("FMA", u.FMA, "Do less arithmetic, or do it in packed half precision or on the tensor cores."),
		unit("FP64", u.FP64, "Use float where double is not needed, and look for constants that lack their f suffix."),
		unit("special-function", u.SFU, "Cut divisions, roots, transcendentals and conversions, or move them out of loops."),
		unit("tensor", u.Tensor, "Only narrower inputs, sparsity or fewer products will make it much faster."),
		unit("branch", u.Branch, "Unroll loops, and replace short branches with selects."),
		unit("texture", u.Texture, "Read data that needs no filtering with plain loads."),
		unit("shuffle and constant", u.Misc, "Cut shuffles and constant loads: combine more values in a thread before they cross lanes."))

	blocks, launch := float64(k.Blocks), &spec.Launch
	replaced := max(0, blocks/float64(spec.SMs*max(1, k.Occupancy.BlocksPerSM))-1)
	use("block dispatch", max((blocks/float64(spec.GPCs)-1)*launch.BlockIntervalCycles, replaced*float64(launch.BlockLatencyCycles))/k.span, LiftLaunch,
		"Its blocks end almost as soon as they start: launch fewer, and have each loop over more elements.")

	slices.SortStableFunc(k.usage, func(a, b Use) int { return cmp.Compare(b.Busy, a.Busy) })
	if len(k.usage) > 0 {
		k.busiest = k.usage[0].Busy
	}
	return k
}

const (
	// boundShare is the use above which a resource is taken as the limit. Real kernels seldom pass 90% of a peak.
	boundShare = 0.6
	// saturatedShare is the use above which more warps or shorter waits cannot help much.
	saturatedShare = 0.8
)

func (k *subject) limit() (string, Finding) {
	switch {
	case k.launchShare >= 0.5:
		return "launch", Finding{
			Kind: Limit, Title: "Limited by its launch", Lift: LiftLaunch, AtStake: rounded(k.launchShare),
			Evidence:   fmt.Sprintf("%s of its %.2f µs pass before the first instruction.", percent(k.launchShare), k.TimeUS),
			Suggestion: "Fuse it with its neighbours, or give each launch more work.",
		}
	case k.waitShare >= 0.5:
		return "other kernels", Finding{
			Kind: Limit, Title: "Limited by other kernels",
			Evidence:   fmt.Sprintf("%s of its %.2f µs pass before any SM has room for its first block.", percent(k.waitShare), k.TimeUS),
			Suggestion: "Streams overlap only where room is left: launch it first, or give the kernels before it fewer blocks.",
		}
	case k.busiest >= boundShare:
		top := k.usage[0]
		evidence := fmt.Sprintf("It reaches %s of the peak of %s once it has started", percent(top.Busy), top.Resource)
		if others := k.Neighbours.L2Sectors; (top.lift == LiftDRAM || top.lift == LiftL2) && others > (k.L2.ReadSectors+k.L2.WriteSectors)/10 {
			evidence += ", together with other kernels and transfers"
		}
		if len(k.usage) > 1 {
			evidence += fmt.Sprintf("; the next busiest is %s, at %s", k.usage[1].Resource, percent(k.usage[1].Busy))
		}
		return top.Resource, Finding{Kind: Limit, Title: "Limited by " + top.Resource, Evidence: evidence + ".", Suggestion: top.advice, Lift: top.lift}
	}
	w := mainWait(k.Stalls)
	evidence := fmt.Sprintf("Warps spend %s of their time waiting for %s", percent(ratio(w.cycles(k.Stalls), k.WarpCycles)), w.what)
	if len(k.usage) > 0 {
		evidence += fmt.Sprintf(", and nothing is busier than %s, at %s", k.usage[0].Resource, percent(k.busiest))
	}
	return "latency", Finding{Kind: Limit, Title: "Limited by latency", Evidence: evidence + ".", Lift: w.lift,
		Suggestion: "Have more work in flight: more warps on each SM, or more independent instructions in each warp."}
}

func ratio(part, whole int64) float64 { return float64(part) / float64(max(1, whole)) }

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func counted(n int, noun string) string { return english.Plural(n, noun, "") }

func rounded(share float64) float64 { return math.Round(share*1000) / 1000 }
