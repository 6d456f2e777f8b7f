// Package crew spreads rounds of small tasks over threads. A round can be over in microseconds, far less than it takes
// to wake a thread, so helpers spin between rounds and sleep only after a long wait.
package crew

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	spinsPerYield   = 1 << 10
	spinsBeforeNap  = 1 << 18
	cacheLinePadded = 128
	// A helper that keeps a round waiting this long has lost its core to another program. Rounds then do without
	// helpers for some times the wait, so that a busy machine is not much slower than one thread.
	longWait, soloFactor = 500 * time.Microsecond, 16
	longestSolo          = 200 * time.Millisecond
)

// Crew is the calling thread, which is worker 0, and its helpers.
type Crew struct {
	shares    []share
	task      func(worker, item int)
	chore     func() bool
	alarm     chan struct{}
	exited    sync.WaitGroup
	soloUntil time.Time

	_       [cacheLinePadded]byte
	pending atomic.Int64
	_       [cacheLinePadded]byte
	napping atomic.Int32
	stopped atomic.Bool
}

// share is a range of items, packed so that one operation claims from it. Its owner takes from the low end, and so
// tends to meet the same items in each round. Others take from the high end.
type share struct {
	bounds atomic.Uint64
	_      [cacheLinePadded - 8]byte
}

// Start makes a crew of the given number of workers. Helpers call chore for as long as it reports that it did
// something, and join in rounds otherwise: a round never waits for a helper that has not taken an item.
func Start(workers int, chore func() bool) *Crew {
	c := &Crew{shares: make([]share, workers), chore: chore, alarm: make(chan struct{}, workers)}
	for worker := 1; worker < workers; worker++ {
		c.exited.Go(func() { c.help(worker) })
	}
	return c
}

// Run calls task once for each item below n, and returns when all are done.
func (c *Crew) Run(n int, task func(worker, item int)) {
	workers := len(c.shares)
	if workers == 1 || n < 2 || c.solo() {
		for item := range n {
			task(0, item)
		}
		return
	}
	c.task = task
	c.pending.Store(int64(n))
	for w := range c.shares {
		c.shares[w].bounds.Store(uint64(n*w/workers) | uint64(n*(w+1)/workers)<<32)
	}
	c.Wake()
	c.work(0)
	for spins := 1; c.pending.Load() > 0; spins++ {
		if spins == 16*spinsPerYield {
			c.waitAtLength()
		}
	}
}

func (c *Crew) waitAtLength() {
	began := time.Now()
	for c.pending.Load() > 0 {
		runtime.Gosched()
	}
	if waited := time.Since(began); waited > longWait {
		c.soloUntil = time.Now().Add(min(soloFactor*waited, longestSolo))
	}
}

func (c *Crew) solo() bool {
	if !c.soloUntil.IsZero() && time.Until(c.soloUntil) < 0 {
		c.soloUntil = time.Time{}
	}
	return !c.soloUntil.IsZero()
}

// Wake rouses any helpers that sleep, because there may be chores again.
func (c *Crew) Wake() {
	for range c.napping.Load() {
		select {
		case c.alarm <- struct{}{}:
		default:
		}
	}
}

// Stop ends the helpers.
func (c *Crew) Stop() {
	if !c.stopped.Swap(true) {
		close(c.alarm)
		c.exited.Wait()
	}
}

func (c *Crew) help(worker int) {
	for spins := 1; !c.stopped.Load(); spins++ {
		switch {
		case c.chore() || c.work(worker):
			spins = 0
		case spins%spinsBeforeNap == 0:
			c.napping.Add(1)
			<-c.alarm
			c.napping.Add(-1)
		case spins%spinsPerYield == 0:
			runtime.Gosched()
		}
	}
}

func (c *Crew) work(worker int) bool {
	done := 0
	for i := range c.shares {
		from := &c.shares[(worker+i)%len(c.shares)]
		for item, ok := from.claim(i == 0); ok; item, ok = from.claim(i == 0) {
			c.task(worker, item)
			done++
		}
	}
	if done > 0 {
		c.pending.Add(int64(-done))
	}
	return done > 0
}

func (s *share) claim(lowEnd bool) (item int, ok bool) {
	for {
		bounds := s.bounds.Load()
		low, high := uint32(bounds), uint32(bounds>>32)
		switch {
		case low >= high:
			return 0, false
		case lowEnd && s.bounds.CompareAndSwap(bounds, bounds+1):
			return int(low), true
		case !lowEnd && s.bounds.CompareAndSwap(bounds, bounds-1<<32):
			return int(high - 1), true
		}
	}
}
