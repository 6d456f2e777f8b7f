package shmem

import (
	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
)

// These are for a model that shares the clock and starts threads as it goes, such as a job of GPUs.

// Map makes symmetric memory at an address of the caller's choice, which should lie far above the heap.
func (w *World) Map(name string, address uint64, size int) Buffer {
	return Buffer{&region{name: name, size: size, base: address, group: w.everyone, shares: make([]share, len(w.processes))}, 0, size}
}

// NewTeam makes a team of some PEs, which must exist and differ, and returns each one's handle on it.
func (w *World) NewTeam(pes []int) []Team {
	g, handles := newGroup(w, pes), make([]Team, len(pes))
	for rank := range handles {
		handles[rank] = Team{group: g, rank: rank}
	}
	return handles
}

// SetTag marks the later operations of this thread, and of the threads that it starts, for the hooks that see them.
func (pe *PE) SetTag(tag int32) { pe.tag = tag }

// ModelsMemory reports whether the fabric has a [fabric.Memory].
func (pe *PE) ModelsMemory() bool { return pe.w.fabric.Memory != nil }

// Stream is [PE.Compute] for one pass over some buffers, which takes longer if a modelled memory cannot keep up.
// Stripes is as in [ContextOptions].
func (pe *PE) Stream(d clock.Time, read, written []Buffer, stripes int) {
	if len(read)+len(written) == 0 || !pe.ModelsMemory() {
		pe.Compute(d)
		return
	}
	start, stripes := pe.now, max(1, stripes)
	pass := &pass{pe: pe, open: (len(read) + len(written)) * stripes}
	for i, buffers := range [...][]Buffer{read, written} {
		for _, b := range buffers {
			pe.w.fabric.Touch(fabric.Access{Rank: pe.Number(), Address: b.Address(), Bytes: b.size, Write: i == 1,
				Origin: fabric.Local, Start: start, Length: d, Posted: true, Tag: pe.tag}, stripes, pass)
		}
	}
	if pe.Compute(d); pass.open > 0 {
		pe.catchUp()
	}
	if pass.open > 0 {
		pass.waiting = true
		pe.park()
	}
}

// pass counts the accesses that a [PE.Stream] has open.
type pass struct {
	pe      *PE
	open    int
	waiting bool
}

func (p *pass) Fire() {
	if p.open--; p.open == 0 && p.waiting {
		p.pe.wake(p.pe.w.clock.Now())
	}
}
