package shmem

import "github.com/warpline/warpline/clock"

// Context is a stream of operations that is ordered and completed apart from others. It belongs to one thread.
type Context struct {
	pe      *PE
	options ContextOptions

	pending   int
	acked     clock.Time // when the last acknowledgement so far is back
	unordered bool       // an operation since the last drain took a path that keeps no order
	fenced    bool       // since the last operation that a proxy was given
	draining  bool
	drainTo   int
	last      map[int]*op // on ordered paths: by target, the latest operation that has not arrived
	trace     contextTrace
}

// ContextOptions describe a library's protocol. The zero value is plain OpenSHMEM.
type ContextOptions struct {
	// Window is the most operations in flight; a further one waits. With 0, only the provider's queue limits them.
	Window int
	// Staged puts copy their source as they are issued, whatever their size.
	Staged bool
	// Flagged puts carry their signal among the data, so that it needs no fence.
	Flagged bool
	// Overhead is the bytes that flags add on the wire, for each byte of payload.
	Overhead float64
	// StoreRate limits a put inside a node, for a thread that stores the bytes itself.
	StoreRate clock.GBps
	// Stripes makes each put stand for that many, as [fabric.Transfer] describes.
	Stripes int
	// Pieces makes each put, or each of its stripes, that many messages for a library's proxy.
	Pieces int
	// Shared contexts stand for many threads, such as a kernel's, so the time to issue an operation delays no other.
	Shared bool
	// NetworkDelay is added to the latency of each operation that leaves the node.
	NetworkDelay clock.Time
}

// NewContext makes a context for this thread.
func (pe *PE) NewContext(options ContextOptions) *Context {
	if options.Window < 0 || options.Stripes < 0 || options.Pieces < 0 || options.NetworkDelay < 0 || !(options.Overhead >= 0) || !(options.StoreRate >= 0) {
		pe.misuse("a context's options cannot be negative: %+v", options)
	}
	return &Context{pe: pe, options: options}
}

// Fence makes the context's earlier puts and atomics to each PE arrive before its later ones to that PE.
// Where the provider keeps no order, that takes as long as Quiet.
func (c *Context) Fence() {
	c.order()
	c.fenced = true
	c.pe.w.checker.fence(c)
}

func (c *Context) order() {
	if c.unordered {
		c.drain(0)
	}
}

// Quiet waits until every operation of the context is complete.
func (c *Context) Quiet() {
	c.drain(0)
	c.pe.w.checker.quiet(c)
}

// drain waits until at most n operations are in flight.
func (c *Context) drain(n int) {
	if c.pending > n {
		c.draining, c.drainTo = true, n
		c.pe.park()
	}
	if n == 0 {
		c.pe.now, c.unordered = max(c.pe.now, c.acked), false
	}
}

// complete counts an operation whose acknowledgement will be back at a time. Only a window needs an event for that.
func (c *Context) complete(at clock.Time) {
	if c.options.Window > 0 {
		c.pe.w.clock.At(at, (*acknowledgement)(c))
	} else {
		c.retire(at)
	}
}

func (c *Context) retire(at clock.Time) {
	c.pending--
	c.acked = max(c.acked, at)
	if c.draining && c.pending <= c.drainTo {
		c.draining = false
		c.pe.wake(at)
	}
}

// acknowledgement is the event of one coming back to a context.
type acknowledgement Context

func (a *acknowledgement) Fire() { (*Context)(a).retire(a.pe.w.clock.Now()) }
