package gemm_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// The matrices lie this far apart, in the order of a Placement.
const regionBytes = 1 << 32

const (
	regionA = iota
	regionB
	regionC
	regionBias
	regionResidual
	regionWorkspace
)

func region(n int) uint64 { return uint64(n+1) * regionBytes }

// touches counts how often each byte of each matrix is read and written.
type touches struct{ read, written [regionWorkspace + 1][]int16 }

func (c *touches) add(t *rapid.T, effect sass.Effect, span kernel.Span) {
	n, start := int(span.Address/regionBytes)-1, span.Address%regionBytes
	if n > regionWorkspace { // a kernel's parameters
		return
	}
	counts := c.read
	if effect != sass.Load && effect != sass.AsyncCopy {
		counts = c.written
	}
	if n < 0 || start+span.Bytes > uint64(len(counts[n])) {
		t.Fatalf("%d bytes at %#x lie in no matrix", span.Bytes, span.Address)
	}
	for i := range span.Bytes {
		counts[n][start+i]++
	}
}

func (c *touches) follow(t *rapid.T, command kernel.Command) {
	err := kernel.EachBlock(must(command.Open())(t), func(b *kernel.Block) error {
		ops := make([]*sass.Op, len(b.Code))
		for warp := range b.Warps {
			must(0, b.Each(warp, func(e kernel.Executed) {
				if e.Access == nil && e.Bulk == nil || e.Mask == 0 {
					return
				}
				if ops[e.Index] == nil {
					ops[e.Index] = new(sass.Decode(e.Instr.Opcode))
				}
				op := ops[e.Index]
				if e.Bulk != nil {
					for run := range e.Bulk.Runs() {
						c.add(t, op.Transfer, run)
					}
					return
				}
				for _, address := range e.Access.Addresses(e.Mask, new([kernel.WarpSize]uint64)) {
					if address%uint64(op.Bytes) != 0 {
						t.Fatalf("%s at %#x is misaligned", e.Instr.Opcode, address)
					}
					if command.Launch.SpaceOf(op.Space, address) == sass.Global {
						c.add(t, op.Effect, kernel.Span{Address: address, Bytes: uint64(op.Bytes)})
					} else if _, offset := kernel.SplitClusterAddress(address); int(offset)+op.Bytes > command.Launch.SharedBytes {
						t.Fatalf("%s at %#x is past the block's shared memory", e.Instr.Opcode, address)
					}
				}
			}))(t)
		}
		return nil
	})
	must(0, err)(t)
}

func drawProblem(t *rapid.T) gemm.Problem {
	unit := rapid.SampledFrom([]int{16, 16, 8, 2, 1}).Draw(t, "unit")
	shape := rapid.Custom(func(t *rapid.T) gemm.Shape {
		side := func(name string, most int) int { return unit * rapid.IntRange(1, most/unit).Draw(t, name) }
		return gemm.Shape{M: side("m", 300), N: side("n", 300), K: side("k", 400)}
	})
	p := gemm.Problem{
		Input:      rapid.SampledFrom([]gemm.Type{gemm.F16, gemm.F16, gemm.BF16, gemm.TF32, gemm.F32, gemm.S8, gemm.FP8}).Draw(t, "type"),
		Layout:     rapid.SampledFrom([]gemm.Layout{gemm.TN, gemm.TN, gemm.TT, gemm.NT, gemm.NN}).Draw(t, "layout"),
		Activation: rapid.SampledFrom([]gemm.Activation{gemm.Identity, gemm.Identity, gemm.ReLU, gemm.GELU}).Draw(t, "activation"),
		Bias:       rapid.Bool().Draw(t, "bias"), Residual: rapid.Bool().Draw(t, "residual"),
	}
	if p.Input != gemm.S8 && rapid.Bool().Draw(t, "wide") {
		p.Output = gemm.F32
	}
	switch rapid.IntRange(0, 4).Draw(t, "kind") {
	case 3:
		p.Shape, p.Batch = shape.Draw(t, "shape"), 2
	case 4:
		p.Groups = rapid.SliceOfN(shape, 1, 3).Draw(t, "groups")
	default:
		p.Shape = shape.Draw(t, "shape")
	}
	return must(p.Resolved())(t)
}

// drawPlan takes a GPU with a few SMs, so that small problems have several waves.
func drawPlan(t *rapid.T, specs []*gpu.Spec) (*gpu.Spec, *gemm.Plan) {
	for {
		spec, problem := rapid.SampledFrom(specs).Draw(t, "gpu"), drawProblem(t)
		candidates := gemm.Candidates(spec, problem)
		if len(candidates) == 0 {
			continue
		}
		if spec.ComputeCapability >= 90 { // since draws favour the first
			slices.Reverse(candidates)
		}
		config := rapid.SampledFrom(candidates).Draw(t, "config")
		config.SplitK = rapid.SampledFrom([]int{1, 1, 1, 2, 3}).Draw(t, "slices")
		config.StreamK = config.SplitK == 1 && rapid.Bool().Draw(t, "stream-K")
		if plan, err := gemm.NewPlan(spec, problem, config); err == nil {
			return spec, plan
		}
	}
}

func TestKernelsTouchExactlyTheirMatricesAndEnd(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must(0, flag.Set("rapid.seed", "1"))(t)
	}
	var specs []*gpu.Spec
	for _, name := range []string{"h100", "a100", "rtx4090", "rtx2080ti", "v100"} {
		specs = append(specs, preset(t, name, "sms=4", "gpcs=1", "l2.size_kib=2048"))
	}
	rapid.Check(t, func(rt *rapid.T) {
		spec, plan := drawPlan(rt, specs)
		problem, config := plan.Problem(), plan.Config()
		a, b, c := problem.Bytes()
		var seen touches
		for n, bytes := range []uint64{a, b, c, c, c, plan.WorkspaceBytes()} {
			seen.read[n], seen.written[n] = make([]int16, bytes), make([]int16, bytes)
		}
		at := gemm.Placement{A: region(regionA), B: region(regionB), C: region(regionC), Bias: region(regionBias),
			Residual: region(regionResidual), Workspace: region(regionWorkspace)}
		simulate(t, spec, plan.Commands(at))
		hooked := make([]int16, c)
		at.AfterTile = func(_ *kernel.Builder, tile gemm.Tile) {
			for i := uint64(0); tile.Warp == tile.Warps-1 && i < uint64(tile.Rows)*tile.RowBytes; i++ {
				hooked[tile.Address-at.C+i/tile.RowBytes*tile.Pitch+i%tile.RowBytes]++
			}
		}
		for _, command := range plan.Commands(at) {
			seen.follow(rt, command)
		}
		expect := func(what string, counts []int16, least, most int) {
			if low, high := int(slices.Min(counts)), int(slices.Max(counts)); low < least || high > most {
				rt.Fatalf("%v: the bytes of %s from %d to %d times, want %d to %d", config, what, low, high, least, most)
			}
		}
		expect("C are written", seen.written[regionC], 1, 1)
		expect("C are given to the hook", hooked, 1, 1)
		expect("C are read", seen.read[regionC], 0, 0)
		if problem.Residual {
			expect("the residual are read", seen.read[regionResidual], 1, 1)
		}
		// Each input is read once for each cluster along the other's side.
		across, down := ceilDiv(problem.N, config.Tile.N*config.Cluster.N), ceilDiv(problem.M, config.Tile.M*config.Cluster.M)
		if len(problem.Groups) > 0 {
			expect("the inputs are read", slices.Concat(seen.read[regionA], seen.read[regionB]), 1, 20)
		} else {
			expect("A are read", seen.read[regionA], across, across)
			expect("B are read", seen.read[regionB], down, down)
		}
		for i, reads := range seen.read[regionWorkspace] {
			if reads > 0 && seen.written[regionWorkspace][i] == 0 {
				rt.Fatalf("%v: byte %d of the workspace is read, but never written", config, i)
			}
		}
	})
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func TestKernelsDoEveryProductWithoutBankConflicts(t *testing.T) {
	for _, c := range []struct {
		gpu     string
		input   gemm.Type
		config  string
		layouts []gemm.Layout
	}{
		{"v100", gemm.F16, "128x128x32/s2/w2x2", nil}, {"rtx2080ti", gemm.F16, "64x128x64/s2/w1x2x2", nil},
		{"a100", gemm.BF16, "128x256x32/s3/w2x4", nil}, {"a100", gemm.F16, "64x64x128/s3/w4", nil},
		{"a100", gemm.TF32, "128x128x16/s3/w2x2", nil}, {"a100", gemm.F32, "128x128x8/s2/w4x2", nil},
		{"rtx2080ti", gemm.S8, "128x128x64/s2/w2x2", []gemm.Layout{gemm.TN}}, {"rtx4090", gemm.FP8, "128x64x64/s3/w2x2", []gemm.Layout{gemm.TN}},
		{"h100", gemm.F16, "128x128x64/s3/w8", nil}, {"h100", gemm.F16, "128x256x64/s4/c2x1/cooperative", nil},
		{"h100", gemm.FP8, "64x128x128/s4/c2x2/pingpong", []gemm.Layout{gemm.TN}},
	} {
		if c.layouts == nil {
			c.layouts = []gemm.Layout{gemm.TN, gemm.NT}
		}
		for _, layout := range c.layouts {
			t.Run(fmt.Sprint(c.gpu, "/", c.input, "/", layout), func(t *testing.T) {
				spec, problem := preset(t, c.gpu), product(256, 256, 256)
				problem.Input, problem.Layout = c.input, layout
				r := simulate(t, spec, planOf(t, spec, problem, c.config).Commands(gemm.Placement{}))[0]
				done := r.Rates.Tensor.Count
				if c.input == gemm.F32 {
					done = r.Rates.FP32.Count
				}
				if float64(done) != problem.Operations() {
					t.Errorf("%d operations, want %v", done, problem.Operations())
				}
				if r.Shared.Conflicts != 0 {
					t.Errorf("%d of %d passes over the banks are for conflicts", r.Shared.Conflicts, r.Shared.Passes)
				}
			})
		}
	}
}
