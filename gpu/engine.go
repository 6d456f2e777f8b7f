package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warpline/warpline/internal/crew"
)

var (
	errClosed  = errors.New("the device is closed")
	errTooLong = fmt.Errorf("the run is longer than the limit of %d cycles", lastCycle)
)

// maxWindow bounds the crossbar's calendar.
const maxWindow = 1024

// lastCycle leaves room below Never for any latency.
const lastCycle = Never / 2

// engine moves time on in windows. No answer from L2 comes back sooner than a window, so first every SM runs through
// the window alone, and then every channel does. What cannot wait for the window's end (a block's end, a launch) is a
// control point: the SM pauses there, and control points are taken one by one in order of time.
type engine struct {
	now, window, windowStart, windowEnd Cycle
	err                                 error
	clustered                           bool // SMs may write to each other in this window

	crew                *crew.Crew
	threads             int
	requests, replies   crossbar
	smTask, channelTask func(worker, item int)

	due         []*sm // have cycles to run in this window
	paused      []*sm // at a block's end, the first last
	dueChannels []*channel
}

// Advance simulates until some work ends, and returns that event. It returns none if nothing ends before the given
// cycle, which the device has then reached, or if that cycle is [Never] and no work is left.
func (d *Device) Advance(ctx context.Context, until Cycle) (*Event, error) {
	until = min(until, Never)
	for {
		switch {
		case len(d.events) > 0:
			event := d.events[0]
			d.events = slices.Delete(d.events, 0, 1)
			return event, nil
		case d.err != nil:
			return nil, d.err
		case d.now >= until, until == Never && len(d.queues) == 0:
			return nil, nil
		case d.now < d.windowEnd:
			d.continueWindow(until)
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		default:
			d.openWindow(until)
		}
	}
}

// NextActivity is a cycle before which no work can end, or [Never] if nothing at all is going on.
func (d *Device) NextActivity() Cycle {
	if d.now < d.windowEnd || len(d.events) > 0 {
		return d.now
	}
	_, next := d.firstTimer()
	next = min(next, d.port.next(), d.rdma.next, d.requests.next, d.replies.next)
	for _, s := range d.sms {
		next = min(next, s.next)
	}
	for _, ch := range d.channels {
		next = min(next, ch.next.cycle())
	}
	return max(next, d.now)
}

func (d *Device) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *Device) openWindow(until Cycle) {
	start := d.NextActivity()
	if start == Never && len(d.queues) > 0 {
		// Work that waits for reserved SMs or for a signal is not stuck: the caller may yet give them.
		if err := d.deadlock(); until == Never || !errors.Is(err, errNoSM) && !errors.Is(err, errNoSignal) {
			d.fail(err)
			return
		}
	}
	if d.now = min(start, until); d.now > lastCycle {
		d.fail(errTooLong)
	}
	if d.watcher != nil && d.now >= d.nextSample {
		d.sample()
	}
	for d.threads == 1 && d.readSome() { // in bursts, so that parsing does not keep pushing the model out of the host's cache
	}
	d.windowStart, d.windowEnd = start, min(start+d.window, until)
	if d.clustered = slices.ContainsFunc(d.grids, func(g *grid) bool { return !g.shaped || g.launch.Cluster.Size() > 1 }); d.clustered {
		d.windowEnd = min(d.windowEnd, start+Cycle(d.spec.Async.ClusterCycles))
	}
	for _, w := range d.active {
		if w.timer > start { // so that no SM has run past a launch that could use it
			d.windowEnd = min(d.windowEnd, w.timer)
		}
	}
	if d.now == d.windowEnd {
		return
	}
	for _, s := range d.sms {
		if s.next < d.windowEnd {
			s.woken, d.due = true, append(d.due, s)
		}
	}
}

// continueWindow runs the SMs as far as they can go, and then takes one control point, or else closes the window.
func (d *Device) continueWindow(until Cycle) {
	d.runSMs()
	transfer, transferAt := d.port.run(&d.hardware, min(d.windowEnd, until))
	d.rdma.run(&d.hardware, min(d.windowEnd, until))
	timed, timerAt := d.firstTimer()
	blockAt := Never
	if n := len(d.paused); n > 0 {
		blockAt = d.paused[n-1].freeAt
	}
	switch at := min(blockAt, transferAt, timerAt); {
	case at >= d.windowEnd && d.windowEnd <= until:
		d.runMemory()
		d.now = d.windowEnd
	case at >= until:
		d.now = until
	case at == blockAt:
		d.now = at
		s := d.paused[len(d.paused)-1]
		d.paused = d.paused[:len(d.paused)-1]
		d.blockEnded(s)
	case at == transferAt:
		d.now = max(d.now, at)
		d.port.remove()
		d.finish(transfer, Event{})
	default:
		d.now = at
		d.fire(timed)
	}
}

// wakeSM has an SM run in this window, after a change from outside.
func (d *Device) wakeSM(s *sm) {
	if !s.woken && s.next < d.windowEnd {
		s.woken = true
		d.due = append(d.due, s)
		d.paused = slices.DeleteFunc(d.paused, func(other *sm) bool { return other == s })
	}
}

func (d *Device) runSMs() {
	d.crew.Run(len(d.due), d.smTask)
	for _, s := range d.due {
		s.woken = false
		if s.err != nil {
			d.fail(s.err)
		}
		if s.freeAt < d.windowEnd {
			i, _ := slices.BinarySearchFunc(d.paused, s, func(a, b *sm) int { return cmp.Or(cmp.Compare(b.freeAt, a.freeAt), b.id-a.id) })
			d.paused = slices.Insert(d.paused, i, s)
		}
	}
	d.due = d.due[:0]
}

func (d *Device) runSM(worker, item int) { d.due[item].run(worker, d.windowEnd) }

// runMemory takes the window's requests to the slices, runs the channels, and brings the replies back.
func (d *Device) runMemory() {
	if d.clustered {
		d.deliverMail()
	}
	d.requests.run(d.windowStart, d.windowEnd)
	d.requests.takeReached(func(slice int) { d.channels[slice/d.spec.L2.SlicesPerChannel].next = d.windowStart.ticks() })
	d.dueChannels = d.dueChannels[:0]
	for _, ch := range d.channels {
		if ch.next < d.windowEnd.ticks() {
			d.dueChannels = append(d.dueChannels, ch)
		}
	}
	d.crew.Run(len(d.dueChannels), d.channelTask)
	d.replies.run(d.windowStart, d.windowEnd)
	d.replies.takeReached(func(client int) {
		if client == len(d.sms) {
			d.port.link.timeReply()
			return
		} else if client > len(d.sms) {
			l := &d.rdma.links[client-len(d.sms)-1]
			l.timeReply()
			d.rdma.next = min(d.rdma.next, l.replyAt)
			return
		}
		s := d.sms[client]
		s.link.timeReply()
		s.next = min(s.next, s.link.replyAt)
	})
}

func (d *Device) runChannel(_, item int) { d.dueChannels[item].run(d.windowEnd.ticks()) }
