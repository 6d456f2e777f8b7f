package gemm_test

import (
	"testing"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatal(...any)
}

func must[T any](value T, err error) func(failer) T {
	return func(t failer) T {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func preset(t failer, name string, sets ...string) *gpu.Spec {
	t.Helper()
	spec := must(gpu.LoadSpec(name))(t)
	for _, set := range sets {
		if err := spec.Set(set); err != nil {
			t.Fatal(err)
		}
	}
	return spec
}

func product(m, n, k int) gemm.Problem { return gemm.Problem{Shape: gemm.Shape{M: m, N: n, K: k}} }

func planOf(t failer, spec *gpu.Spec, problem gemm.Problem, config string) *gemm.Plan {
	t.Helper()
	return must(gemm.NewPlan(spec, problem, must(gemm.ParseConfig(config))(t)))(t)
}

// simulate runs commands whole.
func simulate(t *testing.T, spec *gpu.Spec, commands []kernel.Command) (results []*gpu.KernelResult) {
	t.Helper()
	d := must(gpu.New(spec, gpu.Options{Threads: 1}))(t)
	must(replay.Run(t.Context(), d, commands, replay.Options{OnKernel: func(k replay.Kernel) { results = append(results, k.KernelResult) }}))(t)
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	return results
}
