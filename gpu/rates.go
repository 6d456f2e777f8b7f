package gpu

import (
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// Rates is what a kernel achieved over its whole time, beside the most that the GPU can do.
type Rates struct {
	FP16   Rate `json:"fp16_gflops"`
	FP32   Rate `json:"fp32_gflops"`
	FP64   Rate `json:"fp64_gflops"`
	Tensor Rate `json:"tensor_gflops"` // the peak is that for the kernel's own mix of types
	L2     Rate `json:"l2_gb_per_s"`
	DRAM   Rate `json:"dram_gb_per_s"`

	tensorUnitCycles float64 // that the products would take at their peaks
}

// Rate is a count of operations or bytes, and billions of them a second.
type Rate struct {
	Count    int64   `json:"count"`
	Achieved float64 `json:"achieved"`
	Peak     float64 `json:"peak"`
}

func (r *Rates) count(spec *Spec, o *op, pc PCResult) {
	switch o.Class {
	case sass.FP16:
		r.FP16.Count += pc.ThreadInstructions * int64(o.FLOPs)
	case sass.FP32:
		r.FP32.Count += pc.ThreadInstructions * int64(o.FLOPs)
	case sass.FP64:
		r.FP64.Count += pc.ThreadInstructions * int64(o.FLOPs)
	case sass.Tensor:
		products := pc.ThreadInstructions / kernel.WarpSize
		r.Tensor.Count += 2 * products * int64(o.MMA.MultiplyAdds())
		r.tensorUnitCycles += float64(products) * spec.productCycles(o.MMA)
	}
}

func (r *Rates) finish(spec *Spec, k *KernelResult) {
	r.L2.Count = (k.L2.ReadSectors + k.L2.WriteSectors) * SectorBytes
	r.DRAM.Count = (k.DRAM.ReadSectors + k.DRAM.WriteSectors) * SectorBytes
	r.FP16.Peak, r.FP32.Peak, r.FP64.Peak = spec.PeakGFLOPS(sass.Decode("HFMA2")), spec.PeakGFLOPS(sass.Decode("FFMA")), spec.PeakGFLOPS(sass.Decode("DFMA"))
	r.L2.Peak, r.DRAM.Peak = spec.PeakL2GBPerSecond(), spec.PeakDRAMGBPerSecond()
	if r.tensorUnitCycles > 0 {
		r.Tensor.Peak = spec.billions(float64(r.Tensor.Count) / r.tensorUnitCycles * float64(spec.unitsOf(sass.Tensor)))
	}
	for _, rate := range [...]*Rate{&r.FP16, &r.FP32, &r.FP64, &r.Tensor, &r.L2, &r.DRAM} {
		rate.Achieved = spec.billions(float64(rate.Count) / float64(max(1, k.Cycles)))
	}
}

// billions turns so many a cycle into billions a second.
func (s *Spec) billions(perCycle float64) float64 { return perCycle * s.ClockMHz / 1000 }

// unitsOf counts the GPU's units that run a class of instruction.
func (s *Spec) unitsOf(class sass.Class) int {
	u, _ := s.Ops.byClass()[class].unit()
	return s.Units.of(u) * s.SMs
}

// productCycles is how long a matrix product takes one unit at its peak.
func (s *Spec) productCycles(mma sass.MMA) float64 {
	if rate := s.Tensor.rate(mma); rate > 0 {
		return float64(mma.MultiplyAdds()) / rate
	}
	return s.Ops.Tensor.IntervalCycles
}

// PeakGFLOPS is the rate of the GPU's units on an arithmetic or matrix instruction. Integer products count likewise.
func (s *Spec) PeakGFLOPS(op sass.Op) float64 {
	switch op.Class {
	case sass.Memory:
		return 0
	case sass.Tensor:
		return s.billions(float64(2*op.MMA.MultiplyAdds()*s.unitsOf(op.Class)) / s.productCycles(op.MMA))
	}
	return s.billions(float64(op.FLOPs*kernel.WarpSize*s.unitsOf(op.Class)) / s.Ops.byClass()[op.Class].IntervalCycles)
}

// PeakL1GBPerSecond is the bandwidth of all SMs' caches.
func (s *Spec) PeakL1GBPerSecond() float64 { return s.billions(float64(s.L1.BytesPerCycle * s.SMs)) }

// PeakL2GBPerSecond is the bandwidth of the slices or of the SMs' ports, whichever is less.
func (s *Spec) PeakL2GBPerSecond() float64 {
	return s.billions(min(s.L2.BytesPerCycle*float64(s.slices()), s.Crossbar.BytesPerCycle*float64(s.SMs)))
}

// PeakDRAMGBPerSecond is the bandwidth of the memory's pins.
func (s *Spec) PeakDRAMGBPerSecond() float64 {
	return float64(s.DRAM.Channels) * s.DRAM.BytesPerClock * s.DRAM.ClockMHz / 1000
}

// busyCycles is how long an instruction's runs kept a sub-core's share of its unit, or the SM's load/store unit.
func (o *op) busyCycles(pc PCResult) int64 {
	if o.unit == unitLSU {
		return max(pc.WarpInstructions, pc.SharedPasses+pc.L1Cycles)
	}
	return int64(float64(pc.WarpInstructions) * float64(max(o.interval, o.productTime)) / float64(Cycle(1).ticks()))
}
