package collective_test

import (
	"math"
	"strings"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/shmem"
)

const gib = 1 << 30

func TestLargeCollectivesTakeWhatTheirBytesNeed(t *testing.T) {
	const nic, nvswitch, direct = 25.0 * 2048 / 2133, 450.0 * 128 / 156, 150.0 * 128 / 156
	for _, c := range []struct {
		system    string
		op        collective.Op
		algorithm string
		ranks     int
		passes    float64 // of the buffer, at
		rate      clock.GBps
	}{
		{"slingshot-hosts", collective.Allreduce, "ring", 16, 2 * 15.0 / 16, nic},
		{"slingshot-hosts", collective.Allreduce, "halving-doubling", 16, 2 * 15.0 / 16, nic},
		{"slingshot-hosts", collective.Allreduce, "doubling", 16, 4, nic},
		{"slingshot-hosts", collective.Allreduce, "tree", 16, 2, nic},
		{"slingshot-hosts", collective.Allgather, "ring", 16, 15.0 / 16, nic},
		{"slingshot-hosts", collective.Allgather, "bruck", 11, 10.0 / 11, nic},
		{"slingshot-hosts", collective.ReduceScatter, "ring", 16, 15.0 / 16, nic},
		{"slingshot-hosts", collective.Broadcast, "ring", 16, 1, nic},
		{"slingshot-hosts", collective.Broadcast, "tree", 16, 4, nic},
		{"slingshot-hosts", collective.Alltoall, "pairwise", 16, 15.0 / 16, nic},
		{"slingshot-hosts", collective.Alltoall, "onesided", 16, 15.0 / 16, nic},
		{"slingshot-hosts", collective.Alltoall, "bruck", 16, 2, nic},
		{"alps", collective.Allreduce, "ring", 16, 2 * 15.0 / 16, 4 * nic},
		{"alps", collective.Allreduce, "ring", 4, 2 * 3.0 / 4, 3 * direct},
		{"dgx-h100", collective.Allreduce, "ring", 8, 2 * 7.0 / 8, nvswitch},
		{"dgx-h100", collective.Allreduce, "switch", 8, 9.0 / 8, 305},
	} {
		b := benchmark(c.system, "raw", c.op, c.ranks, gib)
		b.Algorithm = c.algorithm
		got, want := measure(t, b).Time, c.rate.Time(int(c.passes*gib))
		slack := 1.05
		if c.algorithm == "tree" { // two trees that share NICs leave gaps in each other's pipelines
			slack = 1.15
		}
		if ratio := float64(got) / float64(want); ratio < 0.999 || ratio > slack {
			t.Errorf("%s %s on %d ranks of %s takes %v, want %v", c.algorithm, c.op, c.ranks, c.system, got, want)
		}
	}
}

// A team that is not in the order of its PEs has each of its routes simulated, where a regular one has one for all.
func TestOneStripedRouteStandsForAll(t *testing.T) {
	nccl := must(collective.LoadLibrary("nccl"))
	took := func(algorithm string, firstTwo ...int) (clock.Time, int) {
		members := firstTwo
		for rank := 2; rank < 32; rank++ {
			members = append(members, rank)
		}
		f := must(fabric.New(new(clock.Clock), alps, fabric.Placement{Ranks: len(members)}))
		result := must(must(shmem.NewWorld(f, shmem.Config{Software: nccl.Software, TimingOnly: true})).Run(t.Context(), func(pe *shmem.PE) {
			team := pe.World().Subset(pe, members)
			data := team.Malloc(pe, "data", 64<<20)
			must(collective.New(pe, team, &nccl).Do(pe, collective.Call{Op: collective.Allreduce, Algorithm: algorithm, Src: data, Dst: data}))
		}))
		return result.End, result.Messages
	}
	for _, algorithm := range []string{"ring/simple", "tree/simple"} {
		striped, few := took(algorithm, 0, 1)
		whole, many := took(algorithm, 1, 0)
		if math.Abs(float64(striped-whole)) > 0.03*float64(whole) || many != 4*few {
			t.Errorf("%s: %v in %d messages striped, and %v in %d in full", algorithm, striped, few, whole, many)
		}
	}
}

func TestMessagesAreThoseOfTheAlgorithm(t *testing.T) {
	const n = 16
	for _, c := range []struct {
		op        collective.Op
		algorithm string
		each      int
	}{
		{collective.Allreduce, "ring", 2 * (n - 1)},
		{collective.Allreduce, "doubling", 4},
		{collective.Allreduce, "halving-doubling", 8},
		{collective.Alltoall, "pairwise", n - 1},
		{collective.Alltoall, "bruck", 4},
		{collective.Alltoall, "onesided-put", 4 + n + 4},
		{collective.Barrier, "", 4},
	} {
		b, observed := benchmark("dgx-h100", "raw", c.op, n, 4096), 0
		b.Algorithm, b.Placement.PerNode, b.Observe = c.algorithm, 1, func(shmem.Message) { observed++ }
		if c.algorithm == "onesided-put" {
			b.Library = &ucc
		}
		if m := measure(t, b); m.Messages != n*c.each || observed != m.Messages {
			t.Errorf("%s %s: %d messages, %d observed, want %d", c.algorithm, c.op, m.Messages, observed, n*c.each)
		}
	}
}

func TestLibrariesChooseBySizeAndMachine(t *testing.T) {
	for _, c := range []struct {
		system, library string
		op              collective.Op
		ranks, bytes    int
		want            string
	}{
		{"dgx-h100", "nccl", collective.Allreduce, 8, 1024, "ring/ll"},
		{"dgx-h100", "nccl", collective.Allreduce, 8, gib, "switch/simple"},
		{"dgx-a100", "nccl", collective.Allreduce, 8, gib, "ring/simple"},
		{"alps", "nccl", collective.Allreduce, 64, 1024, "tree/ll"},
		{"alps", "ucc", collective.Alltoall, 8, 1024, "onesided-put/simple"},
		{"dgx-a100", "ucc", collective.Alltoall, 8, 1024, "onesided-get/simple"},
	} {
		if m := measure(t, benchmark(c.system, c.library, c.op, c.ranks, c.bytes)); m.Algorithm+"/"+m.Protocol != c.want {
			t.Errorf("%+v: chose %+v", c, m.Plan)
		}
	}
}

func TestRatesAreThoseOfNCCLTests(t *testing.T) {
	for op, factor := range map[collective.Op]float64{collective.Allreduce: 1.75, collective.Alltoall: 0.875, collective.Broadcast: 1} {
		m := measure(t, benchmark("dgx-a100", "nccl", op, 8, 1<<20))
		algbw := float64(m.Bytes) / float64(m.Time.Micros()) / 1000
		if math.Abs(float64(m.AlgorithmRate)-algbw) > 1e-9 || math.Abs(float64(m.BusRate)-factor*algbw) > 1e-9 {
			t.Errorf("%s: %+v", op, m)
		}
	}
}

func TestBenchmarksPastALimitAreRefused(t *testing.T) {
	switchless := benchmark("dgx-a100", "nccl", collective.Allreduce, 8, 8)
	switchless.Algorithm = "switch"
	for want, b := range map[string]collective.Benchmark{
		"to 1 TiB":                    benchmark("alps", "nccl", collective.Allreduce, 8, collective.MaxBytes+1),
		"at most 8192 ranks":          benchmark("alps", "nccl", collective.Alltoall, 8193, 8),
		"4 or 8 bytes":                benchmark("alps", "raw", collective.FetchAdd, 2, 16),
		"needs a switch that reduces": switchless,
	} {
		if _, err := b.Measure(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
