package gemm

import (
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/sass"
)

// Limit is what holds a kernel back most.
type Limit string

// The limits.
const (
	LimitMath    Limit = "math"     // the tensor cores, or for F32 the multiply-add units
	LimitPadding Limit = "padding"  // the same, but much of the work is past the matrices' edges
	LimitIdleSMs Limit = "idle SMs" // some SMs have much more to do than the average
	LimitShared  Limit = "shared"   // the bandwidth of shared memory
	LimitL2      Limit = "L2"       // its bandwidth, or that of an SM's port to it
	LimitDRAM    Limit = "DRAM"
	LimitLatency Limit = "latency" // nothing is busy for most of the time
	LimitLaunch  Limit = "launch"
)

// demands is the cycles that each resource would take if nothing else held it up.
type demands struct {
	math, shared, port float64 // of the SM that has the most to do
	l2, dram, launch   float64
	balance            float64 // the average SM's work over that one's
	useful             float64 // the share of the products that lie within the matrices
}

// iterationCycles is the least time of one iteration of one block on each of an SM's resources.
func (p *Plan) iterationCycles() (math, shared float64) {
	spec, tile, op := p.spec, p.config.Tile, sass.Decode(p.instruction.steps[0])
	perCycle := spec.PeakGFLOPS(op) * 1000 / spec.ClockMHz / float64(spec.SMs)
	if op.Class == sass.Tensor && p.family < warpgroup && spec.Tensor.WarpShare > 0 {
		perCycle *= spec.Tensor.WarpShare
	}
	read := (p.warpTile.M + p.warpTile.N) * p.warpTile.K * p.warps.volume()
	if p.family >= warpgroup { // a group's warps share B, and read it again for each 64 rows
		read = tile.M / groupRows * p.warps.N * (groupRows + p.warpTile.N) * tile.K
	}
	return 2 * float64(tile.volume()) / perCycle, float64(read*p.problem.Input.bytes()*(1+spec.Shared.ExtraPassCycles)) / float64(spec.Shared.Banks*sass.RegisterBytes)
}

func (p *Plan) demands(c *census) demands {
	spec, total := p.spec, c.total()
	sms := p.tiling.slots / p.occupancy.BlocksPerSM
	most := total.iterations / total.jobs * float64(ceilDiv(p.tiling.jobs(), sms))
	math, shared := p.iterationCycles()
	cycles := func(bytes, gbPerSecond float64) float64 { return bytes / gbPerSecond / 1000 * spec.ClockMHz }
	d := demands{
		math: most * math, shared: most * shared, port: most / total.iterations * total.loaded() / spec.Crossbar.BytesPerCycle,
		l2: cycles(total.loaded()+total.written, spec.PeakL2GBPerSecond()), dram: cycles(total.missed()+total.evicted, spec.PeakDRAMGBPerSecond()),
		launch: float64(spec.Launch.LatencyCycles), balance: total.iterations / float64(spec.SMs) / most,
		useful: p.problem.Operations() / 2 / total.iterations / float64(p.config.Tile.volume()),
	}
	if p.reduces() {
		d.launch += d.launch + cycles(float64(p.WorkspaceBytes()), spec.PeakL2GBPerSecond())
	}
	if !c.warm {
		d.launch += float64(spec.CodeFetchCycles(p.launch))
	}
	return d
}

func (d *demands) busiest() float64 { return max(d.math, d.shared, d.port, d.l2, d.dram) }

// bound is a time that the kernel is not expected to beat.
func (d *demands) bound() gpu.Cycle { return gpu.Cycle(d.launch + d.busiest()) }

// limit explains a time.
func (d *demands) limit(cycles float64) Limit {
	const busy, uneven = 0.6, 0.75
	switch most := d.busiest(); {
	case d.launch > cycles/2:
		return LimitLaunch
	case most == d.dram && most >= busy*(cycles-d.launch):
		return LimitDRAM
	case d.balance < uneven && most != d.l2:
		return LimitIdleSMs
	case most < busy*(cycles-d.launch):
		return LimitLatency
	case most == d.math && d.useful < uneven:
		return LimitPadding
	case most == d.math:
		return LimitMath
	case most == d.shared:
		return LimitShared
	}
	return LimitL2
}
