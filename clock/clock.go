package clock

import (
	"fmt"
	"math/bits"
	"slices"
)

// A Handler is what happens at an event. A long-lived object that implements it is scheduled without allocation.
type Handler interface{ Fire() }

// A Warmer is a [Handler] that can fetch what it will need into the host's cache. A large simulation spends most of its
// time waiting for memory, one miss after another; the clock has a batch of coming events wait side by side instead.
type Warmer interface {
	// Warm reads memory and changes nothing. The first pass reads the handler itself, the second what that points to.
	// The result only keeps the reads from being optimised away.
	Warm(second bool) int
}

// Func makes a function a [Handler].
type Func func()

// Fire calls f.
func (f Func) Fire() { f() }

const (
	digitBits = 6
	digits    = 1 << digitBits
	levels    = (63 + digitBits - 1) / digitBits
)

type event struct {
	at      Time
	handler Handler
}

type bucket struct {
	events   []event
	earliest Time
}

// Clock fires events in order of time, and those of one time in the order they were scheduled.
// The zero value is a clock at time 0. It is not safe for concurrent use.
//
// The queue is a radix heap: an event is filed under the highest digit in which its time differs from that of the
// last event fired. It moves a few times in its life, however many others wait.
type Clock struct {
	now      Time
	origin   Time // the time of the events in due, which the buckets are relative to
	pending  int
	due      []event
	fired    int  // how many of due are done
	warmed   Time // events up to this have been offered a [Warmer] call
	sink     int
	occupied [levels]uint64
	buckets  [levels][digits]bucket
}

// Now is the current time.
func (c *Clock) Now() Time { return c.now }

// Pending counts the events that have yet to fire.
func (c *Clock) Pending() int { return c.pending }

// At schedules h for a time. It panics if that time has passed.
func (c *Clock) At(at Time, h Handler) {
	if at < c.now {
		panic(fmt.Sprintf("clock: an event at %v was scheduled at %v", at, c.now))
	}
	c.pending++
	c.file(event{at, h})
}

// After schedules h for a delay from now.
func (c *Clock) After(delay Time, h Handler) { c.At(c.now+delay, h) }

func (c *Clock) file(e event) {
	if e.at == c.origin {
		c.due = append(c.due, e)
		return
	}
	level := uint(bits.Len64(uint64(e.at^c.origin))-1) / digitBits
	digit := uint64(e.at) >> (level * digitBits) % digits
	b := &c.buckets[level][digit]
	if len(b.events) == 0 || e.at < b.earliest {
		b.earliest = e.at
	}
	if n := len(b.events); n == cap(b.events) { // append's smaller steps leave four times the garbage
		b.events = slices.Grow(b.events, n)
	}
	b.events = append(b.events, e)
	c.occupied[level] |= 1 << digit
}

// firstBucket locates the earliest events beyond those that are due. There must be some.
func (c *Clock) firstBucket() (level, digit int) {
	for c.occupied[level] == 0 {
		level++
	}
	return level, bits.TrailingZeros64(c.occupied[level])
}

// Next is the time of the next event, or [Never].
func (c *Clock) Next() Time {
	switch {
	case c.pending == 0:
		return Never
	case c.fired < len(c.due):
		return c.origin
	}
	level, digit := c.firstBucket()
	return c.buckets[level][digit].earliest
}

// Step advances to the next event and fires it. It reports whether there was one.
func (c *Clock) Step() bool {
	if c.pending == 0 {
		return false
	}
	if c.fired == len(c.due) {
		level, digit := c.firstBucket()
		b := &c.buckets[level][digit]
		c.occupied[level] &^= 1 << digit
		c.origin, c.now = b.earliest, b.earliest
		c.due, c.fired = c.due[:0], 0
		for _, e := range b.events {
			c.file(e)
		}
		if c.origin > c.warmed && len(b.events) <= maxBatch && c.pending > minPendingToWarm {
			c.warm(b.events)
			c.warmed = c.origin | (1<<(level*digitBits) - 1)
		}
		b.events = b.events[:0]
	}
	if c.fired%dueBatch == 0 && c.origin > c.warmed && c.pending > minPendingToWarm {
		c.warm(c.due[c.fired:min(len(c.due), c.fired+dueBatch)])
	}
	h := c.due[c.fired].handler
	c.fired++
	c.pending--
	h.Fire()
	return true
}

const (
	minPendingToWarm = 256 // fewer events stay in the cache anyway
	maxBatch         = 512
	dueBatch         = 32
)

func (c *Clock) warm(batch []event) {
	for _, second := range [...]bool{false, true} {
		for _, e := range batch {
			if w, ok := e.handler.(Warmer); ok {
				c.sink += w.Warm(second)
			}
		}
	}
}

// AdvanceTo fires every event up to and including a time, and leaves the clock there.
func (c *Clock) AdvanceTo(t Time) {
	for c.Next() <= t && c.Step() {
	}
	c.now = max(c.now, t)
}

// Run fires events until none is left.
func (c *Clock) Run() {
	for c.Step() {
	}
}
