package job

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/shmem"
)

// counterKey is one rank's counter.
type counterKey struct {
	rank    int
	address uint64
}

// counter is a word of a signal, or the sum of its words.
type counter struct {
	value   uint64
	waiters []waiter
}

type waiter struct {
	atLeast uint64
	*activity
	then func()
}

func (r *rank) counter(address uint64) *counter {
	c := r.counters[address]
	if c == nil {
		if c = new(counter); r.counters == nil {
			r.counters = map[uint64]*counter{}
		}
		r.counters[address] = c
	}
	return c
}

// await reports whether a condition holds. If not, then is called when it comes to.
func (a *activity) await(until kernel.Wait, then func()) bool {
	c := a.rank.counter(until.Signal)
	if c.value < until.AtLeast {
		c.waiters = append(c.waiters, waiter{until.AtLeast, a, then})
	}
	return c.value >= until.AtLeast
}

// signalled takes a change to any word, of which only the job's signals matter.
func (t *trial) signalled(u shmem.Update) {
	sum := t.memory.sumOf(u.Address)
	if sum == 0 {
		return
	}
	r, amount := &t.members[u.To], uint64(u.New-u.Old)
	sender := t.activityOf(t.tags[u.Tag].node, u.From)
	for _, address := range [...]uint64{u.Address, sum} {
		c := r.counter(address)
		c.value += amount
		c.waiters = slices.DeleteFunc(c.waiters, func(w waiter) bool {
			if c.value >= w.atLeast {
				w.holder, w.heldUntil = sender, u.Issued
				t.clock.After(0, clock.Func(w.then))
			}
			return c.value >= w.atLeast
		})
	}
	if d := r.device; d != nil && d.signal(u.Address, amount) {
		for _, p := range d.programs {
			p.holder, p.heldUntil = sender, u.Issued
		}
	}
}

// promise notes that a step will add to a signal on a rank.
func (g *graph) promise(signal uint64, rank int, bytes int) {
	if signal != 0 {
		g.promised[counterKey{rank, g.memory.sumOf(signal)}] += uint64(max(1, bytes))
	}
}

// wait is a step that waits for the sum of a signal.
type wait struct{ sum, count uint64 }

func newWait(g *graph, n *node) (action, error) {
	if n.Wait.Signal == "" {
		return nil, errors.New("its wait names no signal")
	}
	return wait{g.memory.sumOf(g.memory.Signal(n.Wait.Signal, 0)), uint64(n.Wait.Count)}, checkBytes(n.Wait.Count)
}

// checkSenders refuses a wait for more than the job sends. It cannot know what kernels that are written in Go send.
func (g *graph) checkSenders(n *node) error {
	var name string
	var need uint64
	switch a := n.action.(type) {
	case wait:
		name, need = n.Wait.Signal, a.count
	case *product:
		name, need = n.GEMM.Wait, a.a.used
	}
	if name == "" || need > 0 && g.hasGoKernels {
		return nil
	}
	for _, rank := range n.ranks {
		switch sent := g.promised[counterKey{rank, g.memory.sumOf(g.memory.Signal(name, 0))}]; {
		case sent == 0:
			return fmt.Errorf("it waits for the signal %.100q, which no put or GEMM sends to rank %d", name, rank)
		case sent < need:
			return fmt.Errorf("it waits for the signal %.100q to reach %d, but the job adds only %d to it on rank %d", name, need, sent, rank)
		}
	}
	return nil
}

func (w wait) start(t *trial, a *activity) {
	until := kernel.Wait{Signal: w.sum, AtLeast: w.count}
	if w.count == 0 {
		until.AtLeast = t.promised[counterKey{a.rank.number, w.sum}]
	}
	a.rank.count(communicating, 1, a.start)
	if a.await(until, func() { t.finishAt(t.clock.Now()+t.machine.NodeProvider.Poll.Time(), a, communicating) }) {
		t.finishAt(a.start, a, communicating)
	}
}
