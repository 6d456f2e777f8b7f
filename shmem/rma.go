package shmem

import "slices"

// Put copies src on this PE to dst on the target, and returns when src may be changed.
// The target is sure to have the data only after [Context.Quiet].
func (c *Context) Put(dst, src Buffer, target int) {
	c.issue(c.newPut(dst, src, target), true)
	c.pe.await()
}

// PutNBI is Put that returns at once. src must stay as it is until [Context.Quiet].
func (c *Context) PutNBI(dst, src Buffer, target int) { c.issue(c.newPut(dst, src, target), false) }

// PutSignal is Put followed by an update, [Set] or [Add], of a word on the target. Whoever sees the update may read dst.
func (c *Context) PutSignal(dst, src, word Buffer, update Atomic, target int) {
	c.putSignal(dst, src, word, update, target, true)
	c.pe.await()
}

// PutSignalNBI is PutSignal that does not wait for src to be free.
func (c *Context) PutSignalNBI(dst, src, word Buffer, update Atomic, target int) {
	c.putSignal(dst, src, word, update, target, false)
}

func (c *Context) putSignal(dst, src, word Buffer, update Atomic, target int, blocking bool) {
	o := c.newPut(dst, src, target)
	o.setWord(word, update, "signal")
	o.signalLater = !o.path.Ordered && c.signalsApart(o)
	if !o.signalLater || !c.pe.w.config.Software.SignalWaits {
		c.issue(o, blocking)
		return
	}
	signal := c.newAtomic(word, update, target)
	c.pe.w.checker.issue(o, blocking)
	signal.trace, o.trace = o.trace, nil
	o.word, o.signalLater = Buffer{}, false
	c.launch(o, blocking)
	c.order()
	c.launch(signal, false)
}

// signalsApart reports whether a put's signal is an operation of its own, which must not overtake the data.
func (c *Context) signalsApart(o *op) bool {
	return !o.path.software.Messages && !c.options.Flagged && o.remote.size > 0
}

// Get copies src on the target to dst on this PE, and returns when it is there.
func (c *Context) Get(dst, src Buffer, target int) {
	c.issue(c.newGet(dst, src, target), true)
	c.pe.await()
}

// GetNBI is Get that returns at once. dst holds the data after [Context.Quiet].
func (c *Context) GetNBI(dst, src Buffer, target int) { c.issue(c.newGet(dst, src, target), false) }

// Strides picks Count elements of Bytes each. The strides count elements, from the start of each buffer.
type Strides struct{ Count, Bytes, Dst, Src int }

// PutStrided is Put for scattered elements, each of which is a message.
func (c *Context) PutStrided(dst, src Buffer, s Strides, target int) {
	c.strided(c.newPut, dst, src, s, target)
}

// GetStrided is Get for scattered elements, each of which is a message.
func (c *Context) GetStrided(dst, src Buffer, s Strides, target int) {
	c.strided(c.newGet, dst, src, s, target)
}

func (c *Context) strided(newOp func(dst, src Buffer, target int) *op, dst, src Buffer, s Strides, target int) {
	if s.Count < 0 || s.Bytes < 1 || s.Dst < 1 || s.Src < 1 {
		c.pe.misuse("a strided transfer needs an element size and strides of at least 1, not %+v", s)
	}
	for i := range s.Count {
		c.issue(newOp(dst.Slice(i*s.Dst*s.Bytes, s.Bytes), src.Slice(i*s.Src*s.Bytes, s.Bytes), target), true)
	}
	c.pe.await()
}

// PutValue is Put of one word, as shmem_p is. Unlike a payload, it arrives in a timing-only run too.
func (c *Context) PutValue(word Buffer, value int64, target int) {
	o := c.newAtomic(word, Set(value), target)
	o.plain = true
	c.issue(o, false)
}

// GetValue is Get of one word, as shmem_g is. It works in a timing-only run too.
func (c *Context) GetValue(word Buffer, target int) int64 {
	o := c.newAtomic(word, Fetch(), target)
	o.plain, o.kind = true, fetchOp
	c.issue(o, true)
	c.pe.await()
	c.pe.polled(word, target)
	return c.pe.fetched
}

func (c *Context) newPut(dst, src Buffer, target int) *op {
	o := c.newTransfer(putOp, "put", dst, src, target)
	if c.options.Staged || src.size <= max(o.path.InjectBytes, c.pe.w.config.Software.BounceBytes) {
		o.payload, o.copied = slices.Clone(o.payload), true
	}
	return o
}

func (c *Context) newGet(dst, src Buffer, target int) *op {
	return c.newTransfer(getOp, "get", src, dst, target)
}

func (c *Context) newTransfer(kind opKind, name string, remote, local Buffer, target int) *op {
	pe := c.pe
	pe.requireSameSize(remote, local, name)
	o := c.newOp(kind, target)
	pe.reachRemote(remote, target, name, o.path)
	o.remote, o.local, o.payload = remote, local, pe.w.payloadOf(pe.reach(local, pe.Number(), name), local)
	return o
}

// await waits for the thread's blocking operations.
func (pe *PE) await() {
	if pe.awaited > 0 {
		pe.wait.awaiting = true
		pe.park()
	}
	pe.now = max(pe.now, pe.wait.released)
	pe.w.checker.awaited(pe)
}
