package report_test

import (
	"io"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/replay"
	"github.com/warpline/warpline/workloads"
)

// BenchmarkThousandKernels times what follows a simulation.
func BenchmarkThousandKernels(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	spec, err := gpu.LoadSpec("a100")
	check(err)
	commands, err := workloads.Find("matmul")
	check(err)
	device, err := gpu.New(spec, gpu.Options{})
	check(err)
	var result replay.Kernel
	_, err = replay.Run(b.Context(), device, commands, replay.Options{OnKernel: func(k replay.Kernel) { result = k }})
	check(err)
	check(device.Close())
	diagnose := func() *report.Run {
		run, names := &report.Run{Spec: spec}, report.Names{}
		for result.Number = range 1000 {
			run.Kernels = append(run.Kernels, report.NewKernel(spec, result, names, 8))
		}
		return run
	}
	b.Run("findings", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			diagnose()
		}
	})
	b.Run("page", func(b *testing.B) {
		b.ReportAllocs()
		for run := diagnose(); b.Loop(); {
			check(run.Page().Write(io.Discard))
		}
	})
}
