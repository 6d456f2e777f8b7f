package gpu

import (
	"math/bits"
	"slices"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/kernel"
)

// residents is the blocks on an SM and what they take of it.
type residents struct {
	blocks   []*block
	spare    []*block
	tenants  []*tenant
	taken    uint64 // warp slots
	used     footprint
	carveout int // the bytes of shared memory that the SM is set up for
	lastGrid *grid
	arrivals int64
	reserved bool
}

// tenant is one kernel's stay on one SM.
type tenant struct {
	ops        []op // the copy of the thread that runs the SM now
	grid       *grid
	account    uint8
	blocks     int
	since      Cycle
	warpCycles int64
	nullLanes  int64
	l1         L1Counters
	shared     SharedCounters
}

// block is a resident thread block.
type block struct {
	source     *kernel.Block
	tenant     *tenant
	warps      []*warp
	running    int // warps with instructions left to issue
	unfinished int // warps that have not ended
	start, end Cycle
	exitAt     Cycle  // of its last instruction
	exited     uint64 // warps, by slot
	barriers   []barrier
	guessed    bool // one of them was
	mbarriers  []mbarrier
	cluster    *cluster
	rank       int
	atCluster  int    // running warps that have arrived at the cluster's barrier
	passes     uint32 // how often all of them have
}

func (s *sm) fits(g *grid) bool {
	if s.reserved {
		return false
	}
	if len(s.blocks) == 0 {
		return true
	}
	return len(s.blocks) < s.spec.SM.MaxBlocks && s.used.warps+g.needs.warps <= s.spec.SM.MaxWarps &&
		s.used.registers+g.needs.registers <= s.spec.SM.Registers && s.used.sharedBytes+g.needs.sharedBytes <= s.carveout
}

// place gives the SM a block whose warps can first issue at start.
func (s *sm) place(g *grid, source *kernel.Block, start Cycle) *block {
	if s.cores == nil {
		s.equip()
	}
	if len(s.blocks) == 0 && s.lastGrid != g {
		s.lastGrid, s.carveout = g, g.carveout
		s.lsu.reset(g.l1Ways, s.spec.L1.KeepsAcrossKernels)
	}
	start = max(start, s.now)
	t := s.tenantFor(g, start)
	t.blocks++
	s.used = s.used.plus(g.needs, 1)

	b := new(block)
	if n := len(s.spare); n > 0 {
		b, s.spare = s.spare[n-1], s.spare[:n-1]
	}
	*b = block{source: source, tenant: t, warps: b.warps[:0], barriers: b.barriers[:0], mbarriers: b.mbarriers[:0], start: start, end: start + 1, exitAt: start}
	s.blocks = append(s.blocks, b)
	for index, stream := range source.Warps {
		slot := bits.TrailingZeros64(^s.taken)
		s.taken |= 1 << slot
		b.warps = append(b.warps, s.startWarp(b, index, slot, stream))
	}
	if b.unfinished = b.running; b.unfinished == 0 {
		s.freeAt = min(s.freeAt, b.end)
	}
	s.next = min(s.next, start)
	return b
}

func (s *sm) startWarp(b *block, index, slot int, stream kernel.Warp) *warp {
	w, g := &s.warps[slot], b.tenant.grid
	regs := slices.Grow(w.regs[:0], g.code.slotCount())[:g.code.slotCount()]
	clear(regs)
	*w = warp{
		steps: stream.First.Steps, data: stream.First.Data, rest: stream.Rest, regs: regs, copies: copyGroups{groups: w.copies.groups[:0]},
		tenant: b.tenant, block: b, core: &s.cores[slot%len(s.cores)], bit: 1 << slot, index: int32(index), slot: uint8(slot), since: b.start,
	}
	s.arrivals++
	s.infos[slot] = policy.Warp{Arrival: s.arrivals, Block: g.launch.Grid.Index(b.source.At), Index: index}
	if len(w.steps) == 0 && !s.refill(w) {
		w.exited = true
		return w
	}
	b.running++
	s.prepare(w, stampAt(b.start, stallDependency), s.now)
	return w
}

func (s *sm) tenantFor(g *grid, now Cycle) *tenant {
	i := slices.IndexFunc(s.tenants, func(t *tenant) bool { return t.grid == g })
	if i < 0 {
		i, s.tenants = len(s.tenants), append(s.tenants, &tenant{grid: g, account: g.account, since: now})
	}
	s.tenants[i].ops = g.code.ops // only read until the SM next runs
	return s.tenants[i]
}

func (s *sm) endingBlock() int {
	return slices.IndexFunc(s.blocks, func(b *block) bool { return b.unfinished == 0 && b.end == s.freeAt })
}

// retire removes the block that ends at freeAt, and returns its kernel and the time that it took to drain.
func (s *sm) retire() (*grid, Cycle) {
	i := s.endingBlock()
	b := s.blocks[i]
	t, g := b.tenant, b.tenant.grid
	s.blocks, s.spare = slices.Delete(s.blocks, i, i+1), append(s.spare, b)
	s.used = s.used.plus(g.needs, -1)
	for _, w := range b.warps {
		s.taken &^= w.bit
		w.steps, w.data = nil, nil
	}
	if b.source.Release != nil {
		b.source.Release()
	}
	b.source = nil
	if t.blocks--; t.blocks == 0 {
		t.addTo(&g.result, b.end)
		s.tenants = slices.DeleteFunc(s.tenants, func(other *tenant) bool { return other == t })
	}
	s.freeAt = Never
	for _, other := range s.blocks {
		if other.unfinished == 0 {
			s.freeAt = min(s.freeAt, other.end)
		}
	}
	s.next = min(s.freeAt, s.nextEvent())
	return g, b.end - b.exitAt
}

func (t *tenant) addTo(r *KernelResult, until Cycle) {
	r.SMCycles += int64(max(0, until-t.since))
	r.WarpCycles += t.warpCycles
	r.Warnings.NullLanes += t.nullLanes
	r.L1.add(t.l1)
	r.Shared = SharedCounters{r.Shared.Accesses + t.shared.Accesses, r.Shared.Passes + t.shared.Passes, r.Shared.Conflicts + t.shared.Conflicts}
}
