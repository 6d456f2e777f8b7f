package findings

import (
	"fmt"
	"sort"

	"github.com/dustin/go-humanize"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// lowOccupancyShare is the share of warp slots below which a kernel is told so.
const lowOccupancyShare = 0.7

func (k *subject) lowOccupancy() *Finding {
	o, launch := k.Occupancy, k.Launch
	if allResident := launch.Grid.Size() <= o.BlocksPerSM*k.spec.SMs; allResident || o.Theoretical >= lowOccupancyShare || k.busiest >= saturatedShare {
		return nil
	}
	f := Finding{Kind: LowOccupancy, Lift: LiftOccupancy, AtStake: min(1-o.Theoretical, 1-k.busiest)}
	// most finds the largest amount of a resource with which one more block fits, were the other no limit.
	most := func(now int, with func(amount int) kernel.Launch) int {
		return sort.Search(now, func(amount int) bool {
			fits, err := k.spec.Occupancy(with(amount))
			return err != nil || fits.BlocksPerSM <= o.BlocksPerSM
		}) - 1
	}
	bare := launch
	bare.Registers, bare.SharedBytes = 0, 0
	registers := most(launch.Registers, func(n int) kernel.Launch { l := bare; l.Registers = n; return l })
	shared := most(launch.SharedBytes, func(n int) kernel.Launch { l := bare; l.SharedBytes = n; return l })
	var cause string
	switch threads := launch.Block.Size(); {
	case o.Limit == "registers" && registers > 0:
		f.Title, cause = "Low occupancy, for registers", fmt.Sprintf("each thread takes %d registers", launch.Registers)
		f.Suggestion = fmt.Sprintf("At %d registers a thread one more block fits: use __launch_bounds__(%d, %d), or keep fewer values live.",
			registers, threads, o.BlocksPerSM+1)
	case o.Limit == "shared" && shared > 0:
		f.Title, cause = "Low occupancy, for shared memory", fmt.Sprintf("each block takes %s bytes of shared memory", humanize.Comma(int64(launch.SharedBytes)))
		f.Suggestion = fmt.Sprintf("At %s bytes a block one more fits: shrink the tile, or drop a stage.", humanize.Comma(int64(shared)))
	case o.BlocksPerSM == k.spec.SM.MaxBlocks:
		f.Title, cause = "Low occupancy, for small blocks", fmt.Sprintf("that is the most it can, and each has only %d threads", threads)
		f.Suggestion = fmt.Sprintf("Launch blocks of at least %d threads.", (k.spec.SM.MaxWarps+o.BlocksPerSM-1)/o.BlocksPerSM*kernel.WarpSize)
	default:
		f.Title, cause, f.Lift = "Low occupancy, for large blocks", fmt.Sprintf("another of %d threads does not fit", threads), ""
		f.Suggestion = fmt.Sprintf("Launch blocks whose size divides the SM's %d threads.", k.spec.SM.MaxWarps*kernel.WarpSize)
	}
	f.Evidence = fmt.Sprintf("An SM holds %s, %s of its warp slots, because %s.", counted(o.BlocksPerSM, "block"), percent(o.Theoretical), cause)
	return &f
}

func (k *subject) ranWhole() bool { return k.Blocks == int64(k.Launch.Grid.Size()) }

// Wave is how many blocks the GPU runs at once, if every SM has as many of them as the next.
func Wave(spec *gpu.Spec, k *gpu.KernelResult) int64 {
	sms := int64(spec.SMs)
	return sms * max(1, min(int64(k.Occupancy.BlocksPerSM), k.Blocks/sms))
}

func (k *subject) lastWave() *Finding {
	const leastLoss, mostUnexplained = 0.1, 0.3
	wave := Wave(k.spec, k.KernelResult)
	full, last := k.Blocks/wave, k.Blocks%wave
	if full == 0 || last == 0 || !k.ranWhole() {
		return nil
	}
	// Blocks do not really move in step, so the loss is no more than the room that was seen to stand empty.
	slots := float64(wave) * float64(k.Launch.WarpsPerBlock())
	empty := 1 - float64(k.WarpCycles)/slots/k.span
	if k.Blocks <= int64(k.Occupancy.BlocksPerSM*k.spec.SMs) {
		empty = 1 - float64(k.SMCycles)/float64(k.spec.SMs)/k.span
	}
	explained := float64(wave-last) / float64(wave*(full+1))
	loss := min(empty, explained, 1-k.sharedBusy)
	if loss < leastLoss || empty-explained > mostUnexplained { // then the other waves were never full either
		return nil
	}
	return &Finding{
		Kind: LastWave, Title: "A part-filled last wave", Lift: LiftLastWave, AtStake: loss,
		Evidence: fmt.Sprintf("Its %s blocks make %s of %s, and a last one of only %s.",
			humanize.Comma(k.Blocks), counted(int(full), "full wave"), humanize.Comma(wave), humanize.Comma(last)),
		Suggestion: fmt.Sprintf("Divide the work among %s or %s blocks, or among many smaller ones, or run another kernel beside it.",
			humanize.Comma(full*wave), humanize.Comma((full+1)*wave)),
	}
}

func (k *subject) smallGrid() *Finding {
	const leastIdle = 0.25
	idle := 1 - float64(k.Blocks)/float64(k.spec.SMs)
	if idle < leastIdle || !k.ranWhole() {
		return nil
	}
	// More SMs shorten no warp's own waits. They help as far as the few that are used are busy.
	return &Finding{
		Kind: SmallGrid, Title: "Too few blocks", AtStake: idle * k.busiest,
		Evidence:   fmt.Sprintf("With %s, it leaves %d of the %d SMs idle.", counted(int(k.Blocks), "block"), int64(k.spec.SMs)-k.Blocks, k.spec.SMs),
		Suggestion: fmt.Sprintf("Split the work into at least %d blocks, or run other kernels beside it on other streams.", k.spec.SMs),
	}
}
