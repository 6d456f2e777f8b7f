package job

import (
	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/shmem"
)

// outbox sends the puts of one activity's kernels. The activity ends when they have, and all its puts are complete.
type outbox struct {
	trial   *trial
	sender  *activity
	waiting []kernel.Put
	open    bool // it has a thread
	closed  bool
	wake    clock.Handler
}

func (o *outbox) put(p kernel.Put) {
	t, a := o.trial, o.sender
	a.rank.count(communicating, 1, t.clock.Now()) // until it arrives
	if o.waiting = append(o.waiting, p); !o.open {
		o.open = true
		t.world.Go(a.rank.number, o.serve)
	}
	o.rouse()
}

func (o *outbox) rouse() {
	if wake := o.wake; wake != nil {
		o.wake = nil
		wake.Fire()
	}
}

// close is called as the last kernel ends.
func (o *outbox) close() {
	t, a := o.trial, o.sender
	a.rank.count(computing, -1, t.clock.Now())
	if o.closed = true; !o.open {
		t.finish(a)
		return
	}
	a.rank.count(communicating, 1, t.clock.Now())
	o.rouse()
}

func (o *outbox) serve(pe *shmem.PE) {
	t, a := o.trial, o.sender
	// Within a node, the SM that puts stores the bytes itself.
	c := pe.NewContext(shmem.ContextOptions{Shared: true, StoreRate: t.machine.System.Processor.CoreCopy})
	for len(o.waiting) > 0 || !o.closed {
		if len(o.waiting) == 0 {
			pe.Suspend(func(done clock.Handler) {
				if o.wake = done; len(o.waiting) > 0 || o.closed {
					o.rouse()
				}
			})
			continue
		}
		p := o.waiting[0]
		o.waiting = o.waiting[1:]
		pe.SetTag(t.tagFor(tag{a.node, true, p.RowBytes, p.Pitch}))
		bytes := int(p.Bytes())
		t.send(c, t.at(p.Target, bytes), t.at(p.Source, bytes), p.Signal, a.node.teams.ahead(a.rank.number, p.Ahead))
	}
	c.Quiet()
	t.finishAt(max(pe.Now(), t.clock.Now()), a, communicating)
}
