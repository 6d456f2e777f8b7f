package shmem

import (
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
)

type opKind uint8

const (
	putOp opKind = iota
	atomicOp
	getOp
	fetchOp
	switchOp
)

// stage is what an operation does when it next fires.
type stage uint8

const (
	joinProxy stage = iota
	leave
	arrive
	becomeVisible
	sendSignal
	reply
	comeBack
)

// op is an operation in flight, and its own event at each stage.
type op struct {
	w        *World
	transfer fabric.Transfer
	ctx      *Context
	path     *path
	target   int
	issued   clock.Time
	proxy    clock.Time // that it takes of the proxy
	delay    clock.Time // from the proxy to the wire
	pace     clock.Time // the least time that the source takes to produce the payload

	kind        opKind
	stage       stage
	blocking    bool
	copied      bool // the payload is a copy, so the source is free
	plain       bool // a word is read or written, but not atomically
	signalLater bool // the signal leaves once the data is acknowledged
	behind      bool // on an ordered path, an earlier operation has yet to arrive
	held        bool // it arrived while behind

	word     Buffer
	memory   []byte // of word
	atomic   Atomic // whose operand, once fetched, is the old value
	follower *op
	trace    *opTrace

	remote, local Buffer
	payload       []byte // of local
	extra         *opExtra
}

// opExtra is what few operations need.
type opExtra struct {
	got     []byte // by a get
	group   fabric.Group
	combine Combiner
}

// opsPerSlab makes a slab whole pages, which the allocator does not round up.
const opsPerSlab = 256

func (c *Context) newOp(kind opKind, target int) *op {
	w, path := c.pe.w, c.pe.pathTo(target)
	if len(w.spareOps) == 0 {
		slab := make([]op, opsPerSlab)
		for i := range slab {
			w.spareOps = append(w.spareOps, &slab[i])
		}
	}
	o := w.spareOps[len(w.spareOps)-1]
	w.spareOps = w.spareOps[:len(w.spareOps)-1]
	*o = op{w: w, ctx: c, path: path, target: target, kind: kind}
	return o
}

func (o *op) recycle(w *World) { w.spareOps = append(w.spareOps, o) }

// Warm implements [clock.Warmer].
func (o *op) Warm(second bool) int {
	if !second {
		return o.transfer.From + int(o.transfer.Latency()) + o.target + len(o.memory) + int(o.atomic.code) + o.remote.size
	}
	if o.stage != arrive || o.memory == nil {
		return 0
	}
	return int(o.memory[0]) + o.ctx.pending + o.w.processes[o.target].warm()
}

func (c *Context) issue(o *op, blocking bool) {
	c.pe.w.checker.issue(o, blocking)
	c.launch(o, blocking)
}

func (c *Context) launch(o *op, blocking bool) {
	pe, p, w := c.pe, o.path, c.pe.w
	limit := p.QueueDepth
	if c.options.Window > 0 {
		limit = min(limit, c.options.Window)
	}
	if c.pending >= limit {
		c.drain(limit - 1)
	}
	c.pending++
	if o.blocking = blocking && !o.copied; o.blocking {
		pe.awaited++
	}
	if o.signalLater && p.callerProgresses {
		pe.deferred++
	}
	if p.Ordered {
		c.queueInOrder(o)
	} else {
		c.unordered = true
	}
	o.issued = pe.now
	if !c.options.Shared {
		pe.now += p.issue
	}
	o.prepareRequest(w)
	o.depart(o.issued + p.issue)
	if pe.ahead++; pe.ahead >= maxAhead {
		pe.catchUp()
	}
}

func (c *Context) queueInOrder(o *op) {
	if c.last == nil {
		c.last = map[int]*op{}
	}
	if before := c.last[o.target]; before != nil {
		before.follower, o.behind = o, true
	}
	c.last[o.target] = o
}

func (o *op) next(s stage, at clock.Time) {
	o.stage = s
	o.w.clock.At(at, o)
}

func (o *op) depart(at clock.Time) {
	if o.proxy > 0 {
		o.next(joinProxy, at)
	} else {
		o.next(leave, at+o.delay)
	}
}

// prepareRequest works out what goes on the wire, and when.
func (o *op) prepareRequest(w *World) {
	p, options, t := o.path, &o.ctx.options, &o.transfer
	t.From, t.To, t.Tag, t.Arrived = o.ctx.pe.Number(), o.target, o.ctx.pe.tag, o
	t.Bytes, t.Target = o.word.size, o.word.Address()
	if o.kind == putOp || o.kind == switchOp {
		size := o.remote.size
		if o.signalLater || options.Flagged {
			t.Bytes = 0
		}
		t.Bytes += size + int(float64(size)*options.Overhead)
		t.Source, t.Target = o.local.Address(), o.remote.Address()
		t.Stripes, o.pace = options.Stripes, p.software.PutRate.Time(size)
		if p == &w.node {
			o.pace = max(o.pace, options.StoreRate.Time(size))
		}
	}
	if t.Group != nil && t.Group.Reduce {
		t.Source, t.Target = t.Target, t.Source
	}
	o.delay = p.latency + w.jitter()
	if p == &w.network {
		o.delay += options.NetworkDelay
	}
	pieces := max(1, options.Pieces)
	messages := max(1, t.Stripes) * pieces
	if t.Bytes > p.InlineBytes*messages {
		o.delay += p.SourceRead.Time()
	}
	if p.proxy > 0 {
		o.proxy = o.proxyTime(messages) * clock.Time(pieces)
	}
}

// proxyTime charges for each command that the proxy is given, a fence being one.
func (o *op) proxyTime(messages int) clock.Time {
	p, c, commands := o.path, o.ctx, clock.Time(1)
	if c.fenced {
		c.fenced = false
		commands++
	}
	switch {
	case p.software.Messages && o.transfer.Bytes > p.Messages.EagerBytes*messages:
		return commands*p.proxy + p.Messages.Rendezvous.Time()
	case o.kind == putOp && !o.word.IsZero() && !o.signalLater && c.signalsApart(o):
		commands += signalCommands
	}
	return commands * p.proxy
}

// signalCommands are the fence and the atomic that follow a put.
const signalCommands = 2

// Fire takes the operation one stage further.
func (o *op) Fire() {
	w := o.w
	if w.err != nil {
		return
	}
	now := w.clock.Now()
	switch o.stage {
	case joinProxy:
		proxy := &w.processes[o.transfer.From].proxyFree
		*proxy = max(*proxy, now) + o.proxy
		o.next(leave, *proxy+o.delay)
	case leave:
		o.stage, o.transfer.Produced = arrive, now+o.pace
		w.fabric.Send(&o.transfer)
	case arrive:
		o.observe(w, now)
		o.arriveInOrder(w, now)
	case becomeVisible:
		o.write(w)
		o.recycle(w)
	case sendSignal:
		o.sendSignal(now)
	case reply:
		o.reply(w, now)
	case comeBack:
		o.observe(w, now)
		o.comeBack(w, now)
	}
}

func (o *op) observe(w *World, now clock.Time) {
	w.messages++
	if t := &o.transfer; w.config.Observe != nil {
		signal := o.kind == atomicOp || o.kind == fetchOp || o.kind == getOp && !t.Reply
		w.config.Observe(Message{t.From, t.To, t.Bytes, o.issued, now, t.Tag, t.Reply, signal, t.Stripes, t.Group})
	}
}

// arriveInOrder lets the operation take effect, unless it has overtaken one that it must follow.
func (o *op) arriveInOrder(w *World, now clock.Time) {
	for o.held = true; o != nil && o.held && !o.behind; {
		follower := o.follower
		if follower != nil {
			follower.behind = false
		} else if o.path.Ordered {
			delete(o.ctx.last, o.target)
		}
		o.arrive(w, now)
		o = follower
	}
}

func (o *op) arrive(w *World, now clock.Time) {
	p := o.path
	switch o.kind {
	case getOp:
		if data := w.payloadOf(o.remote.shareOf(o.target), o.remote); data != nil {
			o.extra = &opExtra{got: slices.Clone(data)}
		}
		o.next(reply, now+p.TargetRead.Time()+w.jitter())
	case fetchOp:
		serve := p.Atomic
		if o.atomic.code == atomicFetch && (o.plain || !p.FetchByAdd) {
			serve = p.TargetRead
		}
		o.update(w, o.target, o.memory)
		o.next(reply, now+serve.Time()+w.jitter())
	case switchOp:
		o.passSwitch(w, now)
	default:
		o.arriveWrite(w, now)
	}
}

func (o *op) arriveWrite(w *World, now clock.Time) {
	p := o.path
	settle := p.Delivery.Time()
	if o.kind == atomicOp && !o.plain {
		settle = p.Atomic.Time()
	}
	acked := now + o.transfer.Latency()
	if p.DeliveryComplete {
		acked += settle
		o.write(w)
	} else {
		late := o.ctx.newOp(o.kind, o.target)
		*late = *o
		late.payload = slices.Clone(o.payload)
		late.next(becomeVisible, now+p.Delivery.Time())
	}
	o.release(acked)
	if o.signalLater {
		o.next(sendSignal, acked)
		return
	}
	o.ctx.complete(acked)
	o.recycle(w)
}

// write changes the target's memory.
func (o *op) write(w *World) {
	if o.kind == putOp {
		o.store(w, o.target)
	}
	if !o.word.IsZero() && !o.signalLater {
		o.update(w, o.target, o.memory)
	}
}

func (o *op) store(w *World, target int) {
	if !w.config.TimingOnly {
		copy(w.bytesOf(o.remote.shareOf(target), o.remote), o.payload)
		w.changed(&w.processes[target], o.remote)
	}
	w.checker.stored(o, target)
}

func (o *op) update(w *World, target int, word []byte) {
	old := o.atomic.apply(word)
	w.checker.updated(o, target)
	if loadWord(word) != old {
		w.changed(&w.processes[target], o.word)
		if t := &o.transfer; w.config.Updated != nil {
			w.config.Updated(Update{t.From, target, o.word.Address(), old, loadWord(word), o.issued, t.Tag})
		}
	}
	if o.kind == fetchOp {
		o.atomic.operand = old
	}
}

func (o *op) sendSignal(now clock.Time) {
	if pe := o.ctx.pe; o.path.callerProgresses {
		if pe.computing > now {
			o.next(sendSignal, pe.computing)
			return
		}
		pe.deferred--
	}
	t := &o.transfer
	o.kind, o.signalLater, o.pace = atomicOp, false, 0
	t.Bytes, t.Stripes, t.Source, t.Target = o.word.size, 0, 0, o.word.Address()
	o.proxy, o.delay = signalCommands*o.path.proxy, o.path.latency+o.w.jitter()
	o.depart(now)
}

func (o *op) reply(w *World, now clock.Time) {
	t := &o.transfer
	t.From, t.To, t.Bytes, t.Source, t.Target = t.To, t.From, o.word.size, o.word.Address(), o.local.Address()
	if o.kind == getOp {
		t.Bytes, t.Source, t.Produced = o.remote.size, o.remote.Address(), now+o.path.software.GetRate.Time(o.remote.size)
	}
	o.stage, t.Reply = comeBack, true
	w.fabric.Send(t)
}

func (o *op) comeBack(w *World, now clock.Time) {
	pe := o.ctx.pe
	switch {
	case o.kind == fetchOp && o.local.IsZero():
		pe.fetched = o.atomic.operand
	case o.kind == fetchOp:
		storeWord(o.payload, o.atomic.operand)
	case o.extra != nil:
		copy(o.payload, o.extra.got)
	}
	if o.payload != nil {
		w.changed(pe.process, o.local)
	}
	o.release(now)
	o.ctx.retire(now)
	o.recycle(w)
}

// release lets the caller of a blocking operation go on at a time.
func (o *op) release(at clock.Time) {
	if !o.blocking {
		return
	}
	pe := o.ctx.pe
	o.blocking = false
	pe.wait.released = max(pe.wait.released, at)
	if pe.awaited--; pe.awaited == 0 && pe.wait.awaiting {
		pe.wait.awaiting = false
		pe.wake(pe.wait.released)
	}
}
