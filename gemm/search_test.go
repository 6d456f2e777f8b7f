package gemm_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/gpu"
)

func TestSearchAccountsForEveryCandidateOnAnyThreads(t *testing.T) {
	spec, problem := preset(t, "rtx4090"), must(product(24, 256, 8192).Resolved())(t)
	search := func(threads int) *gemm.Ranking {
		return must(gemm.Search(t.Context(), spec, problem, gemm.Options{Device: gpu.Options{Threads: threads}}))(t)
	}
	one, three := search(1), search(3)
	if !slices.EqualFunc(one.Timed, three.Timed, func(a, b gemm.Timed) bool { return a.Index == b.Index && a.Timing == b.Timing }) {
		t.Error("the ranking depends on the threads")
	}
	candidates := gemm.Candidates(spec, problem)
	if n := len(one.Timed) + len(one.Pruned) + len(one.Rejected); n != len(candidates) || len(one.Pruned) == 0 || len(one.Rejected) == 0 {
		t.Errorf("%d timed, %d pruned and %d rejected of %d", len(one.Timed), len(one.Pruned), len(one.Rejected), len(candidates))
	}
	if best := one.Timed[0].Plan.Config(); best.SplitK < 2 || best.Tile.M > 64 {
		t.Errorf("the best kernel for a skinny, deep product is %v, want a narrow tile with split-K", best)
	}
	for _, k := range one.Pruned[:3] {
		if time := must(k.Plan.Time(t.Context(), gemm.Options{}))(t).TimeUS; time < k.BoundUS || time < one.Timed[0].TimeUS {
			t.Errorf("%v was pruned with a bound of %v us, but takes %v", k.Plan.Config(), k.BoundUS, time)
		}
	}
}

func TestCandidatesIncludeAllOfTVMs(t *testing.T) {
	for _, c := range []struct {
		gpu   string
		input gemm.Type
		least int
		among string
	}{
		{"rtx2080ti", gemm.F16, 7, "64x128x64/s2/w1x2x2"}, {"rtx2080ti", gemm.S8, 8, "64x256x64/s2/w1x4"}, {"rtx2080ti", gemm.F32, 6, "32x128x8/s2/w1x2"},
		{"a100", gemm.F16, 29, "64x64x32/s10/w2x2"}, {"a100", gemm.S8, 30, "128x256x128/s3/w2x4"}, {"a100", gemm.TF32, 22, "128x64x16/s6/w2x2"},
		{"h100", gemm.F16, 29, "128x256x64/s4/c2x1/cooperative"}, {"h100", gemm.BF16, 22, "64x256x64/s5/c1x2/pingpong"},
	} {
		spec, problem := preset(t, c.gpu), product(8192, 8192, 64)
		problem.Input = c.input
		problem = must(problem.Resolved())(t)
		runnable := slices.DeleteFunc(gemm.Candidates(spec, problem), func(config gemm.Config) bool {
			_, err := gemm.NewPlan(spec, problem, config)
			return err != nil
		})
		if len(runnable) < c.least || !slices.Contains(runnable, must(gemm.ParseConfig(c.among))(t)) {
			t.Errorf("%s %s: %v, want at least %d with %s", c.gpu, c.input, runnable, c.least, c.among)
		}
	}
}

func TestRejectionsGiveTheirReason(t *testing.T) {
	typed := func(input gemm.Type, layout gemm.Layout) gemm.Problem {
		return gemm.Problem{Shape: gemm.Shape{M: 512, N: 512, K: 512}, Input: input, Layout: layout}
	}
	for _, c := range []struct {
		gpu, config string
		problem     gemm.Problem
		reason      string
	}{
		{"rtx4090", "128x256x64/s3/w2x4", typed("", ""), "bytes of shared memory"},
		{"a100", "256x256x32/s3/w2x2", typed("", ""), "spill"},
		{"a100", "48x64x32/s3/w2x2", typed("", ""), "must be a multiple of 32x32x32"},
		{"a100", "128x128x32/s3/w2x2", product(512, 512, 511), "rows of A to be multiples of 4 bytes"},
		{"a100", "128x128x64/s4/c1x1/pingpong", typed("", ""), "TMA needs sm_90"},
		{"a100", "128x128x32/s3/w2x2/splitk32", typed("", ""), "too short"},
		{"a100", "128x128x64/s3/w2x2", typed(gemm.S8, gemm.TT), "layout tn"},
		{"a100", "128x128x64/s3/w2x2", typed(gemm.FP8, ""), "fp8 needs sm_89"},
		{"v100", "128x128x32/s3/w2x2", typed("", ""), "asynchronous copies of sm_80"},
		{"h100", "128x128x64/s4/c1x1/pingpong", product(512, 500, 512), "multiples of 16 bytes"},
		{"h100", "64x128x64/s4/c1x1/cooperative", typed("", ""), "must be a multiple of 128x"},
		{"h100", "128x128x32/s4/c1x1/cooperative", typed(gemm.TF32, gemm.NN), "WGMMA cannot read"},
	} {
		_, err := gemm.NewPlan(preset(t, c.gpu), c.problem, must(gemm.ParseConfig(c.config))(t))
		if err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s on %s: the error is %v, want one about %q", c.config, c.gpu, err, c.reason)
		}
	}
}

func TestNamesAreCUTLASSs(t *testing.T) {
	square := gemm.Shape{M: 512, N: 512, K: 512}
	for _, c := range []struct {
		gpu, config string
		problem     gemm.Problem
		name        string
	}{
		{"a100", "128x256x32/s3/w2x4", gemm.Problem{Shape: square, Accumulator: gemm.F16}, "cutlass_tensorop_h16816gemm_128x256_32x3_tn_align8"},
		{"rtx2080ti", "64x64x32/s2/w4", gemm.Problem{Shape: gemm.Shape{M: 8, N: 8, K: 9}, Output: gemm.F32}, "cutlass_tensorop_s1688gemm_f16_64x64_32x2_tn_align1"},
		{"v100", "128x128x8/s2/w4x2", gemm.Problem{Shape: square, Input: gemm.F32, Layout: gemm.NT}, "cutlass_simt_sgemm_128x128_8x2_nt_align1"},
		{"h100", "128x256x64/s4/c2x1/cooperative", gemm.Problem{Shape: square, Input: gemm.BF16},
			"cutlass3x_sm90_tensorop_gemm_bf16_bf16_f32_bf16_bf16_128x256x64_2x1x1_4_tnt_align8_warpspecialized_cooperative_epi_tma"},
	} {
		if name := planOf(t, preset(t, c.gpu), c.problem, c.config).Name(); name != c.name {
			t.Errorf("the name is %s, want %s", name, c.name)
		}
	}
}

func TestConfigsReadBackAsTheyAreWritten(t *testing.T) {
	for _, text := range []string{"128x128x32/s3/w2x2", "64x128x64/s2/w1x2x2/streamk", "64x64x64/s5/w4/splitk4", "128x256x64/s4/c2x1/cooperative"} {
		if config := must(gemm.ParseConfig(" " + strings.ToUpper(text)))(t); config.String() != text {
			t.Errorf("%s reads back as %v", text, config)
		}
	}
	for _, text := range []string{"", "128x128/s3/w4", "128x128x32/w4", "128x128x32/s3", "128x128x32/s3/s4/w4", "128x128x32/s3/w0x2",
		"0x128x32/s3/w4", "128x128x32/s3/w4/c2x1", "128x128x32/s3/w4/pingpong", "128x128x32/s3/w4/splitk2/streamk", "128x128x32/s3/w4/fast"} {
		if config, err := gemm.ParseConfig(text); err == nil {
			t.Errorf("%q is read as %v", text, config)
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, name := range []string{"a100", "h100"} {
		for _, problem := range []gemm.Problem{product(64, 64, 64), product(16, 11008, 4096), product(4096, 4096, 4096)} {
			b.Run(name+"/"+problem.Shape.String(), func(b *testing.B) {
				spec := preset(b, name)
				for b.Loop() {
					must(gemm.Search(b.Context(), spec, problem, gemm.Options{}))(b)
				}
			})
		}
	}
}
