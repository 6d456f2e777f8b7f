package job

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

// device is a rank's GPU, simulated in full. It outlasts a trial, so that its caches can be warm in the next.
type device struct {
	*gpu.Device
	number int // of its rank
	deviceState
}

// deviceState is what a device has in one trial.
type deviceState struct {
	trial *trial
	rank  *rank
	zero  gpu.Cycle // at the trial's start
	// quiet is a time before which it does nothing that others can see. It is never if it has nothing to do.
	quiet clock.Time

	programs     []*program
	reservations map[gpu.WorkID]func(sms []int)
	accesses     map[int]clock.Handler
	lastAccess   int
	wakings      int // that make an earlier sight of starving SMs stale
	starving     bool

	// What its last advance came to. It goes no further until the clock has reached the event.
	event   *gpu.Event
	err     error
	notices []gpu.Notice
}

func (d *device) cyclesIn(t clock.Time) float64 { return float64(t.Micros()) * d.Spec().ClockMHz }

// cycleAt is the first cycle that is not before a time. It undoes timeOf.
func (d *device) cycleAt(t clock.Time) gpu.Cycle {
	const rounding = 1e-4
	return d.zero + gpu.Cycle(math.Ceil(d.cyclesIn(t)-rounding))
}

func (d *device) timeOf(c gpu.Cycle) clock.Time {
	if c == gpu.Never {
		return clock.Never
	}
	return clock.Time(float64(c-d.zero) * float64(clock.Microsecond) / d.Spec().ClockMHz)
}

// lastCycle is some hours, and well within what a device can count.
const lastCycle = gpu.Never / 4

// rouse brings a device that has had nothing to do up to the clock, ready for a change from outside.
func (d *device) rouse() {
	t := d.trial
	if now := d.cycleAt(t.clock.Now()); now > lastCycle {
		t.err = cmp.Or(t.err, fmt.Errorf("the job runs past the limit of %d cycles for a simulated GPU", lastCycle))
	} else if d.event == nil && d.Now() < now {
		if d.advance(min(now, d.NextActivity())); d.err != nil || d.event != nil {
			t.collect(d)
		}
	}
	d.quiet = min(d.quiet, max(t.clock.Now(), d.timeOf(d.Now())))
	t.horizon = min(t.horizon, d.quiet)
}

func (d *device) advance(until gpu.Cycle) { d.event, d.err = d.Advance(d.trial.ctx, until) }

func (d *device) start(p *program, commands []kernel.Command, onKernel func(replay.Kernel)) (err error) {
	d.rouse()
	d.feed()
	d.programs = append(d.programs, p)
	p.Program, err = replay.Start(d.trial.ctx, d.Device, commands, onKernel)
	return err
}

func (d *device) owner(id gpu.WorkID) *program {
	return d.programs[slices.IndexFunc(d.programs, func(p *program) bool { return p.Owns(id) })]
}

// reservationStream lies above those of kernels, and each reservation has a stream of its own from there.
const reservationStream = 1 << 62

func (d *device) reserve(count int, granted func(sms []int)) error {
	d.rouse()
	d.lastAccess++
	id, err := d.Reserve(reservationStream+uint64(d.lastAccess), count)
	d.reservations[id] = granted
	return err
}

func (d *device) release(sms []int) {
	d.rouse()
	d.feed()
	d.Release(sms)
}

func (d *device) signal(address, amount uint64) (woke bool) {
	d.rouse()
	if woke = d.Signal(address, amount); woke {
		d.feed()
	}
	return woke
}

// feed ends a time in which the SMs only waited for signals.
func (d *device) feed() {
	d.wakings++
	d.starving = false
	d.rank.count(starving, -d.rank.open[starving], d.trial.clock.Now())
}

var origins = [...]gpu.Origin{fabric.Inside: gpu.Inside, fabric.Outside: gpu.Outside, fabric.Local: gpu.Local}

// Access implements [fabric.Memory]. The memory of a rank that is not simulated keeps pace with anything.
func (t *trial) Access(a fabric.Access, done clock.Handler) {
	d := t.members[a.Rank].device
	if d == nil {
		done.Fire()
		return
	}
	d.rouse()
	d.lastAccess++
	rows := &t.tags[a.Tag]
	if d.Access(gpu.Access{
		Span: kernel.Span{Address: a.Address, Bytes: uint64(a.Bytes)}, RowBytes: rows.rowBytes, Pitch: rows.pitch, Write: a.Write,
		Origin: origins[a.Origin], Start: d.zero + gpu.Cycle(d.cyclesIn(a.Start)), Length: d.cyclesIn(a.Length), Posted: a.Posted, ID: d.lastAccess,
	}) {
		done.Fire()
	} else {
		d.accesses[d.lastAccess] = done
	}
}

// Fire takes the event that the device stopped at.
func (d *device) Fire() {
	event, t := d.event, d.trial
	d.event = nil
	d.rouse()
	d.feed()
	if granted := d.reservations[event.Work]; granted != nil {
		delete(d.reservations, event.Work)
		granted(event.SMs)
		return
	}
	p := d.owner(event.Work)
	done, err := p.Ended(t.ctx, event)
	if t.fail(p.activity, err); done {
		d.programs = slices.DeleteFunc(d.programs, func(other *program) bool { return other == p })
		p.note(mark{kind: endMark})
		p.close()
	}
}
