package job_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/job"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
	"github.com/warpline/warpline/workloads"
)

func TestAJobOfKernelsEqualsTheirReplay(t *testing.T) {
	product := must(gemm.NewPlan(smallGPU(), gemm.Problem{Shape: gemm.Shape{M: 512, N: 512, K: 256}},
		must(gemm.ParseConfig("128x128x64/s4/c2x1/pingpong")))).Commands(gemm.Placement{})
	matmul := must(workloads.Find("matmul"))
	for name, commands := range map[string][]kernel.Command{
		"one kernel": matmul, "clusters": product, "a copy between launches": {product[0], {Copy: kernel.Span{Address: 0x7f00_0000_0000, Bytes: mib}}, product[0]},
	} {
		t.Run(name, func(t *testing.T) {
			d := must(gpu.New(smallGPU(), gpu.Options{Threads: 1}))
			defer d.Close() //nolint:errcheck // it is idle
			var want []*gpu.KernelResult
			timing := must(replay.Measure(t.Context(), d, commands, replay.Options{OnKernel: func(k replay.Kernel) { want = append(want, k.KernelResult) }}, replay.Repeats{}))
			r := run(t, small("dgx-h100", 1), job.Options{}, job.Step{Kernels: fixed(commands...)})
			near(t, "the time", float64(r.Time), timing.Host.MeanUS, 0)
			for i, k := range r.Steps[0].Kernels {
				if k.Launch.Stream = 0; !reflect.DeepEqual(k.KernelResult, want[i]) {
					t.Errorf("launch %d takes %d cycles with %+v, but alone %d with %+v", i, k.Cycles, k.L2, want[i].Cycles, want[i].L2)
				}
			}
			near(t, "the launches", len(r.Steps[0].Kernels), len(want), 0)
		})
	}
}

func TestAJobOfOneCollectiveEqualsItsBenchmark(t *testing.T) {
	for _, c := range []struct {
		system, library string
		ranks           int
	}{{"dgx-h100", "nccl", 4}, {"dgx-a100", "nvshmem", 3}, {"alps", "nccl", 8}, {"polaris", "ucc", 5}} {
		library := must(collective.LoadLibrary(c.library))
		m := job.Machine{System: system(c.system), Placement: fabric.Placement{Ranks: c.ranks}, Library: &library}
		m.GPU = must(gpu.LoadSpec(m.System.Processor.GPU))
		m.GPU.L2.SizeKiB /= 8 // which is quicker to build
		for _, op := range collective.Ops() {
			for _, bytes := range []int{kib, mib} {
				t.Run(fmt.Sprint(c, op, bytes), func(t *testing.T) {
					want := must(collective.Benchmark{System: m.System, Placement: m.Placement, Library: &library, Op: op, Bytes: bytes}.Measure(t.Context()))
					step := job.Step{Collective: &job.Collective{Op: op, Bytes: job.Bytes(bytes)}}
					bare := run(t, m, job.Options{}, step)
					if bare.Time != want.Time.Micros() || bare.Steps[0].Collective.Plan != want.Plan {
						t.Errorf("it takes %v with %v, want %v with %v", bare.Time, bare.Steps[0].Collective.Plan, want.Time, want.Plan)
					}
					near(t, "the time through idle GPUs", run(t, m, job.Options{Simulate: c.ranks}, step).Time, bare.Time, 0.002)
				})
			}
		}
	}
}

func TestAJobOfOneOneSidedOperationEqualsItsBenchmark(t *testing.T) {
	raw := must(collective.LoadLibrary("raw"))
	m := job.Machine{System: system("alps"), Placement: fabric.Placement{Ranks: 2, PerNode: 1}, Library: &raw}
	for op, step := range map[collective.Op]job.Step{
		collective.Put:      {Put: &job.Put{To: job.Rank(1), Bytes: 8}},
		collective.Get:      {Get: &job.Get{From: job.Ahead(-1), Bytes: 8}},
		collective.FetchAdd: {FetchAdd: &job.FetchAdd{On: job.Ahead(1)}},
	} {
		step.Ranks = job.Ranks{0}
		want := must(collective.Benchmark{System: m.System, Placement: m.Placement, Library: &raw, Op: op, Bytes: 8}.Measure(t.Context()))
		near(t, string(op), run(t, m, job.Options{Simulate: 2}, step).Time, want.Time.Micros(), 0)
	}
}

func TestResultsDoNotDependOnThreads(t *testing.T) {
	for _, form := range forms {
		for _, simulated := range []int{1, 4} { // one GPU has all the threads, and four share them
			var results [2]*job.Result
			for i := range results {
				results[i] = must(job.Run(t.Context(), smallMoE(form, 4), small("dgx-h100", 4),
					job.Options{Threads: 1 + 3*i, Simulate: simulated, Spans: true, MaxFlows: 100}))
			}
			if !reflect.DeepEqual(results[0], results[1]) {
				t.Errorf("%s with %d simulated takes %v on one thread and %v on several", form, simulated, results[0].Time, results[1].Time)
			}
		}
	}
}

func TestAFewRanksStandForTheRest(t *testing.T) {
	for _, name := range []string{"dgx-h100", "alps"} {
		for _, form := range forms {
			full := must(job.Run(t.Context(), smallMoE(form, 8), small(name, 8), job.Options{}))
			few := must(job.Run(t.Context(), smallMoE(form, 8), small(name, 8), job.Options{Simulate: 2}))
			if full.StandIns || len(full.Simulated) != 8 || !few.StandIns || len(few.Simulated) != 2 {
				t.Fatalf("the ranks that were simulated are %v and %v", full.Simulated, few.Simulated)
			}
			near(t, fmt.Sprint(form, " on ", name), few.Time, full.Time, 0.03)
			for rank, r := range few.Ranks {
				near(t, "the bytes that a rank sent", r.Sent.Bytes, full.Ranks[rank].Sent.Bytes, 0)
			}
		}
	}
}

// Each stage waits for the one above it, so the ranks that stand in can start only after those that they stand for.
func TestARankMayBeAheadOfItsStandIn(t *testing.T) {
	steps := []job.Step{
		{Ranks: job.Ranks{0, 1, 2}, Wait: &job.Wait{Signal: "turn"}},
		{Kernels: arithmetic(1, 2000)},
		{Ranks: job.Ranks{1, 2, 3}, Put: &job.Put{To: job.Ahead(-1), Signal: "turn"}},
	}
	m := small("dgx-h100", 4)
	near(t, "the pipeline", run(t, m, job.Options{Simulate: 1}, steps...).Time, run(t, m, job.Options{}, steps...).Time, 0.001)
}

func TestTheStrideIsAMatterOfSpeed(t *testing.T) {
	for _, form := range forms {
		usual := must(job.Run(t.Context(), smallMoE(form, 4), small("dgx-h100", 4), job.Options{}))
		fine := must(job.Run(t.Context(), smallMoE(form, 4), small("dgx-h100", 4), job.Options{Stride: 20 * clock.Nanosecond}))
		near(t, string(form), usual.Time, fine.Time, 0.01)
	}
}
