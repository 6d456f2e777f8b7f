package gemm

import (
	"fmt"
	"strings"
)

// Name is what CUTLASS's library and profiler call the kernel. It says nothing of warps, nor of the epilogue's function.
func (p *Plan) Name() string {
	problem, c := &p.problem, &p.config
	typeName := func(t Type) string { return strings.NewReplacer(string(FP8), "e4m3").Replace(string(t)) }
	align := p.narrowestInput() / problem.Input.bytes()
	if problem.Input == F32 {
		align = 1
	}
	streamK := ""
	if c.StreamK {
		streamK = "_stream_k"
	}
	if p.family >= warpgroup {
		schedule := "cpasync_warpspecialized"
		if c.Schedule != "" {
			schedule = "warpspecialized_" + string(c.Schedule) + "_epi_tma"
		}
		return fmt.Sprintf("cutlass3x_sm90_tensorop_gemm_%s_%[1]s_%s_%s_%[3]s_%v_%dx%dx1_%d_%st_align%d%s_%s", typeName(problem.Input),
			problem.Accumulator, typeName(problem.Output), c.Tile, c.Cluster.M, c.Cluster.N, c.Stages, problem.Layout, align, streamK, schedule)
	}
	class, shape := "tensorop", fmt.Sprint(p.instruction.M, p.instruction.N, p.instruction.K)
	if problem.Input == F32 {
		class, shape = "simt", ""
	} else if p.arch() < turing {
		shape = "884"
	}
	operation := map[Type]string{F16: "h", F32: "s", S32: "i"}[problem.Accumulator] + strings.ReplaceAll(shape, " ", "") + "gemm"
	if len(problem.Groups) > 0 {
		operation += "_grouped"
	}
	if problem.Input != problem.Accumulator && problem.Input != TF32 {
		operation += "_" + typeName(problem.Input)
	}
	if problem.Output != problem.Accumulator {
		operation = typeName(problem.Output) + "_" + operation
	}
	return fmt.Sprintf("cutlass_%s_%s_%dx%d_%dx%d_%s_align%d%s", class, operation, c.Tile.M, c.Tile.N, c.Tile.K, c.Stages, problem.Layout, align, streamK)
}
