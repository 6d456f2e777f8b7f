// Package replay runs a host program's commands on a device, as the host would issue them.
package replay

import (
	"context"
	"errors"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

const (
	// queueDepth is how far the host runs ahead of the device.
	queueDepth = 256
	// Limits and progress are looked at after this many busy cycles.
	limitCycles    = 100
	progressCycles = 8192
)

// Options changes what a run does. The zero value runs everything.
type Options struct {
	// Select picks the launches to simulate, by their number from 1. Nil picks all.
	Select func(number int, launch kernel.Launch) bool
	// WarmSkipped passes the other launches' accesses through L2, untimed.
	WarmSkipped bool
	// FlushL2 empties L2 after every kernel.
	FlushL2 bool
	Limits  Limits

	// OnKernel is given each launch as it ends.
	OnKernel func(Kernel)
	// OnProgress is told, many times a second, what share of the run is done.
	OnProgress func(done float64)
}

// Limits stop a run early. 0 means no limit.
type Limits struct {
	Cycles             gpu.Cycle `json:"max_cycles,omitempty"`
	ThreadInstructions int64     `json:"max_thread_instructions,omitempty"`
	Blocks             int64     `json:"max_blocks,omitempty"`
}

// Kernel is the result of one launch.
type Kernel struct {
	Number int    // among the launches, from 1
	Cut    bool   // a limit stopped it
	Timing Spread // set by [Measure]
	*gpu.KernelResult
}

// Summary is a whole run.
type Summary struct {
	Start, End gpu.Cycle
	Busy       gpu.Cycle // in which any kernel ran
	Limited    bool      // a limit stopped it
}

// Check refuses commands that cannot run on a GPU, before any time is spent on them.
func Check(spec *gpu.Spec, commands []kernel.Command, options Options) error {
	steps := plan(commands, options)
	if len(steps) == 0 {
		return errors.New("no kernel is selected")
	}
	for _, s := range steps {
		if !s.timed {
			continue
		}
		_, err := spec.Occupancy(s.Launch)
		if err == nil && spec.LacksUnits() {
			err = withKernel(s.Command, spec.CheckUnits)
		}
		if err != nil {
			return s.blame(err)
		}
	}
	return nil
}

// Run issues the commands to an idle device, and returns when they have ended. Launches go to their streams and may
// overlap. A copy, like the blocking call that it stands for, waits for all before it, and all after wait for it.
func Run(ctx context.Context, d *gpu.Device, commands []kernel.Command, options Options) (Summary, error) {
	r := runner{device: d, options: options, steps: plan(commands, options), queued: map[gpu.WorkID]*step{}}
	r.summary.Start, r.blocksLeft = d.Now(), options.Limits.Blocks
	for _, s := range r.steps {
		r.weight += s.weight
	}
	for !r.summary.Limited {
		if err := r.issue(ctx); err != nil {
			return r.summary, err
		}
		if len(r.queued) == 0 {
			break
		}
		if err := r.advance(ctx); err != nil {
			return r.summary, err
		}
	}
	r.summary.End = d.Now()
	return r.summary, nil
}

type span struct{ start, end gpu.Cycle }

type runner struct {
	device  *gpu.Device
	options Options
	steps   []step // not yet issued
	queued  map[gpu.WorkID]*step
	copying bool
	summary Summary
	busy    []span

	weight, weightDone float64
	threadsDone        int64
	blocksLeft         int64
}

// issue gives the device as many commands as may be in flight together.
func (r *runner) issue(ctx context.Context) error {
	for ; len(r.steps) > 0 && !r.copying && len(r.queued) < queueDepth; r.steps = r.steps[1:] {
		s := &r.steps[0]
		if len(r.queued) > 0 && (!s.timed || r.options.FlushL2) {
			break
		}
		switch {
		case s.timed:
			id, err := r.device.Launch(r.open(s))
			if err != nil {
				return s.blame(err)
			}
			r.queued[id] = s
		case s.Open == nil:
			r.queued[r.device.CopyFromHost(0, s.Copy)], r.copying = s, true
		default:
			if err := withKernel(s.Command, func(k kernel.Kernel) error { return r.device.WarmL2With(ctx, k) }); err != nil {
				return err
			}
			r.weightDone += s.weight
		}
	}
	return nil
}

func (r *runner) open(s *step) kernel.Kernel {
	k := &lazyKernel{command: s.Command}
	if r.options.Limits.Blocks > 0 {
		k.blocksLeft = &r.blocksLeft
	}
	return k
}

// advance takes the device to its next event, or to the next look at the limits.
func (r *runner) advance(ctx context.Context) error {
	limits, until := r.options.Limits, r.device.NextActivity()+progressCycles
	if limits.ThreadInstructions > 0 {
		until += limitCycles - progressCycles
	}
	if limits.Cycles > 0 {
		until = min(until, r.summary.Start+min(limits.Cycles, gpu.Never))
	}
	event, err := r.device.Advance(ctx, until)
	if fault, ok := errors.AsType[*gpu.KernelError](err); ok {
		return r.queued[fault.Work].blame(fault.Cause)
	} else if err != nil {
		return err
	}
	if event != nil {
		r.ended(event)
	}
	if r.options.OnProgress != nil || limits != (Limits{}) {
		r.look()
	}
	return nil
}

func (r *runner) ended(event *gpu.Event) {
	s := r.queued[event.Work]
	delete(r.queued, event.Work)
	r.copying, r.weightDone = false, r.weightDone+s.weight
	if event.Kernel == nil {
		return
	}
	r.threadsDone += event.Kernel.ThreadInstructions
	r.summary.Limited = r.options.Limits.Blocks > 0 && r.blocksLeft == 0
	cut := r.summary.Limited && event.Kernel.Warnings.MissingBlocks > 0
	if cut {
		event.Kernel.Warnings.MissingBlocks = 0
	}
	r.report(Kernel{Number: s.number, Cut: cut, KernelResult: event.Kernel})
	if r.options.FlushL2 {
		r.device.FlushL2()
	}
}

func (r *runner) report(k Kernel) {
	start, end := k.Start, k.Start+k.Cycles
	for n := len(r.busy); n > 0 && r.busy[n-1].end > start; n-- { // kernels on other streams overlap this one
		last := r.busy[n-1]
		start, r.busy, r.summary.Busy = min(start, last.start), r.busy[:n-1], r.summary.Busy-(last.end-last.start)
	}
	r.busy, r.summary.Busy = append(r.busy, span{start, end}), r.summary.Busy+end-start
	if r.options.OnKernel != nil {
		r.options.OnKernel(k)
	}
}

func (r *runner) look() {
	running, threads, done := r.device.Running(), r.threadsDone, r.weightDone
	for _, p := range running {
		threads += p.ThreadInstructions
		done += min(1, p.Done) * r.queued[p.Work].weight
	}
	if r.options.OnProgress != nil && r.weight > 0 {
		r.options.OnProgress(done / r.weight)
	}
	limits := r.options.Limits
	if limits.Cycles > 0 && r.device.Now()-r.summary.Start >= limits.Cycles || limits.ThreadInstructions > 0 && threads >= limits.ThreadInstructions {
		r.summary.Limited = true
	}
	for _, p := range running {
		if r.summary.Limited && p.ThreadInstructions+int64(r.device.Now()-p.Start) > 0 {
			r.report(Kernel{Number: r.queued[p.Work].number, Cut: true, KernelResult: r.device.Partial(p.Work)})
		}
	}
}
