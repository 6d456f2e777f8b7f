package job_test

import (
	"math"
	"testing"

	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/job"
	"github.com/warpline/warpline/kernel"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func system(name string) fabric.Spec { return must(fabric.Load(name)) }

// smallGPU is a fifth of an H100 with a small L2, so that little work fills it.
func smallGPU() *gpu.Spec {
	spec := must(gpu.LoadSpec("h100"))
	spec.SMs, spec.GPCs, spec.DRAM.Channels, spec.L2.SizeKiB = 24, 2, 8, 512
	return spec
}

func small(name string, ranks int) job.Machine {
	return job.Machine{System: system(name), Placement: fabric.Placement{Ranks: ranks}, GPU: smallGPU()}
}

func run(t *testing.T, m job.Machine, options job.Options, steps ...job.Step) *job.Result {
	t.Helper()
	r, err := job.Run(t.Context(), &job.Job{Steps: steps}, m, options)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func near[N ~float64 | ~int | ~int64](t *testing.T, what string, got, want N, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got-want)) <= tolerance*math.Abs(float64(want))+2e-6) {
		t.Errorf("%s is %v, want %v within %g%%", what, got, want, 100*tolerance)
	}
}

func launch(name string, blocks, warps int) kernel.Launch {
	return kernel.Launch{Name: name, Grid: kernel.Linear(blocks), Block: kernel.Linear(warps * kernel.WarpSize), Registers: 32}
}

func fixed(commands ...kernel.Command) job.Kernels {
	return func(*job.Memory) []kernel.Command { return commands }
}

// arithmetic is a kernel that touches no memory, and of which an SM holds one block. A block takes 8 cycles a step.
func arithmetic(blocks, steps int) job.Kernels {
	l := launch("arithmetic", blocks, 4)
	l.SharedBytes = 200 * kib
	return fixed(l.Command(func(w *kernel.Builder) { w.Loop(steps, func(int) { w.Op("DFMA", 4, 4, 6) }) }))
}

// reader is a kernel that reads a buffer once.
func reader(buffer string, bytes int) job.Kernels {
	const warps, loads, laneBytes = 8, 8, 16
	const warpBytes = loads * laneBytes * kernel.WarpSize
	return func(m *job.Memory) []kernel.Command {
		base := m.Buffer(buffer, uint64(bytes))
		return []kernel.Command{launch("reader", bytes/warps/warpBytes, warps).Command(func(w *kernel.Builder) {
			for i := range loads {
				w.Strided("LDG.E.128", base+uint64(w.Thread/kernel.WarpSize*warpBytes+i*warpBytes/loads), laneBytes, kernel.Reg(4+4*i), 2)
			}
		})}
	}
}

// smallMoE is a layer that suits smallGPU.
func smallMoE(form job.Form, ranks int) *job.Job {
	m := job.NewMoE(form)
	m.Tokens, m.Hidden, m.Width, m.SMs, m.Kernel = 256, 256, 512, 4, "128x128x64/s4/c1x1/cooperative"
	return must(m.Job(ranks))
}

var forms = []job.Form{job.Sequential, job.Overlapped, job.Fused}
