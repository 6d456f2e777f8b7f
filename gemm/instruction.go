package gemm

import (
	"fmt"
	"strings"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// The compute capabilities at which kernels change.
const (
	volta  = 70
	turing = 75
	ampere = 80
	ada    = 89
	hopper = 90
)

// instruction is the product that one warp does at a time.
type instruction struct {
	Shape
	steps                 []string // the opcodes that do it, each on its share of the sums
	regsA, regsB, regsSum int
}

const warpRegisterBytes = kernel.WarpSize * sass.RegisterBytes

// warpInstruction is mma.sync in its widest form, or for F32 a multiply-add with the lanes in a 4 x 8 grid.
func warpInstruction(arch int, input, sums Type) (instruction, error) {
	needs := map[Type]int{F16: volta, S8: turing, BF16: ampere, TF32: ampere, FP8: ada, F32: volta}[input]
	sumName := "." + strings.ToUpper(string(sums))
	shape, opcode := Shape{16, 8, 32 / input.bytes()}, ""
	switch {
	case arch < needs:
		return instruction{}, fmt.Errorf("%s needs sm_%d, but the GPU is sm_%d", input, needs, arch)
	case input == F32:
		return instruction{Shape{4, 8, 1}, []string{"FFMA"}, 1, 1, 1}, nil
	case arch < turing:
		in := instruction{Shape: Shape{16, 16, 4}, regsA: 2, regsB: 2, regsSum: 2 * sums.bytes()}
		for step := range in.regsSum / 2 {
			in.steps = append(in.steps, fmt.Sprintf("HMMA.884%s%[1]s.STEP%d", sumName, step))
		}
		return in, nil
	case input == S8 && arch < ampere:
		shape, opcode = Shape{8, 8, 16}, "IMMA.8816.S8.S8.SAT"
	case input == S8:
		opcode = "IMMA.16832.S8.S8.SAT"
	case arch < ampere:
		shape.K, opcode = 8, "HMMA.1688"+sumName
	case input == FP8:
		opcode = "QMMA.16832.F32.E4M3.E4M3"
	case input == TF32:
		opcode = "HMMA.1688.F32.TF32"
	case input == BF16:
		opcode = "HMMA.16816.F32.BF16"
	default:
		opcode = "HMMA.16816" + sumName
	}
	return instruction{shape, []string{opcode}, shape.M * shape.K * input.bytes() / warpRegisterBytes,
		shape.N * shape.K * input.bytes() / warpRegisterBytes, shape.M * shape.N * sums.bytes() / warpRegisterBytes}, nil
}

// A warpgroup is four warps that do one WGMMA, of 64 rows and up to 256 columns.
const (
	groupWarps   = 4
	groupRows    = 64
	groupColumns = 256
)

// groupInstruction is one warp's quarter of a WGMMA, which reads both inputs from shared memory.
func groupInstruction(columns int, input, sums Type) instruction {
	shape := Shape{groupRows / groupWarps, columns, 32 / input.bytes()}
	form := map[Type]string{F16: "HGMMA.%s." + strings.ToUpper(string(sums)), BF16: "HGMMA.%s.F32.BF16", TF32: "HGMMA.%s.F32.TF32",
		FP8: "QGMMA.%s.F32.E4M3.E4M3", S8: "IGMMA.%s.S8.S8.SAT"}[input]
	return instruction{Shape: shape, steps: []string{fmt.Sprintf(form, Shape{groupRows, columns, shape.K})},
		regsSum: shape.M * shape.N * sums.bytes() / warpRegisterBytes}
}
