package gpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// slot indexes a warp's table of ready times. A kernel's registers are numbered as they are met, so the table stays small.
type slot = uint16

const (
	slotAlwaysReady slot = iota // pads an op's reads
	slotUnread                  // pads its writes
	firstRegisterSlot
)

// op is a static instruction as the SM wants it, with its tally. Each thread has its own copy.
// What an arithmetic instruction touches comes first, to share a line of the host's cache.
type op struct {
	reads                 [4]slot // its destinations too, since a write waits for an earlier one
	writes                [2]slot
	unit                  unit
	simple                bool // plain, with few results, and a short interval
	wideReads, wideWrites bool
	interval              tick
	latency, hold         int32

	issued int64
	stalls [1 << stallBits]int64

	plain        bool // nothing is left for execute to do
	effect       sass.Effect
	space        sass.Space
	bytes, lanes uint8
	records      uint8
	addressed    bool
	cached       bool // in L1, if it is global
	*opDetail
	idleLanes, traffic, l1Cycles, sharedPasses, conflicts int64
}

// opDetail is the rest of an op, which threads share.
type opDetail struct {
	moreReads, moreWrites []slot
	sass.Op
	barrier                      barrierUse
	openGroups                   uint32 // that a wait for copies or products allows
	closesGroup, hasValues, bulk bool
	productTime                  tick // of a warpgroup's product
}

// lowering turns one kernel's instructions into ops.
type lowering struct {
	spec    *Spec
	classes [sass.Memory]namedOp
	ops     []op
	slots   [kernel.NumRegs]slot
	used    int // slots given to registers
}

func (l *lowering) slotCount() int { return int(firstRegisterSlot) + l.used }

// extend lowers those of the instructions that are new.
func (l *lowering) extend(code []kernel.Instr) error {
	l.ops = slices.Grow(l.ops, max(0, len(code)-len(l.ops)))
	for i := len(l.ops); i < len(code); i++ {
		in := &code[i]
		o := op{opDetail: &opDetail{Op: sass.Decode(in.Opcode)}, records: uint8(in.Records()), addressed: in.Width != 0, hold: 1}
		o.effect, o.space, o.bytes, o.lanes = o.Effect, o.Space, uint8(o.Bytes), uint8(o.Lanes)
		o.closesGroup, o.hasValues, o.bulk = in.ClosesGroup, in.HasValues, in.Bulk
		o.cached = !o.Coherent && l.spec.L1.CachesGlobal && (l.spec.L1.CachesStreaming || !o.Streaming)
		if err := l.time(&o, in); err != nil {
			return err
		}
		l.operands(&o, in)
		switch o.Effect {
		case sass.BarrierSync, sass.BarrierArrive:
			o.barrier = barrierOf(in)
		case sass.WaitCopies, sass.WaitProducts:
			o.openGroups = openGroupsOf(in.Immediates)
		}
		o.plain = o.unit == unitLSU || o.Effect == sass.NoEffect && o.records == 0
		o.simple = o.plain && o.unit != unitLSU && !o.wideWrites && o.hold == 1 && o.interval < Cycle(wheelCycles/2).ticks()
		l.ops = append(l.ops, o)
	}
	return nil
}

func (l *lowering) time(o *op, in *kernel.Instr) error {
	if o.Class == sass.Memory {
		o.unit, o.interval = unitLSU, Cycle(1).ticks()
		return nil
	}
	class := l.classes[o.Class]
	o.unit, _ = class.unit()
	count := l.spec.Units.of(o.unit)
	if count == 0 {
		return fmt.Errorf("%s at PC %#04x needs the %s unit, but units.%[3]s is 0", in.Opcode, in.PC, class.Unit)
	}
	interval, latency := class.IntervalCycles, float64(class.LatencyCycles)
	if o.Class == sass.Tensor {
		if rate := l.spec.Tensor.rate(o.MMA); rate > 0 {
			interval = float64(o.MMA.MultiplyAdds()) / rate
			latency += interval
			interval /= l.spec.Tensor.share(o.MMA)
		}
	}
	o.interval, o.latency = ticksOf(max(1, interval*float64(l.spec.SM.SubCores)/float64(count))), int32(math.Ceil(latency))
	if o.Effect == sass.StartProduct {
		// A register besides the sums holds A.
		withA := !slices.ContainsFunc(in.Sources, func(r kernel.Reg) bool { return r < kernel.RZ && !slices.Contains(in.Dests, r) })
		reading := Cycle(ceilDiv(o.MMA.SharedBytes(withA), l.spec.Shared.Banks*bankBytes)).ticks()
		o.productTime, o.interval = max(o.interval, reading), Cycle(1).ticks()
	}
	if o.Jumps {
		o.hold = int32(l.spec.SM.JumpCycles)
	}
	if ports := l.spec.SM.OperandPorts; ports > 0 {
		o.interval = max(o.interval, Cycle(1+len(in.Sources)+len(in.Dests)).ticks()/tick(ports))
	}
	return nil
}

func (l *lowering) operands(o *op, in *kernel.Instr) {
	dests, sources := in.Dests, in.Sources
	if o.ResultFollowsFlag && len(dests) == 0 && len(sources) > 1 {
		dests, sources = sources[:1], sources[1:]
	}
	if o.Effect == sass.StartProduct { // the program waits for its sums by other means
		dests = nil
	}
	var scratch [32]kernel.Reg
	regs := scratch[:0]
	for _, dest := range dests {
		regs = dest.Widen(regs, o.DestRegs)
	}
	o.writes = [...]slot{slotUnread, slotUnread}
	o.moreWrites = l.assign(o.writes[:], regs)
	position := 0
	for _, source := range sources {
		width := 1
		if source <= kernel.RZ { // uniform operands may stand anywhere, and take no other's place
			if position < len(o.SourceRegs) {
				width = o.SourceRegs[position]
			}
			position++
		}
		regs = source.Widen(regs, width)
	}
	slices.Sort(regs)
	o.moreReads = l.assign(o.reads[:], slices.Compact(regs))
	o.wideReads, o.wideWrites = len(o.moreReads) > 0, len(o.moreWrites) > 0
}

// assign puts the registers' slots in first, and returns those that do not fit.
func (l *lowering) assign(first []slot, regs []kernel.Reg) (more []slot) {
	for i, reg := range regs {
		if l.slots[reg] == 0 {
			l.slots[reg] = slot(l.slotCount())
			l.used++
		}
		if i < len(first) {
			first[i] = l.slots[reg]
		} else {
			more = append(more, l.slots[reg])
		}
	}
	return more
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }
