package job_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/job"
	"github.com/warpline/warpline/kernel"
)

func lasting(us clock.Micros) *job.Compute { return &job.Compute{Time: us} }

func TestStreamsAndDependenciesOrderSteps(t *testing.T) {
	r := run(t, small("dgx-h100", 2), job.Options{},
		job.Step{Name: "a", Compute: lasting(10)},
		job.Step{Name: "b", Compute: lasting(5), Ranks: job.Ranks{1}},
		job.Step{Name: "c", Compute: lasting(1), Stream: "side", After: []string{"b"}},
		job.Step{Name: "late", Compute: lasting(4), Stream: "pool", Turn: job.WhenReady, After: []string{"a"}},
		job.Step{Name: "early", Compute: lasting(12), Stream: "pool", Turn: job.WhenReady},
		job.Step{Name: "free", Compute: lasting(2), Turn: job.Together})
	for i, want := range [][2]clock.Micros{{0, 10}, {10, 15}, {15, 16}, {12, 16}, {0, 12}, {0, 2}} {
		if s := r.Steps[i]; s.Start != want[0] || s.End != want[1] {
			t.Errorf("%s runs from %v to %v, want %v", s.Name, s.Start, s.End, want)
		}
	}
	if want := []job.Span{{Rank: 1, End: 10}, {Step: 1, Rank: 1, Start: 10, End: 15}, {Step: 2, Start: 15, End: 16}}; !reflect.DeepEqual(r.CriticalPath, want) {
		t.Errorf("the critical path is %v, want %v", r.CriticalPath, want)
	}
}

func TestTheCriticalPathLeadsToTheLastMemberOfACollective(t *testing.T) {
	r := run(t, small("dgx-h100", 8), job.Options{}, job.Step{Ranks: job.Ranks{5}, Compute: lasting(100)},
		job.Step{TeamSize: 2, TeamStride: 4, Collective: &job.Collective{Op: "All-Reduce", Bytes: kib}})
	for rank, result := range r.Ranks {
		if (result.Time > 100) != (rank == 1 || rank == 5) {
			t.Errorf("rank %d ends at %v", rank, result.Time)
		}
	}
	if first := r.CriticalPath[0]; first != (job.Span{Rank: 5, End: 100}) {
		t.Errorf("the critical path starts with %v", first)
	}
}

func TestAHostCopyTakesItsLinksTime(t *testing.T) {
	m := small("dgx-h100", 1)
	one := clock.Micros(m.GPU.Host.CopyLatencyUS + mib/m.GPU.Host.GBPerSecond/1000)
	r := run(t, m, job.Options{Simulate: 1}, job.Step{Copy: &job.Copy{Bytes: mib}},
		job.Step{Stream: "out", Copy: &job.Copy{Bytes: mib, ToHost: true}}, job.Step{Stream: "in", Copy: &job.Copy{Bytes: mib}})
	for i, want := range []clock.Micros{one, one, 2 * one} {
		near(t, "a copy's end", r.Steps[i].End, want, 0)
	}
}

func TestAnyJobKeepsItsOrderAndItsAccounts(t *testing.T) {
	m := small("alps", 6)
	rapid.Check(t, func(t *rapid.T) {
		var steps []job.Step
		for i := range rapid.IntRange(1, 8).Draw(t, "steps") {
			s := job.Step{Name: fmt.Sprint(i), Stream: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "stream")}
			if i > 0 {
				s.After = rapid.SliceOfN(rapid.Map(rapid.IntRange(0, i-1), func(n int) string { return fmt.Sprint(n) }), 0, 2).Draw(t, "after")
			}
			size, some := job.Bytes(rapid.IntRange(1, 100).Draw(t, "size")*600), rapid.SliceOfNDistinct(rapid.IntRange(0, 5), 1, 6, rapid.ID).Draw(t, "ranks")
			switch rapid.IntRange(0, 4).Draw(t, "kind") {
			case 0:
				s.Ranks, s.Compute = some, lasting(clock.Micros(size)/1000)
			case 1:
				s.Ranks, s.Kernels = some, arithmetic(30, int(size)/200)
			case 2:
				s.Ranks, s.Put = some, &job.Put{To: job.Each(), Bytes: size}
			default:
				s.Teams, s.Collective = []job.Ranks{some}, &job.Collective{Op: rapid.SampledFrom(collective.Ops()).Draw(t, "op"), Bytes: size, SMs: new(4)}
			}
			steps = append(steps, s)
		}
		r, err := job.Run(t.Context(), &job.Job{Steps: steps}, m, job.Options{Spans: true, Simulate: rapid.IntRange(0, 2).Draw(t, "simulate")})
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range r.Spans {
			for _, before := range r.Spans {
				follows := steps[before.Step].Stream == steps[s.Step].Stream && before.Step < s.Step
				if follows = follows || strings.Contains(strings.Join(steps[s.Step].After, ""), steps[before.Step].Name); follows && before.Rank == s.Rank && before.End > s.Start {
					t.Fatalf("%v starts before %v has ended", s, before)
				}
			}
		}
		var reached clock.Micros
		for _, s := range r.CriticalPath {
			if s.Start != reached {
				t.Fatalf("the critical path has a gap: %v", r.CriticalPath)
			}
			reached = s.End
		}
		for _, x := range r.Ranks {
			if x.Idle < 0 || x.Overlapped > x.Compute || x.Time > r.Time || reached != r.Time {
				t.Fatalf("a job of %v us, whose critical path ends at %v, has %+v", r.Time, reached, x)
			}
		}
	})
}

func load(t *testing.T, text string) (*job.Job, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("job.toml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return job.Load("job.toml")
}

func TestBadJobsAreRefusedByStep(t *testing.T) {
	const (
		a, b      = "[[step]]\nname = 'a'\n", "[[step]]\nname = 'b'\n"
		compute   = "compute = { us = 1 }\n"
		allreduce = "collective = { op = 'allreduce', bytes = 64, id = 'x' }\n"
		barrier   = "collective = { op = 'barrier', id = 'y' }\n"
		low, high = "ranks = '0-1'\n", "ranks = [2, 3]\n"
	)
	for text, want := range map[string]string{
		a + compute + "after = ['b']\n" + b + compute:                               `job.toml:1: step "a": it is in a cycle: "a" is after "b", "b" is after "a" on stream main`,
		a + compute + "after = ['a']\n":                                             `step "a": it is in a cycle: "a" is after "a"`,
		a + compute + b + allreduce + low:                                           `job.toml:4: step "b": not every member calls its allreduce: the team is ranks 0-3, and the call is missing on 2-3`,
		a + allreduce + b + allreduce:                                               `step "a": a rank calls its collective twice`,
		a + "trace = 'rank{rank}.traceg'\n":                                         `step "a": rank 0: stat rank0.traceg`,
		a + compute + "after = ['B']\n" + b + compute:                               `the nearest is "b"`,
		a + compute + a + compute:                                                   `job.toml:4: step "a": another step has that name`,
		a:                                                                           `step "a": it does nothing`,
		a + compute + allreduce:                                                     `it is both a collective and a compute`,
		a + compute + "ranks = '3-4'\n":                                             `it names rank 4, but the job's are 0 to 3`,
		a + compute + "team_size = 3\n":                                             `4 ranks cannot be cut into teams of 3`,
		a + compute + "teams = ['0-2', '2-3']\n":                                    `it lists rank 2 twice`,
		a + "put = { bytes = 8 }\n":                                                 `its put needs a peer`,
		a + "put = { to = 'next' }\n":                                               `job.toml:3: "next" is not a peer`,
		a + "put = { to = 'each', bytes = 7 }\n":                                    `7 bytes cannot be cut into equal blocks`,
		a + "copy = { bytes = 'lots' }\n":                                           `job.toml:3: "lots" is not a size`,
		a + "copy = { bytes = -1 }\n":                                               `its size is -1 bytes`,
		a + "compute = { us = nan }\n":                                              `its time is NaN`,
		a + "gemm = { m = 8, n = 8, kk = 8 }\n":                                     `job.toml:3: unknown key "step.gemm.kk"; the nearest is step.gemm.k`,
		a + "gemm = { m = 'x', n = 8, k = 8 }\n":                                    `job.toml:3: step.gemm.m must be a whole number`,
		a + "gemm = { m = 6, n = 8, k = 8, send = 'c' }\n":                          `equal blocks for 4 ranks`,
		a + "wait = { signal = 's' }\n":                                             `which no put or GEMM sends to rank 0`,
		a + "collective = { op = 'reduce', bytes = 8 }\n":                           `there is no operation "reduce"`,
		a + "collective = { op = 'broadcast', bytes = 8, root = 9 }\n":              `step "a": broadcast: a team of 4 has no rank 9`,
		a + "wait = { signal = 's' }\n" + b + "put = { to = '+1', signal = 's' }\n": `step "a": deadlock: "a" waits for a signal on rank 0-3`,
		a + allreduce + low + b + "collective = { op = 'allgather', bytes = 64, id = 'x' }\n" + high: `this is allgather of 64 bytes and that is allreduce of 64`,
		a + allreduce + low + b + barrier + "[[step]]\nname = 'c'\n" + allreduce + high:              `it is in a cycle: "c" is after "b" on stream main, "b" is after "a"`,
		a + "copy = { bytes = 1.5e3 }\n":                                          `job.toml:3: "1.5e3" is not a size`,
		a + compute + "ranks = []\n":                                              `its list of ranks is empty`,
		a + "collective = { op = 'alltoall', bytes = 8, src = 'x', dst = 'x' }\n": `one buffer as both src and dst`,
		a + "compute = { us = 8e10 }\n" + b + "trace = 'example:nbody'\n":         `past the limit of 17592186044416 cycles`,
		"ranks = 4\n": `job.toml has no [[step]]`,
	} {
		j, err := load(t, text)
		if err == nil {
			_, err = job.Run(t.Context(), j, small("dgx-h100", 4), job.Options{})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v\n want %s", text, err, want)
		}
	}
}

func TestAStuckKernelNamesItsStep(t *testing.T) {
	split := launch("split", 1, 2).Command(func(w *kernel.Builder) { w.Imm("BAR.SYNC", int64(1+w.Warp), 64) })
	for want, kernels := range map[string]job.Kernels{
		`step "k": deadlock: "k" waits for a signal on rank 0-1`: relay(true),
		`step "k": rank 0: kernel split: deadlock: warp`:         fixed(split),
	} {
		_, err := job.Run(t.Context(), &job.Job{Steps: []job.Step{{Name: "k", Kernels: kernels}}}, small("dgx-h100", 2), job.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %s", err, want)
		}
	}
}

func TestARunCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := job.Run(ctx, smallMoE(job.Fused, 2), small("dgx-h100", 2), job.Options{OnProgress: func(done float64) {
		if done > 0 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestAJobSurvivesBeingWritten(t *testing.T) {
	want := smallMoE(job.Fused, 4)
	want.Steps = append(want.Steps, must(job.NewMLP().Job(4)).Steps[2],
		job.Step{Name: "x", Teams: []job.Ranks{{3, 0, 1}, {2}}, Ranks: job.Ranks{0, 3}, Get: &job.Get{From: job.Ahead(-1), Bytes: 5}},
		job.Step{Name: "y", Trace: filepath.Join("traces", "one"), Turn: job.Together}, job.Step{Name: "z", Put: &job.Put{To: job.Rank(0)}})
	var text bytes.Buffer
	if err := want.WriteTOML(&text); err != nil {
		t.Fatal(err)
	}
	got := must(load(t, text.String()))
	for i := range got.Steps {
		got.Steps[i].Origin = ""
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("this reads as %+v:\n%s", got, &text)
	}
}

func TestFlowsAreAnEvenSample(t *testing.T) {
	m, step := small("alps", 16), job.Step{Put: &job.Put{To: job.Each(), Bytes: mib}}
	all, some := run(t, m, job.Options{MaxFlows: 1000}, step), run(t, m, job.Options{MaxFlows: 51}, step)
	if len(all.Flows) != 16*15 || all.FlowsOneIn != 1 || len(some.Flows) != 30 || some.FlowsOneIn != 8 || some.Flows[29] != all.Flows[29*8] {
		t.Errorf("there are %d flows, and of one in %d there are %d", len(all.Flows), some.FlowsOneIn, len(some.Flows))
	}
}
