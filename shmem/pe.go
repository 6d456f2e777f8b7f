package shmem

import (
	"fmt"
	"iter"
	"runtime/debug"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
)

// PE is one thread of a processing element. The operations that it inherits use its default context.
//
// A thread runs ahead of the clock for as long as it only computes and issues operations, and lets the clock catch up
// before it looks at memory.
type PE struct {
	Context

	w       *World
	process *process
	now     clock.Time
	ahead   int // operations issued since the clock last caught up
	resume  func() (struct{}, bool)
	yield   func(struct{}) bool
	stop    func()
	index   int // in World.threads
	tag     int32

	barrierContext *Context // apart, so that a quiet does not wait for the signals of a barrier
	wait           condition
	awaited        int   // blocking operations in flight
	fetched        int64 // by the last of them
	deferred       int   // signals that wait for this thread to make progress
	computing      clock.Time
	pollEpoch      int
	rereads        rereads
	trace          threadTrace
}

// maxAhead keeps the event queue short, yet spares most operations a switch of threads.
const maxAhead = 16

// maxTime leaves the clock room for any operation that starts before it.
const maxTime = 30 * 24 * 3600 * clock.Second

// Number is this PE's number, from 0.
func (pe *PE) Number() int { return pe.process.number }

// World is the team of all PEs.
func (pe *PE) World() *Team { return pe.process.world }

// Machine is the system that the program runs on.
func (pe *PE) Machine() *fabric.Spec { return pe.w.fabric.Spec() }

// Provider is what carries operations to a PE.
func (pe *PE) Provider(target int) *Provider { return &pe.pathTo(target).Provider }

// TimingOnly reports whether the run moves no payload.
func (pe *PE) TimingOnly() bool { return pe.w.config.TimingOnly }

// Now is this thread's simulated time.
func (pe *PE) Now() clock.Time { return pe.now }

// Compute spends time outside the library.
func (pe *PE) Compute(d clock.Time) {
	if d < 0 || d > maxTime-pe.now {
		pe.misuse("Compute needs a time from 0 to what is left of 30 days, not %v", d)
	}
	if pe.deferred == 0 {
		pe.now += d
		return
	}
	pe.catchUp()
	pe.now += d
	pe.computing = pe.now
}

// Suspend blocks until something else on the clock, such as a kernel, is done. It calls start at this thread's time,
// which must see to it that done fires once.
func (pe *PE) Suspend(start func(done clock.Handler)) {
	pe.catchUp()
	start(clock.Func(func() { pe.wake(pe.w.clock.Now()) }))
	pe.park()
}

// Parallel runs n threads of this PE, each with a default context of its own, and returns when all have.
// A thread's operations are not complete until it calls Quiet.
func (pe *PE) Parallel(n int, body func(i int, thread *PE)) {
	if n < 1 {
		return
	}
	running := n
	for i := range n {
		child := pe.w.startThread(pe.process, pe.now, func(child *PE) {
			body(i, child)
			pe.w.checker.end(child, pe)
			pe.now = max(pe.now, child.now)
			if running--; running == 0 {
				pe.wake(pe.now)
			}
		})
		child.tag = pe.tag
		pe.w.checker.begin(child, pe)
	}
	pe.wait.joining = true
	pe.park()
	pe.wait.joining = false
}

// Fail ends the run with an error.
func (pe *PE) Fail(err error) {
	pe.w.abort(fmt.Errorf("PE %d: %w", pe.Number(), err))
	panic(unwind{})
}

// unwind is the panic that ends a thread early.
type unwind struct{}

func (w *World) startThread(p *process, at clock.Time, body func(*PE)) *PE {
	pe := &PE{w: w, process: p, now: at, index: len(w.threads), pollEpoch: -1}
	pe.pe, pe.wait.words = pe, pe.wait.one[:0]
	w.threads = append(w.threads, pe)
	pe.resume, pe.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (unwind{}) {
				w.abort(fmt.Errorf("PE %d panicked: %v\n%s", p.number, r, debug.Stack()))
			}
		}()
		pe.yield = yield
		body(pe)
		last := w.threads[len(w.threads)-1]
		w.threads[pe.index], last.index = last, pe.index
		w.threads = w.threads[:len(w.threads)-1]
		w.end = max(w.end, pe.now)
	})
	pe.wake(at)
	return pe
}

// stopThreads ends those that are left and, if asked, says where each was waiting.
func (w *World) stopThreads(describe bool) []Access {
	threads := slices.Clone(w.threads)
	slices.SortStableFunc(threads, func(a, b *PE) int { return a.Number() - b.Number() })
	var stuck []Access
	for _, pe := range threads {
		pe.stop()
		if describe && !pe.wait.joining {
			stuck = append(stuck, pe.describeWait())
		}
	}
	w.threads = nil
	return stuck
}

// resumption is a thread as an event.
type resumption PE

func (r *resumption) Fire() {
	if r.w.err == nil {
		r.resume()
	}
}

// Warm implements [clock.Warmer].
func (r *resumption) Warm(second bool) int {
	if !second {
		return int(r.now) + r.index + len(r.wait.words) + len(r.wait.one[0].memory) + r.awaited
	}
	if word := r.wait.one[0].memory; word != nil {
		return int(word[0]) + r.process.node
	}
	return 0
}

func (pe *PE) wake(at clock.Time) { pe.w.clock.At(max(at, pe.now), (*resumption)(pe)) }

func (pe *PE) park() {
	if !pe.yield(struct{}{}) {
		pe.wait.site = here()
		panic(unwind{})
	}
	pe.now, pe.ahead = pe.w.clock.Now(), 0
}

func (pe *PE) catchUp() {
	if pe.now > pe.w.clock.Now() || pe.ahead > 0 {
		pe.wake(pe.now)
		pe.park()
	}
}

func (pe *PE) pathTo(target int) *path {
	w := pe.w
	if uint(target) >= uint(len(w.processes)) {
		pe.misuse("%v", noSuchPE(target, len(w.processes)))
	}
	if w.processes[target].node == pe.process.node {
		return &w.node
	}
	return &w.network
}
