package replay

import (
	"context"
	"errors"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// Program is [Run] for a caller that advances the device itself, and may give it other work besides.
type Program struct{ runner }

// Start issues the first of some commands. OnKernel is given each launch as it ends.
func Start(ctx context.Context, d *gpu.Device, commands []kernel.Command, onKernel func(Kernel)) (*Program, error) {
	p := &Program{runner{device: d, options: Options{OnKernel: onKernel}, steps: plan(commands, Options{}), queued: map[gpu.WorkID]*step{}}}
	return p, p.issue(ctx)
}

// Owns reports whether some work on the device is the program's.
func (p *Program) Owns(id gpu.WorkID) bool { return p.queued[id] != nil }

// Ended takes the event of work that the program owns, issues what may follow, and reports whether all is done.
func (p *Program) Ended(ctx context.Context, event *gpu.Event) (done bool, err error) {
	p.ended(event)
	err = p.issue(ctx)
	return len(p.queued) == 0, err
}

// Blame names the launch that an error of the device is about, or returns nil if that is none of the program's.
func (p *Program) Blame(err error) error {
	if fault, ok := errors.AsType[*gpu.KernelError](err); ok && p.Owns(fault.Work) {
		return p.queued[fault.Work].blame(fault.Cause)
	}
	return nil
}
