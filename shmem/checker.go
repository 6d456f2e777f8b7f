package shmem

import "fmt"

// checker finds races by OpenSHMEM's ordering rules, not by what a provider happens to do: a program that it passes is
// right on any of them. Its methods do nothing on a nil checker.
type checker struct {
	w       *World
	threads int32
	shadows map[*share]*shadow
	words   map[wordKey]*syncWord
	races   map[[2]site]int // to the index of their finding
}

type wordKey struct {
	share  *share
	offset int
}

// threadTrace is the checker's state for a thread.
type threadTrace struct {
	view    view
	retired []stamp    // the last moments of threads that it has joined, whose numbers it may use again
	awaited []*opTrace // its blocking operations
}

// contextTrace is the checker's state for a context.
type contextTrace struct {
	fences  int
	streams map[int]*stream
	pending []*opTrace
}

// stream is a context's writes to one target, in batches that fences divide.
type stream struct {
	fences       int
	open, fenced *completion
}

// opTrace is the checker's state for an operation.
type opTrace struct {
	view    view
	local   *completion
	remote  []remoteTrace // for each target
	visible bool          // once it is acknowledged
	returns bool          // it has happened at the target by the time that a blocking call returns

	// What a fetch found in its word.
	word      *syncWord
	wordView  view
	wordCount int
}

type remoteTrace struct {
	target             int
	data, word, fenced *completion
}

const maxRaces = 32

func newChecker(w *World) *checker {
	return &checker{w: w, shadows: map[*share]*shadow{}, words: map[wordKey]*syncWord{}, races: map[[2]site]int{}}
}

// snapshot returns what the thread knows, and starts a new moment so that the snapshot says nothing of what follows.
func (t *threadTrace) snapshot() view {
	v := t.view
	t.view.own.tick++
	return v
}

func (c *checker) begin(child, parent *PE) {
	if c == nil {
		return
	}
	own := stamp{thread: c.threads}
	if parent != nil && len(parent.trace.retired) > 0 {
		retired := parent.trace.retired
		own, parent.trace.retired = retired[len(retired)-1], retired[:len(retired)-1]
	} else {
		c.threads++
	}
	child.trace.view.own = stamp{own.thread, own.tick + 1}
	if parent != nil {
		child.trace.view.learn(parent.trace.snapshot())
	}
}

func (c *checker) end(child, parent *PE) {
	if c == nil {
		return
	}
	parent.trace.view.learn(child.trace.view)
	parent.trace.retired = append(append(parent.trace.retired, child.trace.retired...), child.trace.view.own)
}

func (c *checker) local(pe *PE, op string, b Buffer, how mode) {
	if c == nil {
		return
	}
	s := here()
	c.record(&access{pe: pe.Number(), owner: pe.Number(), op: op, buffer: b, mode: how, site: &s}, pe.trace.view).witness(pe.trace.view)
}

// store is a local write of a word, which another thread of the PE may be waiting on.
func (c *checker) store(pe *PE, word Buffer) {
	if c == nil {
		return
	}
	c.local(pe, "store", word, writes)
	c.word(word, pe.Number()).publish(pe.trace.snapshot(), nil)
}

// observe is a wait or a test that has seen a word.
func (c *checker) observe(pe *PE, word Buffer) {
	if c == nil {
		return
	}
	s := c.word(word, pe.Number())
	s.teach(&pe.trace.view, s.view, len(s.completed))
}

func (c *checker) word(b Buffer, owner int) *syncWord {
	key := wordKey{b.shareOf(owner), b.offset}
	if c.words[key] == nil {
		c.words[key] = new(syncWord)
	}
	return c.words[key]
}

func (c *checker) issue(o *op, blocking bool) {
	if c == nil {
		return
	}
	pe, ctx, s := o.ctx.pe, &o.ctx.trace, here()
	reduces := o.kind == switchOp && o.extra.group.Reduce
	gets := o.kind == getOp || reduces
	t := &opTrace{view: pe.trace.snapshot(), returns: gets || o.kind == fetchOp}
	t.visible = t.returns || o.path.DeliveryComplete
	note := func(op string, b Buffer, owner int, how mode, in *stream) *completion {
		if b.IsZero() {
			return nil
		}
		a := &access{pe: pe.Number(), owner: owner, op: op, buffer: b, mode: how, site: &s, stream: in, fences: ctx.fences}
		if in != nil {
			a.impliedBy = in.open
		}
		return c.record(a, t.view)
	}

	targets := []int{o.target}
	if o.kind == switchOp {
		targets = o.extra.group.Ranks
	}
	for _, target := range targets {
		r := remoteTrace{target: target}
		if gets {
			r.data = note("get", o.remote, target, reads, nil)
		} else {
			in := ctx.streamTo(target)
			name, how := o.wordAccess()
			r.data, r.word, r.fenced = note("put", o.remote, target, writes, in), note(name, o.word, target, how, in), in.fenced
		}
		t.remote = append(t.remote, r)
	}
	switch {
	case t.returns:
		t.local = note("result of a get or fetch", o.local, pe.Number(), writes, nil)
	case o.ctx.options.Staged:
		note("source of a put", o.local, pe.Number(), reads, nil).witness(t.view)
	default:
		if t.local = note("source of a put", o.local, pe.Number(), reads, nil); t.local != nil && len(targets) == 1 {
			t.local.impliedBy = t.remote[0].data
		}
	}
	o.trace, ctx.pending = t, append(ctx.pending, t)
	if blocking {
		pe.trace.awaited = append(pe.trace.awaited, t)
	}
}

func (o *op) wordAccess() (name string, how mode) {
	switch fetches := o.atomic.code == atomicFetch; {
	case o.plain && fetches:
		return "get", reads
	case o.plain:
		return "put", writes
	case fetches:
		return "atomic fetch", readsAtomically
	case o.kind == putOp || o.kind == switchOp:
		return "signal", writesAtomically
	}
	return "atomic", writesAtomically
}

func (t *contextTrace) streamTo(target int) *stream {
	s := t.streams[target]
	if s == nil {
		if t.streams == nil {
			t.streams = map[int]*stream{}
		}
		s = &stream{fences: t.fences, open: new(completion)}
		t.streams[target] = s
	}
	if s.fences != t.fences {
		s.fences, s.fenced, s.open = t.fences, s.open, new(completion)
		s.fenced.impliedBy = s.open
	}
	return s
}

func (t *opTrace) at(target int) *remoteTrace {
	i := 0
	for t.remote[i].target != target {
		i++
	}
	return &t.remote[i]
}

// stored is a put's data arriving. A put of one word may be a flag that someone waits on.
func (c *checker) stored(o *op, target int) {
	if c == nil || o.trace == nil || o.remote.size == 0 || o.remote.size > 8 {
		return
	}
	r := o.trace.at(target)
	c.word(o.remote, target).publish(o.trace.view, r.data, r.fenced)
}

// updated is an atomic or a signal taking effect.
func (c *checker) updated(o *op, target int) {
	if c == nil {
		return
	}
	t, s := o.trace, c.word(o.word, target)
	if o.kind == fetchOp && !o.plain {
		t.word, t.wordView, t.wordCount = s, s.view, len(s.completed)
	}
	if r := t.at(target); o.atomic.code != atomicFetch {
		s.publish(t.view, r.data, r.word, r.fenced)
	}
}

func (c *checker) fence(ctx *Context) {
	if c != nil {
		ctx.trace.fences++
	}
}

func (c *checker) quiet(ctx *Context) {
	if c == nil {
		return
	}
	for _, t := range ctx.trace.pending {
		t.finish(&ctx.pe.trace.view, t.visible)
	}
	ctx.trace.pending = nil
	ctx.trace.fences++
}

// awaited is a blocking call returning.
func (c *checker) awaited(pe *PE) {
	if c == nil {
		return
	}
	for _, t := range pe.trace.awaited {
		t.finish(&pe.trace.view, t.returns)
	}
	pe.trace.awaited = nil
}

func (t *opTrace) finish(v *view, remotely bool) {
	t.local.witness(*v)
	if !remotely {
		return
	}
	for _, r := range t.remote {
		r.data.witness(*v)
		r.word.witness(*v)
		r.fenced.witness(*v)
	}
	if t.word != nil {
		t.word.teach(v, t.wordView, t.wordCount)
	}
}

func (c *checker) record(a *access, v view) *completion {
	if a.buffer.size > 0 {
		share := a.buffer.shareOf(a.owner)
		if c.shadows[share] == nil {
			c.shadows[share] = new(shadow)
		}
		c.shadows[share].record(a, v, func(earlier *access) { c.report(earlier, a) })
	}
	return &a.completion
}

// report adds a race, or counts it with an earlier one between the same source lines.
func (c *checker) report(first, second *access) {
	findings, key := &c.w.findings, [2]site{*first.site, *second.site}
	i, seen := c.races[key]
	if !seen {
		a, b := first.describe(), second.describe()
		i = findings.indexOfRace(a, b)
		if i < 0 && len(*findings) < maxRaces {
			i = len(*findings)
			summary := fmt.Sprintf("no fence, quiet or signal orders two accesses to %s: %s and %s", first.buffer.region.name, a.Op, b.Op)
			*findings = append(*findings, Finding{Kind: Race, Summary: summary, Accesses: []Access{a, b}})
		}
		c.races[key] = i
	}
	if i >= 0 {
		(*findings)[i].Count++
	}
}

func (a *access) describe() Access { return newAccess(a.pe, a.op, a.buffer, a.owner, *a.site) }

func (fs Findings) indexOfRace(a, b Access) int {
	same := func(x, y Access) bool { return x.File == y.File && x.Line == y.Line && x.Op == y.Op }
	for i, f := range fs {
		if p := f.Accesses; f.Kind == Race && (same(p[0], a) && same(p[1], b) || same(p[0], b) && same(p[1], a)) {
			return i
		}
	}
	return -1
}
