package gemm

import (
	"context"
	"errors"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

// Options say how kernels are timed. The zero value starts with the operands outside L2, and scales large kernels.
type Options struct {
	// Exact simulates every instruction on the whole GPU.
	Exact bool
	// Warm starts with what an earlier run of the same kernel leaves in L2.
	Warm bool
	// Repeats, with more than one run, implies Exact.
	Repeats replay.Repeats
	// Device has the threads and the user's policies.
	Device gpu.Options
	// OnProgress is told what share of the work is done, by any goroutine but one at a time.
	OnProgress func(done float64)
}

func (o *Options) exact() bool { return o.Exact || o.Repeats.Runs() > 1 }

// Timing is how long a plan takes, from its launch to its last result.
type Timing struct {
	TimeUS float64 `json:"time_us"`
	TFLOPS float64 `json:"tflops"`
	// ClockMHz is what the power limit leaves of the SMs' clock.
	ClockMHz float64 `json:"clock_mhz"`
	// Scaled says that the engine ran a few SMs, waves and iterations, which stand for the rest.
	Scaled bool  `json:"scaled"`
	Limit  Limit `json:"limit"`
	// Runs is set if there were several, of which TimeUS is the mean.
	Runs *replay.Spread `json:"runs,omitempty"`
}

// Time simulates the plan.
func (p *Plan) Time(ctx context.Context, options Options) (Timing, error) {
	c := p.takeCensus(options.Warm)
	return p.time(ctx, options, &c)
}

// UnderLoad is the GPU on which [Plan.Time] runs the kernel: the plan's, at the clock that the power limit allows.
func (p *Plan) UnderLoad() *gpu.Spec {
	c := p.takeCensus(false)
	return p.underLoad(&c).spec
}

// underLoad is the plan on its GPU at the clock that the power limit allows. A kernel that waits for L2 or
// shared memory spends on moving data what it saves in the multipliers, so only DRAM and the launch lighten the load.
func (p *Plan) underLoad(c *census) *Plan {
	d, loaded := p.demands(c), *p
	cycles := d.launch + max(d.math, d.dram)
	loaded.spec = p.spec.UnderLoad(d.math*d.balance*d.useful/cycles, cycles/p.spec.ClockMHz)
	return &loaded
}

func (p *Plan) time(ctx context.Context, options Options, c *census) (t Timing, err error) {
	p = p.underLoad(c)
	t.ClockMHz = p.spec.ClockMHz
	total := c.total()
	if t.Scaled = !options.exact() && p.effort(total.jobs, total.iterations) > exactEffort; t.Scaled {
		s := sampler{Plan: p, ctx: ctx, census: c, options: options.Device}
		t.TimeUS = s.cycles() / p.spec.ClockMHz
		err = s.err
	} else {
		var runs replay.Spread
		if runs, err = p.measure(ctx, options); runs.Runs > 1 {
			t.Runs = &runs
		}
		t.TimeUS = runs.MeanUS
	}
	if err != nil {
		return Timing{}, err
	}
	d := p.demands(c)
	t.TFLOPS, t.Limit = p.problem.Operations()/t.TimeUS/1e6, d.limit(t.TimeUS*p.spec.ClockMHz)
	return t, nil
}

func (p *Plan) measure(ctx context.Context, options Options) (runs replay.Spread, err error) {
	if err := p.CheckSize(); err != nil {
		return runs, err
	}
	if options.Warm {
		options.Repeats.Warmup = max(1, options.Repeats.Warmup)
	}
	err = gpu.With(p.spec, options.Device, func(d *gpu.Device) error {
		timing, err := replay.Measure(ctx, d, p.Commands(Placement{}), replay.Options{OnProgress: options.OnProgress}, options.Repeats)
		runs = timing.Device
		return err
	})
	return runs, err
}

// Effort is the engine's work, in the time that it takes over one arithmetic instruction.
const (
	requestEffort = 10   // for a line that an SM asks of L2
	exactEffort   = 1e6  // below which a kernel is run whole
	maxEffort     = 1e11 // hours
)

// effort guesses at that for some jobs.
func (p *Plan) effort(jobs, iterations float64) float64 {
	const loopOverhead, jobOverhead = 40, 300 // instructions of a warp
	warps, tile := p.warps.volume(), p.config.Tile
	instructions := p.warpTile.volume() / p.instruction.volume() * len(p.instruction.steps)
	requests := p.stageBytes() / min(swizzleBytes, p.inputs[0].lineBytes(), p.inputs[1].lineBytes())
	iteration := warps*(instructions+loopOverhead) + requests*requestEffort
	job := warps*(jobOverhead+3*p.registers.sums) + tile.M*tile.N*p.problem.Output.bytes()/(kernel.WarpSize*4)*requestEffort
	return jobs*float64(job) + iterations*float64(iteration)
}

// CheckSize refuses a plan whose every instruction it would take many hours to simulate or to write out.
func (p *Plan) CheckSize() error {
	if p.effort(float64(p.tiling.jobs()), p.problem.Operations()/2/float64(p.config.Tile.volume())) > maxEffort {
		return errors.New("the kernel is too long to run whole: the limit is about 10^11 instructions")
	}
	return nil
}
