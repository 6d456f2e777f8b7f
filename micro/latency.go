package micro

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/warpline/warpline/kernel"
)

const (
	maxChaseKiB = 128 << 20
	timedLoads  = 4096
)

// Latency is the time from a load to its use, when one thread chases pointers through a working set.
type Latency struct {
	KiB    int     `json:"kib"`
	Cycles float64 `json:"cycles"`
	NS     float64 `json:"ns"`
}

// Latency chases through one pointer in each line of a working set, in a scattered order and lap after lap.
func (b Bench) Latency(ctx context.Context, kib []int) ([]Latency, error) {
	for _, size := range kib {
		if size < 1 || size > maxChaseKiB {
			return nil, fmt.Errorf("a working set of %d KiB is not from 1 to %d", size, maxChaseKiB)
		}
	}
	return each(ctx, b, kib, bed.latency)
}

func (b bed) latency(kib int) (Latency, error) {
	spec, lines := b.Spec(), kib<<10/lineBytes
	order := newChain(lines)
	// Of the lap before, only so much can still be in a cache. L2's part is untimed, which is far quicker.
	inL2, inL1 := min(lines, 3*spec.L2.SizeKiB<<10/lineBytes), min(lines, 2*spec.L1.SizeKiB<<10/lineBytes)
	lap := b.launch("lap", 1, 1, 16)
	for first := 2*lines - inL2; first < 2*lines; first += timedLoads {
		if err := b.WarmL2With(b.ctx, kernel.Build(lap, func(w *kernel.Builder) { order.chase(w, first, min(timedLoads, 2*lines-first)) })); err != nil {
			return Latency{}, err
		}
	}
	result, err := b.run(b.launch("chase", 1, 1, 16).Command(func(w *kernel.Builder) {
		order.chase(w, 0, inL1+1) // the first timed load waits for the last of these
		order.chase(w, inL1+1, timedLoads)
	}))
	if err != nil {
		return Latency{}, err
	}
	timed := result.PCs[len(result.PCs)-1]
	cycles := float64(timed.WarpInstructions+timed.Stalls.Total()-timed.Stalls.Drain) / timedLoads
	return Latency{kib, cycles, cycles / spec.ClockMHz * 1000}, nil
}

// chain visits every line once a lap, by a stride that shares no factor with their number.
type chain struct{ lines, stride uint64 }

func newChain(lines int) chain {
	random := rand.New(rand.NewPCG(uint64(lines), 0))
	for {
		c := chain{uint64(lines), 1 + random.Uint64N(uint64(lines))}
		a, b := c.lines, c.stride
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return c
		}
	}
}

func (c chain) chase(w *kernel.Builder, first, loads int) {
	w.Masked(1, func() {
		w.Loop(loads, func(i int) { w.Strided("LDG.E.64", array(0)+uint64(first+i)*c.stride%c.lines*lineBytes, 0, 2, 2) })
	})
}
