// Package timeline records what happens when, within a fixed size, and writes it as a trace that Perfetto opens.
package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/shmem"
)

// The most of each thing that a timeline keeps. Past that, it keeps a coarser picture of the whole run.
const (
	maxSpans     = 50_000
	maxBlocks    = 100_000
	maxSamples   = 4_000
	maxTransfers = 20_000
)

// These stand in place of a rank.
const (
	OnlyGPU  = -1 // in a run that has no ranks
	AllRanks = -2
)

// Timeline is one run's record. The zero value is empty and ready.
type Timeline struct {
	work    spans
	devices []*device

	transfers []shmem.Message
	offered   int // transfers, kept or not
	halvings  int // of those that are kept
}

// Span is a named stretch of time. Its name may be that of a C++ function, mangled.
type Span struct {
	Name       string
	Start, End clock.Time
	Detail     string
}

// Add puts a span on a rank's track. Spans may overlap, and come in any order.
func (t *Timeline) Add(rank int, name string, s Span) {
	t.work.add(track{group{rank, workPart}, name}, s, maxSpans)
}

// Transfer records a message, which is drawn as a flow from one rank to the other.
func (t *Timeline) Transfer(m shmem.Message) {
	if t.offered++; !t.keeps(m) {
		return
	}
	m.Group = nil // which is only lent
	t.transfers = append(t.transfers, m)
	for len(t.transfers) > maxTransfers && t.halvings < 64 {
		t.halvings++
		t.transfers = slices.DeleteFunc(t.transfers, func(m shmem.Message) bool { return !t.keeps(m) })
	}
}

// keeps picks by a hash, since every n-th message would fall in step with the ranks and show only some of them.
func (t *Timeline) keeps(m shmem.Message) bool {
	var hash uint64
	for _, word := range [...]int64{int64(m.From), int64(m.To), int64(m.Issued), int64(m.Arrived)} {
		hash = (hash ^ hash>>29 ^ uint64(word)) * 0x9e3779b97f4a7c15
	}
	return t.halvings == 0 || hash>>(64-t.halvings) == 0
}

// Losses says in what ways the record is coarser than the run.
func (t *Timeline) Losses() (notes []string) {
	workGrain, blockGrain := t.work.grain, clock.Time(0)
	for _, d := range t.devices {
		workGrain, blockGrain = max(workGrain, d.work.grain), max(blockGrain, d.blocks.grain)
	}
	if workGrain > 0 {
		notes = append(notes, fmt.Sprintf("kernels and steps that start within %v on one track are joined", workGrain))
	}
	if blockGrain > 0 {
		notes = append(notes, fmt.Sprintf("blocks that start within %v on one SM are joined", blockGrain))
	}
	if len(t.transfers) < t.offered {
		notes = append(notes, fmt.Sprintf("%d of the %d transfers are shown", len(t.transfers), t.offered))
	}
	return notes
}

// group is a rank's work, or else its blocks.
type group struct{ rank, part int }

const (
	workPart = iota
	blocksPart
)

type track struct {
	group
	name string
}

func (a track) compare(b track) int {
	// The shorter name first puts stream 2 before stream 10.
	return cmp.Or(a.rank-b.rank, a.part-b.part, len(a.name)-len(b.name), cmp.Compare(a.name, b.name))
}
