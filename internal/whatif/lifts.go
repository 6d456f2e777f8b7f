package whatif

import (
	"math/bits"
	"reflect"
	"slices"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/findings"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// lift changes the GPU for every launch, or the code of those whose findings name it, or both.
type lift struct {
	name     findings.Lift
	change   string
	hardware func(*gpu.Spec)
	code     func(*gpu.Spec, Launch) edit
}

func (l lift) appliesTo(launch Launch) bool {
	return l.code == nil || slices.ContainsFunc(launch.Findings, func(f findings.Finding) bool { return f.Lift == l.name })
}

const (
	// The most that a spec allows.
	mostBytesPerCycle = 4096
	mostUnits         = 1024
	endless           = 1 << 20
	// leastL2Latency is not 1, because a device exchanges messages once in that many cycles.
	leastL2Latency = 16
)

var lifts = []lift{
	{name: findings.LiftCoalescing, change: "faulty accesses are coalesced", code: steps(coalesce)},
	{name: findings.LiftConflicts, change: "no bank conflicts", code: steps(spreadOverBanks)},
	{name: findings.LiftDivergence, change: "arithmetic is packed into full warps", code: steps(pack)},
	{name: findings.LiftAtomics, change: "global atomics cost nothing", code: steps(func(s *step) { s.mask = 0 })},
	{name: findings.LiftBarriers, change: "no warp waits at a barrier", code: func(*gpu.Spec, Launch) edit {
		return edit{everywhere: true, step: func(s *step) { s.drop = s.op.Effect == sass.BarrierSync || s.op.Effect == sass.BarrierArrive }}
	}},
	{name: findings.LiftOccupancy, change: "only warp slots limit occupancy",
		code: func(*gpu.Spec, Launch) edit { return edit{weightless: true} }, hardware: func(s *gpu.Spec) { s.SM.MaxBlocks = max(s.SM.MaxBlocks, s.SM.MaxWarps) }},
	{name: findings.LiftLastWave, change: "the last wave goes at the pace of the full ones", code: func(spec *gpu.Spec, l Launch) edit {
		return edit{blocks: l.Result.Blocks - l.Result.Blocks%findings.Wave(spec, l.Result)}
	}},
	{name: findings.LiftDRAM, change: "DRAM has no limit on bandwidth", hardware: freeDRAM},
	{name: findings.LiftL2, change: "L2 and the crossbar have no limit on bandwidth", hardware: func(s *gpu.Spec) {
		s.L2.BytesPerCycle, s.L2.FarBytesPerCycle, s.Crossbar.BytesPerCycle = mostBytesPerCycle, 0, mostBytesPerCycle
	}},
	{name: findings.LiftLatency, change: "memories answer almost at once", hardware: func(s *gpu.Spec) {
		s.Shared.LatencyCycles, s.L1.LatencyCycles, s.L1.BypassLatencyCycles = 1, 1, 1
		s.L2.LatencyCycles, s.L2.InputCycles, s.L2.FarCycles, s.DRAM.LatencyCycles = min(s.L2.LatencyCycles, leastL2Latency), 0, 0, 0
	}},
	{name: findings.LiftArithmetic, change: "all arithmetic takes one cycle", hardware: freeArithmetic},
	{name: findings.LiftLaunch, change: "kernels and blocks start at once", hardware: func(s *gpu.Spec) {
		l := &s.Launch
		l.LatencyCycles, l.LatencyPerBlockCycles, l.BlockLatencyCycles, l.BlockIntervalCycles = 0, 0, 1, 0
	}},
}

// freeDRAM keeps the latency of a read from an open row.
func freeDRAM(s *gpu.Spec) {
	d := &s.DRAM
	d.BytesPerClock, d.RefreshShare, d.MaxInFlight = mostBytesPerCycle, 0, endless
	d.Timing = gpu.DRAMTiming{CL: d.Timing.CL, WL: d.Timing.WL}
}

func freeArithmetic(s *gpu.Spec) {
	for _, class := range reflect.ValueOf(&s.Ops).Elem().Fields() {
		op := class.Addr().Interface().(*gpu.OpSpec)
		op.LatencyCycles, op.IntervalCycles = 1, 1
	}
	for _, count := range reflect.ValueOf(&s.Units).Elem().Fields() {
		count.SetInt(mostUnits)
	}
	s.Tensor, s.SM.OperandPorts = gpu.TensorSpec{}, 0
}

func steps(change func(*step)) func(*gpu.Spec, Launch) edit {
	return func(*gpu.Spec, Launch) edit { return edit{step: change} }
}

// coalesce moves all lanes to one of the aligned runs that they touch. The first lane's place in its own run says which,
// so that accesses which between them cover some rows or structures still cover them.
func coalesce(s *step) {
	if s.space() != sass.Global || s.op.Bytes == 0 {
		return
	}
	width := uint64(s.op.Bytes)
	run := width << bits.Len(uint(bits.OnesCount32(s.mask)-1))
	var scratch, room [kernel.WarpSize]uint64
	runs := room[:0]
	for _, address := range s.access.Addresses(s.mask, &scratch) {
		if start := address - address%run; address != 0 && !slices.Contains(runs, start) {
			runs = append(runs, start)
		}
	}
	if len(runs) > 1 {
		s.restride(runs[s.access.First()%run/width%uint64(len(runs))], s.op.Bytes)
	}
}

func spreadOverBanks(s *step) {
	const bankBytes, rowBytes = 4, 128
	if s.space() == sass.Shared {
		s.restride(s.access.First()&^(rowBytes-1), max(bankBytes, s.op.Bytes))
	}
}

// pack runs an arithmetic instruction once for every 32 lanes that it has had, as if threads were sorted by their path.
func pack(s *step) {
	if s.mask == kernel.AllLanes || s.access != nil || s.op.Effect != sass.NoEffect {
		return
	}
	*s.lanes += uint8(bits.OnesCount32(s.mask))
	s.mask, s.drop = kernel.AllLanes, *s.lanes < kernel.WarpSize
	*s.lanes %= kernel.WarpSize
}
