package micro

import (
	"context"
	"slices"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// Math is the throughput of an instruction on the whole GPU, and its latency in a dependent chain.
type Math struct {
	Rate
	Opcode        string  `json:"opcode"`
	LatencyCycles float64 `json:"latency_cycles"`
}

type instruction struct{ name, opcode string }

func instructions(spec *gpu.Spec) []instruction {
	list := []instruction{{"fp16", "HFMA2"}, {"fp32", "FFMA"}, {"fp64", "DFMA"}}
	add := func(has bool, name, opcode string) {
		if has {
			list = append(list, instruction{name, opcode})
		}
	}
	cc, rates := spec.ComputeCapability, spec.Tensor
	half, byte := "HMMA.16816", "IMMA.16832.S8.S8"
	if cc < 75 {
		half = "HMMA.884"
	} else if cc < 80 {
		half, byte = "HMMA.1688", "IMMA.8816.S8.S8"
	}
	add(cc >= 70, "tensor f16", half+".F16")
	add(cc >= 70, "tensor f16, f32 sums", half+".F32")
	add(rates.TF32 > 0, "tensor tf32", "HMMA.1688.F32.TF32")
	add(rates.F64 > 0, "tensor f64", "DMMA.884")
	add(rates.FP8 > 0 && cc < 90, "tensor fp8", "QMMA.16832.F32.E4M3.E4M3")
	add(rates.Int8 > 0, "tensor int8", byte)
	add(cc == 90, "warpgroup f16", "HGMMA.64x256x16.F32")
	add(cc == 90, "warpgroup fp8", "QGMMA.64x256x32.F32.E4M3.E4M3")
	return slices.DeleteFunc(list, func(in instruction) bool { return spec.PeakGFLOPS(sass.Decode(in.opcode)) == 0 })
}

// Math measures the arithmetic and matrix instructions that the GPU has.
func (b Bench) Math(ctx context.Context) ([]Math, error) {
	return each(ctx, b, instructions(b.Spec), bed.math)
}

func (b bed) math(in instruction) (Math, error) {
	const steps, firstSum = 32, 24
	spec, op := b.Spec(), sass.Decode(in.opcode)
	work, warps, chains := op.FLOPs*kernel.WarpSize+2*op.MMA.MultiplyAdds(), min(spec.SM.MaxWarps, 4*spec.SM.SubCores), 4
	if op.MMA.Warpgroup {
		warps, chains = max(1, warps/2), 1
	}
	program := func(blocks, warps, chains, steps int) kernel.Command {
		return b.launch(in.name, blocks, warps, firstSum+chains*op.DestRegs).Command(func(w *kernel.Builder) {
			w.Loop(steps, func(int) {
				for chain := range chains {
					sum := kernel.Reg(firstSum + chain*op.DestRegs)
					w.Op(in.opcode, sum, 4, 12, sum)
				}
			})
		})
	}
	achieved, err := b.perSecond(float64(spec.SMs*warps*chains*steps*work), program(spec.SMs, warps, chains, steps), program(spec.SMs, warps, chains, 2*steps))
	if err != nil {
		return Math{}, err
	}
	chained, err := b.perSecond(steps, program(1, 1, 1, steps), program(1, 1, 1, 2*steps))
	return Math{Rate{in.name, achieved / 1000, spec.PeakGFLOPS(op) / 1000, "TFLOP/s"}, in.opcode, spec.ClockMHz / 1000 / chained}, err
}
