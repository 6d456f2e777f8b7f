package gpu

import (
	"cmp"
	"slices"

	"github.com/warpline/warpline/kernel"
)

// NoticeKind says what a [Notice] tells of.
type NoticeKind uint8

// The kinds of notice.
const (
	AccessEnded NoticeKind = iota
	PutStarted
	WaitPassed
)

// Notice is something that other GPUs or the fabric may need to know. Unlike an [Event], it does not stop the device.
type Notice struct {
	At     Cycle
	Kind   NoticeKind
	Access int    // the ID of the one that ended
	Work   WorkID // the kernel that put or waited
	Put    kernel.Put
	Wait   kernel.Wait
}

// TakeNotices appends the notices since the last call, in order of time. The last may be a window later than [Device.Now].
func (d *Device) TakeNotices(notices []Notice) []Notice {
	first := len(notices)
	notices, d.rdma.notices = append(notices, d.rdma.notices...), d.rdma.notices[:0]
	for _, s := range d.sms {
		if r := s.remote; r != nil {
			notices, r.notices = append(notices, r.notices...), r.notices[:0]
		}
	}
	slices.SortStableFunc(notices[first:], func(a, b Notice) int { return cmp.Compare(a.At, b.At) })
	return notices
}

// remoteWork is what the warps of one SM have to do with other GPUs.
type remoteWork struct {
	notices []Notice
	waiters []signalWaiter
}

type signalWaiter struct {
	kernel.Wait
	gate gate
}

func (s *sm) notify(w *warp, n Notice) {
	n.Work = w.tenant.grid.work.id
	s.remote.notices = append(s.remote.notices, n)
}

func (s *sm) startPut(w *warp, put kernel.Put, now Cycle) {
	s.remote = cmp.Or(s.remote, new(remoteWork))
	s.notify(w, Notice{At: now, Kind: PutStarted, Put: put})
}

func (s *sm) waitForSignal(w *warp, until kernel.Wait, now Cycle) {
	s.remote = cmp.Or(s.remote, new(remoteWork))
	x := signalWaiter{Wait: until}
	if x.gate.hold(w, stallMemory); s.signals[until.Signal] >= until.AtLeast {
		s.pass(&x, now, now)
	} else {
		s.remote.waiters = append(s.remote.waiters, x)
	}
}

// pass lets a warp go on after the poll that finds its signal, which is a load from L2.
func (s *sm) pass(x *signalWaiter, polled, now Cycle) {
	s.notify(x.gate.first, Notice{At: polled, Kind: WaitPassed, Wait: x.Wait})
	s.signal(&x.gate, polled+Cycle(s.spec.L2.LatencyCycles+s.spec.L1.BypassLatencyCycles), now)
}

// Signal adds to one of the counters that kernels wait for, and reports whether that let a warp go on.
func (d *Device) Signal(address, amount uint64) (woke bool) {
	d.signals[address] += amount
	count := d.signals[address]
	for _, s := range d.sms {
		if s.remote == nil {
			continue
		}
		s.remote.waiters = slices.DeleteFunc(s.remote.waiters, func(x signalWaiter) bool {
			if x.Signal != address || count < x.AtLeast {
				return false
			}
			s.pass(&x, max(d.now, s.now), s.now)
			s.next, woke = min(s.next, s.freeAt, s.nextEvent()), true
			d.wakeSM(s)
			return true
		})
	}
	return woke
}

// ClearSignals sets every counter to 0.
func (d *Device) ClearSignals() { clear(d.signals) }

func (s *sm) awaitsSignal() bool { return s.remote != nil && len(s.remote.waiters) > 0 }

// Starved reports whether the SMs can do nothing more until a [Device.Signal], and since when.
func (d *Device) Starved() (since Cycle, starved bool) {
	for _, s := range d.sms {
		if s.next != Never || s.link.credits < d.spec.Crossbar.Credits {
			return 0, false
		}
		since, starved = max(since, s.now), starved || s.awaitsSignal()
	}
	return since, starved
}
