package gemm_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/warpline/warpline/gemm"
)

// TestSourceCompiles builds a kernel for every architecture, type and template with the real compiler. CUTLASS's
// headers must be in the include folder beside nvcc's bin, or under $CUTLASS.
func TestSourceCompiles(t *testing.T) {
	nvcc, err := exec.LookPath("nvcc")
	if err != nil || testing.Short() {
		t.Skip("this needs nvcc on the PATH and no -short; .ci/run installs it")
	}
	root := os.Getenv("CUTLASS")
	if root == "" {
		root = filepath.Dir(filepath.Dir(nvcc))
	}
	if _, err := os.Stat(filepath.Join(root, "include", "cutlass")); err != nil {
		t.Skip("this needs CUTLASS beside nvcc or under $CUTLASS; .ci/run installs it")
	}
	type problem = gemm.Problem
	shape, groups := gemm.Shape{M: 1000, N: 768, K: 1024}, []gemm.Shape{{M: 300, N: 512, K: 256}, {M: 20, N: 256, K: 512}}
	for _, c := range []struct {
		gpu, config string
		problem     problem
		opcode      string // that the main loop must have
	}{
		{"v100", "128x128x32/s2/w2x2", problem{Shape: shape, Layout: gemm.NT, Batch: 3, Bias: true, Activation: gemm.ReLU}, "HMMA.884"},
		{"rtx2080ti", "128x128x64/s2/w2x2/splitk2", problem{Shape: shape, Input: gemm.S8, Bias: true}, "IMMA.8816"},
		{"rtx2080ti", "128x128x8/s2/w4x2", problem{Shape: shape, Input: gemm.F32, Layout: gemm.NN, Residual: true}, "FFMA"},
		{"a100", "128x256x32/s3/w2x4/streamk", problem{Shape: shape, Input: gemm.BF16, Layout: gemm.TT}, "HMMA.16816.F32.BF16"},
		{"a100", "64x128x16/s6/w2x2", problem{Groups: groups, Input: gemm.TF32, Bias: true}, "HMMA.1688.F32.TF32"},
		{"a100", "16x64x64/s8/w1x4", problem{Shape: shape, Bias: true, Activation: gemm.GELU, Residual: true}, "HMMA.16816.F32"},
		{"rtx4090", "128x128x64/s3/w2x2", problem{Shape: shape, Input: gemm.FP8, Output: gemm.BF16}, "QMMA.16832"},
		{"h100", "128x32x64/s4/c2x1/cooperative/streamk", problem{Shape: shape, Layout: gemm.NT, Bias: true, Activation: gemm.ReLU, Residual: true}, "HGMMA.64x32x16.F32"},
		{"h100", "64x32x128/s8/c1x2/pingpong", problem{Groups: groups, Input: gemm.FP8, Output: gemm.BF16, Bias: true}, "QGMMA.64x32x32.F32"},
		{"h100", "128x32x128/s3/w8", problem{Shape: shape, Input: gemm.S8, Output: gemm.S32, Bias: true, Activation: gemm.ReLU}, "IGMMA.64x32x32"},
	} {
		t.Run(c.gpu+"/"+c.opcode, func(t *testing.T) {
			t.Parallel()
			plan, file := planOf(t, preset(t, c.gpu), c.problem, c.config), filepath.Join(t.TempDir(), "gemm.cu")
			source := must(plan.Source(true))(t)
			must(0, os.WriteFile(file, []byte(source), 0o666))(t)
			run := func(program string, args ...string) string {
				cmd := exec.CommandContext(t.Context(), program, args...)
				cmd.Dir = filepath.Dir(file)
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%v: %v\n%s", cmd, err, out[max(0, len(out)-4000):])
				}
				return string(out)
			}
			// The flags are those that the file itself gives.
			flags := strings.Fields(regexp.MustCompile(`nvcc (.*) -I`).FindStringSubmatch(source)[1])
			log := run(nvcc, append(flags, "-I", filepath.Join(root, "include"), "-Xptxas", "-v", "-o", "gemm", file)...)
			if !strings.Contains(run(filepath.Join(filepath.Dir(nvcc), "cuobjdump"), "-sass", "gemm"), c.opcode) {
				t.Errorf("the compiled kernel has no %s", c.opcode)
			}
			most := 0
			for _, match := range regexp.MustCompile(`Used (\d+) registers`).FindAllStringSubmatch(log, -1) {
				most = max(most, must(strconv.Atoi(match[1]))(t))
			}
			t.Logf("%d registers, predicted %d", most, plan.Launch().Registers)
			sameKernel := c.gpu != "h100" || plan.Config().Schedule != "" // for the others CUTLASS has only a near one
			if sameKernel && math.Abs(float64(plan.Launch().Registers-most)) > 0.25*float64(most) {
				t.Errorf("the compiler used %d registers, but the plan has %d", most, plan.Launch().Registers)
			}
		})
	}
}
