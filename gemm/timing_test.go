package gemm_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/replay"
)

// A third of each GPU keeps the exact runs short.
func smallPreset(t *testing.T, name string) *gpu.Spec {
	spec := preset(t, name)
	spec.SMs, spec.GPCs, spec.DRAM.Channels, spec.L2.SizeKiB = spec.SMs/6*2, 2, spec.DRAM.Channels/3, spec.L2.SizeKiB/3
	return spec
}

func TestScaledTimesAreWithinThreePercentOfExactOnes(t *testing.T) {
	for _, c := range []struct {
		gpu, config string
		problem     gemm.Problem
		limit       gemm.Limit
	}{
		{"a100", "128x256x64/s3/w2x4", product(2304, 2048, 1536), gemm.LimitMath},
		{"a100", "128x256x64/s3/w2x4/streamk", product(640, 2048, 2048), gemm.LimitMath},
		{"a100", "16x64x64/s8/w1x4/splitk2", product(4, 2304, 4096), gemm.LimitDRAM},
		{"rtx2080ti", "128x128x32/s2/w2x2", product(1408, 1024, 1024), gemm.LimitMath},
		{"rtx4090", "128x128x32/s3/w2x2", product(1024, 1024, 2048), gemm.LimitMath},
		{"h100", "128x256x64/s4/c2x1/cooperative", product(2816, 2048, 4096), gemm.LimitMath},
		{"h100", "64x64x64/s13/c1x1/pingpong", product(1408, 1024, 2048), gemm.LimitL2},
	} {
		t.Run(c.gpu+"/"+c.config, func(t *testing.T) {
			t.Parallel()
			plan, one := planOf(t, smallPreset(t, c.gpu), c.problem, c.config), gpu.Options{Threads: 1}
			scaled := must(plan.Time(t.Context(), gemm.Options{Device: one}))(t)
			exact := must(plan.Time(t.Context(), gemm.Options{Device: one, Exact: true}))(t)
			if !scaled.Scaled || exact.Scaled {
				t.Fatalf("the times are marked scaled: %v and %v, want true and false", scaled.Scaled, exact.Scaled)
			}
			t.Logf("scaled %.2f us, exact %.2f us", scaled.TimeUS, exact.TimeUS)
			if math.Abs(scaled.TimeUS/exact.TimeUS-1) > 0.03 || scaled.Limit != c.limit {
				t.Errorf("the times differ by over 3%%, or the limit %s is not %s", scaled.Limit, c.limit)
			}
		})
	}
}

func TestALongProductNearsTheTensorPeakAndNeverPassesIt(t *testing.T) {
	for name, c := range map[string]struct {
		config       string
		multiplyAdds float64 // of an SM in a cycle, from NVIDIA's data sheets
	}{"v100": {"128x128x32/s2/w2x2", 512}, "a100": {"128x256x64/s3/w2x4", 1024}, "h100": {"128x256x64/s4/c2x1/cooperative", 2048}} {
		spec := preset(t, name)
		timing := must(planOf(t, spec, product(128*spec.SMs, 8192, 8192), c.config).Time(t.Context(), gemm.Options{}))(t)
		if peak := 2 * c.multiplyAdds * float64(spec.SMs) * timing.ClockMHz / 1e6; timing.TFLOPS > peak || timing.TFLOPS < 0.85*peak {
			t.Errorf("%s reaches %.0f of %.0f TFLOP/s", name, timing.TFLOPS, peak)
		}
		if timing.ClockMHz > spec.ClockMHz || (spec.SustainedClockMHz > 0) != (timing.ClockMHz < spec.ClockMHz) {
			t.Errorf("%s runs at %v MHz, with a sustained clock of %v", name, timing.ClockMHz, spec.SustainedClockMHz)
		}
	}
}

func TestNoScaledTimeOutrunsTheBusiestSM(t *testing.T) {
	timing := must(planOf(t, preset(t, "a100"), product(1184, 4096, 5504), "128x128x32/s5/w2x2").Time(t.Context(), gemm.Options{}))(t)
	const tilesOnOneSM, multiplyAdds = 3, 1024 // of 320 on 108 SMs; in a cycle
	if least := tilesOnOneSM * 128 * 128 * 5504 / multiplyAdds / timing.ClockMHz; timing.TimeUS < least {
		t.Errorf("it takes %v us, but its products alone take %v", timing.TimeUS, least)
	}
}

func TestAnExactTimeIsThatOfThePlansCommands(t *testing.T) {
	plan := planOf(t, preset(t, "a100"), product(256, 256, 1024), "64x64x64/s3/w2x2/splitk4")
	launches := simulate(t, plan.UnderLoad(), plan.Commands(gemm.Placement{}))
	timing := must(plan.Time(t.Context(), gemm.Options{Exact: true}))(t)
	if len(launches) != 2 || math.Abs(launches[0].TimeUS+launches[1].TimeUS-timing.TimeUS) > 1e-6 {
		t.Errorf("%d launches do not add up to %v us", len(launches), timing.TimeUS)
	}
}

func TestWarmCachesHelpOnlyWhatFitsThem(t *testing.T) {
	spec := preset(t, "a100")
	gain := func(problem gemm.Problem, options gemm.Options) float64 {
		plan := planOf(t, spec, problem, "16x64x64/s8/w1x4")
		return must(plan.Time(t.Context(), gemm.Options{}))(t).TimeUS / must(plan.Time(t.Context(), options))(t).TimeUS
	}
	fits := product(16, 6912, 1024)
	for what, c := range map[string]struct{ gain, least, most float64 }{
		"14 MB, scaled":           {gain(fits, gemm.Options{Warm: true}), 1.5, 4},
		"14 MB, after a warm-up":  {gain(fits, gemm.Options{Repeats: replay.Repeats{Warmup: 1}}), 1.5, 4},
		"14 MB, flushed each run": {gain(fits, gemm.Options{Repeats: replay.Repeats{Warmup: 1, Cold: true}}), 0.9, 1.1},
		"450 MB":                  {gain(product(16, 27648, 8192), gemm.Options{Warm: true}), 1, 1.02},
	} {
		if c.gain < c.least || c.gain > c.most {
			t.Errorf("%s: warm is %.2f times as fast, want %v to %v", what, c.gain, c.least, c.most)
		}
	}
}

func TestEpiloguesTakeTime(t *testing.T) {
	for name, config := range map[string]string{"a100": "128x128x32/s3/w2x2", "h100": "128x128x64/s4/c1x1/cooperative"} {
		last, problem := 0.0, product(256, 256, 64)
		for step, add := range []func(){func() {}, func() { problem.Bias = true }, func() { problem.Activation = gemm.GELU }, func() { problem.Residual = true }} {
			add()
			time := must(planOf(t, preset(t, name), problem, config).Time(t.Context(), gemm.Options{}))(t).TimeUS
			if time <= last {
				t.Errorf("%s: step %d takes %v us, after %v", name, step, time, last)
			}
			last = time
		}
	}
}

func TestTimingStopsWhenAskedAndRefusesEndlessRuns(t *testing.T) {
	plan := planOf(t, preset(t, "a100"), product(1<<18, 1<<18, 1<<18), "128x128x32/s3/w2x2")
	if _, err := plan.Time(t.Context(), gemm.Options{Exact: true}); err == nil {
		t.Error("a product of 10^16 operations is run whole")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := plan.Time(ctx, gemm.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v, want that it was canceled", err)
	}
}
