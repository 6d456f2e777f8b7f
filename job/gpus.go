package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/gpu"
)

// gpus keeps the devices and the clock in step. The devices go first, by up to a stride, so whatever they do reaches
// the clock at its exact time. What the clock hands a device that is ahead takes effect when that has got to. So a
// device without kernels, for which short steps are cheap, is kept from passing the clock's next event.
type gpus struct {
	devices []*device
	stride  clock.Time
	threads int
	horizon clock.Time // that the clock may reach
}

func (t *trial) attach(devices []*device, options *Options) {
	t.gpus = gpus{devices: devices, stride: options.Stride, threads: options.Threads, horizon: clock.Never}
	for _, d := range devices {
		r := &t.members[d.number]
		r.device, t.fabric.Memory = d, t
		d.ClearSignals()
		d.deviceState = deviceState{
			trial: t, rank: r, zero: d.Now(), quiet: clock.Never,
			reservations: map[gpu.WorkID]func([]int){}, accesses: map[int]clock.Handler{},
		}
	}
}

// eventsPerLook is how often the clock stops for a look at the context and the progress.
const eventsPerLook = 4096

// simulate runs until nothing is left to happen.
func (t *trial) simulate() {
	for !t.failed() {
		events := 0
		for ; events < eventsPerLook && t.clock.Next() <= t.horizon && !t.failed() && t.clock.Step(); events++ {
		}
		if err := context.Cause(t.ctx); err != nil {
			t.err = err
		}
		if t.progress != nil {
			t.progress(1 - float64(t.left)/float64(len(t.activities)))
		}
		switch {
		case events == eventsPerLook || t.failed():
		case t.horizon == clock.Never:
			return
		default:
			t.advanceDevices()
		}
	}
}

func (t *trial) advanceDevices() {
	end := t.horizon + t.stride
	var group errgroup.Group
	group.SetLimit(t.threads)
	var scratch [defaultSimulated]*device
	advanced := scratch[:0]
	for _, d := range t.devices {
		until := d.cycleAt(end)
		if len(d.programs) == 0 {
			until = d.cycleAt(min(end, t.clock.Next())) + 1
		}
		if d.event != nil || d.quiet > end || d.cycleAt(d.quiet) > until {
			continue
		}
		if advanced = append(advanced, d); len(d.programs) == 0 || t.threads == 1 {
			d.advance(until)
		} else {
			group.Go(func() error { d.advance(until); return nil })
		}
	}
	_ = group.Wait() // each device keeps its own error
	for _, d := range advanced {
		t.collect(d)
	}
	t.horizon = clock.Never
	for _, d := range t.devices {
		t.horizon = min(t.horizon, d.quiet)
	}
}

// collect puts on the clock what a device has done.
func (t *trial) collect(d *device) {
	if d.err != nil {
		t.err = cmp.Or(t.err, d.explain(d.err))
		return
	}
	at := func(c gpu.Cycle) clock.Time { return max(t.clock.Now(), d.timeOf(c)) }
	d.notices = d.TakeNotices(d.notices[:0])
	for _, n := range d.notices {
		if n.Kind == gpu.AccessEnded {
			t.clock.At(at(n.At), d.accesses[n.Access])
			delete(d.accesses, n.Access)
		} else {
			p := d.owner(n.Work)
			t.clock.At(at(n.At), clock.Func(func() { p.notice(n) }))
		}
	}
	if d.quiet = at(d.NextActivity()); d.event != nil {
		d.quiet = at(d.event.End)
		t.clock.At(d.quiet, d)
	}
	if len(d.programs) == 0 {
		return
	}
	if since, starved := d.Starved(); !starved && d.starving { // another kernel's launch has ended
		d.feed()
	} else if starved && !d.starving {
		d.starving = true
		wakings := d.wakings
		t.clock.At(at(since), clock.Func(func() {
			if d.wakings == wakings {
				d.rank.count(starving, 1, t.clock.Now())
			}
		}))
	}
}

// explain names the step that a device's error is about.
func (d *device) explain(err error) error {
	for _, p := range d.programs {
		if fault := p.Blame(err); fault != nil {
			return p.node.blame(fmt.Errorf("rank %d: %w", d.number, fault))
		}
	}
	return err
}

// stuckKernel returns the fault of a kernel whose warps wait for each other, if there is one.
func (t *trial) stuckKernel() error {
	for _, d := range t.devices {
		if _, err := d.Advance(t.ctx, d.Now()+1); errors.As(err, new(*gpu.KernelError)) {
			return d.explain(err)
		}
	}
	return nil
}
