package micro_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/micro"
)

func ExampleBench_Latency() {
	spec, err := gpu.LoadSpec("v100")
	if err != nil {
		log.Fatal(err)
	}
	rows, err := micro.Bench{Spec: spec}.Latency(context.Background(), []int{16, 1024})
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range rows {
		fmt.Printf("%d KiB: %.0f cycles\n", row.KiB, row.Cycles)
	}
	// Output:
	// 16 KiB: 28 cycles
	// 1024 KiB: 212 cycles
}

func bench(t *testing.T, name string, sets ...string) micro.Bench {
	t.Helper()
	spec, err := gpu.LoadSpec(name)
	for _, set := range sets {
		if err == nil {
			err = spec.Set(set)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return micro.Bench{Spec: spec}
}

func wantNear(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if math.Abs(got/want-1) > share {
		t.Errorf("%s is %.1f, want within %g%% of %.1f", what, got, 100*share, want)
	}
}

func TestLatencyStepsUpAtEachLevel(t *testing.T) {
	b := bench(t, "a100", "l2.size_kib=5120")
	rows, err := b.Latency(t.Context(), []int{100, 2000, 4000, 64000})
	if err != nil {
		t.Fatal(err)
	}
	l1, l2, far := float64(b.Spec.L1.LatencyCycles), float64(b.Spec.L2.LatencyCycles), float64(b.Spec.L2.FarCycles)
	wantNear(t, "L1", rows[0].Cycles, l1, 0.001)
	wantNear(t, "the near half of L2", rows[1].Cycles, l1+l2, 0.001)
	miss := rows[3].Cycles - far/2 - l1 - l2
	wantNear(t, "what fits only the far half", rows[2].Cycles, l1+l2+(far+miss)/2, 0.03)
	wantNear(t, "a miss", miss, float64(b.Spec.DRAM.LatencyCycles)+67*1410/1593.0, 0.03) // close a row, open one, read
}

func TestRatesComeNearTheirPeaksAndNeverPassThem(t *testing.T) {
	b := bench(t, "h100", "sms=24", "dram.channels=8", "l2.size_kib=4096")
	rates, err := b.Bandwidth(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	products, err := b.Math(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range products {
		rates = append(rates, m.Rate)
	}
	for _, r := range rates {
		if share := r.Achieved / r.Peak; share < 0.6 || share > 1.001 {
			t.Errorf("%s reaches %.0f of %.0f %s", r.Name, r.Achieved, r.Peak, r.Unit)
		}
	}
	wantNear(t, "FFMA's latency", products[1].LatencyCycles, 4, 0.001)
}

func TestLaunchCostGrowsWithTheGrid(t *testing.T) {
	b := bench(t, "h100")
	rows, err := b.Launch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	wantNear(t, "the gap", rows[0].HostUS-rows[0].DeviceUS, b.Spec.Host.LaunchGapUS, 0.001)
	dealing := float64(rows[2].Blocks) * b.Spec.Launch.BlockIntervalCycles / float64(b.Spec.GPCs) / b.Spec.ClockMHz
	wantNear(t, "the time to deal the blocks", rows[2].DeviceUS-rows[0].DeviceUS, dealing, 0.1)
}
