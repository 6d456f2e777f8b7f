package shmem

import (
	"fmt"

	"github.com/warpline/warpline/clock"
)

// Comparison relates a word, as a signed number, to a value.
type Comparison uint8

// The comparisons.
const (
	EQ Comparison = iota
	NE
	GT
	GE
	LT
	LE
)

func (c Comparison) String() string { return [...]string{"==", "!=", ">", ">=", "<", "<="}[c] }

func (c Comparison) holds(word, value int64) bool {
	switch c {
	case EQ:
		return word == value
	case NE:
		return word != value
	case GT:
		return word > value
	case GE:
		return word >= value
	case LT:
		return word < value
	}
	return word <= value
}

// condition is what a parked thread waits for.
type condition struct {
	words []watchedWord  // any of them
	one   [1]watchedWord // their room, usually
	cmp   Comparison
	value int64

	awaiting bool       // its blocking operations
	released clock.Time // the latest of which lets it go on then
	joining  bool       // its own threads
	polled   Buffer     // the last word that it polled, and whose
	polledOn int
	site     site // where it was when the run was stopped
}

type watchedWord struct {
	Buffer
	memory []byte
}

func (c *condition) firstMet() int {
	for i := range c.words {
		if c.cmp.holds(loadWord(c.words[i].memory), c.value) {
			return i
		}
	}
	return -1
}

// watcher is a waiting thread, with a copy of what it waits for unless that is several words.
type watcher struct {
	word  watchedWord
	cmp   Comparison
	value int64
	since clock.Time
	pe    *PE
}

func (x *watcher) satisfiedBy(b Buffer) bool {
	if x.word.IsZero() {
		return x.pe.wait.firstMet() >= 0
	}
	return x.word.Overlaps(b) && x.cmp.holds(loadWord(x.word.memory), x.value)
}

func (p *process) warm() (sum int) {
	for i := range p.watchers {
		sum += p.watchers[i].word.size
	}
	return sum
}

// changed wakes the threads that a write to a PE's memory has satisfied.
func (w *World) changed(p *process, b Buffer) {
	w.spin.reset()
	for i := len(p.watchers) - 1; i >= 0; i-- {
		if x := &p.watchers[i]; x.satisfiedBy(b) {
			w.clock.At(max(w.clock.Now()+w.poll, x.since), (*resumption)(x.pe))
			last := len(p.watchers) - 1
			p.watchers[i], p.watchers = p.watchers[last], p.watchers[:last]
		}
	}
}

// WaitUntil blocks until a word of this PE compares so with a value, and returns the word.
func (pe *PE) WaitUntil(word Buffer, cmp Comparison, value int64) int64 {
	pe.watch(cmp, value, word)
	_, got := pe.block()
	return got
}

// WaitUntilAny blocks until one of the words compares so with a value, and returns the index of the first that does,
// or -1 if there are no words.
func (pe *PE) WaitUntilAny(words []Buffer, cmp Comparison, value int64) int {
	if len(words) == 0 {
		return -1
	}
	pe.watch(cmp, value, words...)
	i, _ := pe.block()
	return i
}

// WaitUntilAll blocks until each of the words has compared so with a value.
func (pe *PE) WaitUntilAll(words []Buffer, cmp Comparison, value int64) {
	for _, word := range words {
		pe.WaitUntil(word, cmp, value)
	}
}

// Test polls once, and reports whether a word of this PE compares so with a value.
func (pe *PE) Test(word Buffer, cmp Comparison, value int64) bool {
	return pe.TestAny([]Buffer{word}, cmp, value) == 0
}

// TestAll polls once, and reports whether every one of the words compares so with a value.
func (pe *PE) TestAll(words []Buffer, cmp Comparison, value int64) bool {
	pe.pollOnce(cmp, value, words)
	for _, word := range pe.wait.words {
		if !cmp.holds(loadWord(word.memory), value) {
			pe.wait.words = pe.wait.words[:0]
			pe.polled(word.Buffer, pe.Number())
			return false
		}
	}
	pe.wait.words = pe.wait.words[:0]
	for _, word := range words {
		pe.w.checker.observe(pe, word)
	}
	return true
}

func (pe *PE) pollOnce(cmp Comparison, value int64, words []Buffer) {
	pe.watch(cmp, value, words...)
	pe.now += pe.w.poll
	pe.catchUp()
}

// TestAny polls once, and returns the index of the first word that compares so with a value, or -1.
func (pe *PE) TestAny(words []Buffer, cmp Comparison, value int64) int {
	pe.pollOnce(cmp, value, words)
	i := pe.wait.firstMet()
	pe.wait.words = pe.wait.words[:0]
	if i >= 0 {
		pe.w.checker.observe(pe, words[i])
	} else if len(words) > 0 {
		pe.polled(words[0], pe.Number())
	}
	return i
}

// Signal polls once, and returns a word of this PE that others may be updating.
func (pe *PE) Signal(word Buffer) int64 {
	pe.requireWord(word, "a signal")
	pe.now += pe.w.poll
	s := pe.own(word, "signal fetch")
	pe.w.checker.observe(pe, word)
	pe.polled(word, pe.Number())
	return loadWord(pe.w.wordOf(s, word))
}

func (pe *PE) watch(cmp Comparison, value int64, words ...Buffer) {
	if cmp > LE {
		pe.misuse("%d is not a comparison", cmp)
	}
	c := &pe.wait
	c.words, c.cmp, c.value = c.words[:0], cmp, value
	for _, word := range words {
		s := pe.reach(word, pe.Number(), "wait")
		pe.requireWord(word, "a wait")
		c.words = append(c.words, watchedWord{word, pe.w.wordOf(s, word)})
	}
}

// block waits for the watched condition, and returns the word that met it.
func (pe *PE) block() (index int, value int64) {
	c := &pe.wait
	if c.firstMet() >= 0 {
		pe.catchUp() // it may no longer hold by this thread's time
	}
	for index = c.firstMet(); index < 0; index = c.firstMet() {
		x := watcher{cmp: c.cmp, value: c.value, since: pe.now, pe: pe}
		if len(c.words) == 1 {
			x.word = c.words[0]
		}
		pe.process.watchers = append(pe.process.watchers, x)
		pe.park()
	}
	met := &c.words[index]
	c.words = c.words[:0]
	pe.w.checker.observe(pe, met.Buffer)
	pe.now += pe.w.jitter()
	return index, loadWord(met.memory)
}

func (pe *PE) describeWait() Access {
	c := &pe.wait
	switch {
	case len(c.words) > 0:
		first := c.words[0]
		op := fmt.Sprintf("wait for %v %d (it is %d)", c.cmp, c.value, loadWord(first.memory))
		return newAccess(pe.Number(), op, first.Buffer, pe.Number(), c.site)
	case pe.pollEpoch == pe.w.spin.epoch:
		return newAccess(pe.Number(), "endless polling", c.polled, c.polledOn, c.site)
	}
	return newAccess(pe.Number(), "suspended", Buffer{}, pe.Number(), c.site)
}
