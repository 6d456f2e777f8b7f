package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/replay"
	"github.com/warpline/warpline/shmem"
)

// MaxRanks is the largest job, since an alltoall's messages grow with the square of it.
const MaxRanks = collective.MaxQuadraticRanks

// Machine is what a job runs on. Only System must be given: the rest default to what the job and the system name.
type Machine struct {
	System                 fabric.Spec
	Placement              fabric.Placement
	Library                *collective.Library
	Provider, NodeProvider *shmem.Provider
	GPU                    *gpu.Spec
	Policies               []policy.Policy // that the GPU may name besides the built-in ones
}

// Options are the choices that are part of neither the job nor the machine.
type Options struct {
	// Simulate is about how many GPUs to simulate in full. There is at least one for each set of kernels that ranks run.
	// 0 means all of up to 8 ranks and 4 of more, or none if the job has no kernels.
	Simulate int
	Threads  int // 0 means one a core
	Repeats  replay.Repeats
	// Stride is how far a GPU with kernels may run ahead of the fabric, and so how late a transfer, a signal or a launch
	// may reach it. 0 means half a microsecond.
	Stride clock.Time

	// Spans and MaxFlows ask for a timeline.
	Spans    bool
	MaxFlows int
	// Watch is asked, as the last run starts, for a watcher of each GPU that is simulated: its rank, among how many it
	// is, and its cycle at the start. If the job then needs a second pass, it is asked again.
	Watch func(rank, among int, start gpu.Cycle) gpu.Watcher
	// OnProgress is told, many times a second, what share of the steps is done.
	OnProgress func(done float64)
}

const defaultStride = 500 * clock.Nanosecond

func (m Machine) resolved(j *Job) (_ Machine, err error) {
	p := &m.Placement
	p.Ranks = cmp.Or(p.Ranks, j.Ranks, cmp.Or(p.PerNode, m.System.Node.Processors)*max(1, len(p.Nodes)))
	if p.Ranks < 1 || p.Ranks > MaxRanks {
		return m, fmt.Errorf("a job has from 1 to %d ranks, not %d", MaxRanks, p.Ranks)
	}
	if _, err := fabric.New(new(clock.Clock), m.System, *p); err != nil {
		return m, err
	}
	if m.Library == nil {
		library, err := collective.LoadLibrary(cmp.Or(j.Library, m.System.Library, "raw"))
		if m.Library = &library; err != nil {
			return m, fmt.Errorf("library: %w", err)
		}
	}
	for _, link := range [...]struct {
		provider **shmem.Provider
		name     string
	}{{&m.Provider, m.System.NIC.Provider}, {&m.NodeProvider, m.System.Node.Provider}} {
		if *link.provider == nil {
			provider, err := shmem.LoadProvider(link.name)
			if *link.provider = &provider; err != nil {
				return m, fmt.Errorf("provider: %w", err)
			}
		}
	}
	if m.GPU == nil && m.System.Processor.GPU != "" {
		m.GPU, err = gpu.LoadSpec(m.System.Processor.GPU)
	}
	if err == nil && m.GPU != nil {
		err = m.GPU.Validate(m.Policies...)
	}
	return m, err
}

// Run checks a job, and simulates it from a common start on an idle machine. Errors name the step at fault.
func Run(ctx context.Context, j *Job, m Machine, options Options) (*Result, error) {
	if min(options.Simulate, options.Threads, options.MaxFlows) < 0 || options.Stride < 0 || options.Stride > clock.Second {
		return nil, errors.New("no option can be negative, nor the stride above a second")
	}
	options.Threads = min(cmp.Or(options.Threads, runtime.GOMAXPROCS(0)), runtime.GOMAXPROCS(0))
	options.Stride = max(cmp.Or(options.Stride, defaultStride), clock.Nanosecond)
	m, err := m.resolved(j)
	if err = cmp.Or(err, options.Repeats.Validate()); err != nil {
		return nil, err
	}
	g, err := newGraph(ctx, j, &m, options.Threads)
	if err != nil {
		return nil, err
	}
	if m.GPU == nil {
		options.Simulate = 0
	}
	models, err := g.cast(options.Simulate)
	if err != nil {
		return nil, err
	}
	p := pass{graph: g, options: options, models: models}
	result, err := p.run(ctx)
	if err == nil && p.lagged {
		p = pass{graph: g, options: options, models: models, earlier: p.recorded}
		result, err = p.run(ctx)
	}
	if err != nil {
		return nil, err
	}
	result.Name, result.Machine = j.Name, m
	return result, nil
}

// pass is all the runs of a job, from new devices.
type pass struct {
	*graph
	options           Options
	models            []int
	earlier, recorded []*standIns // for each run
	lagged            bool
}

func (p *pass) run(ctx context.Context) (result *Result, err error) {
	var devices []*device
	var gpus []*gpu.Device
	for rank, model := range p.models {
		if model == rank {
			devices = append(devices, &device{number: rank})
		}
	}
	defer func() {
		for _, d := range gpus {
			err = cmp.Or(err, d.Close())
		}
	}()
	for _, d := range devices {
		options := gpu.Options{Threads: max(1, p.options.Threads/len(devices)), Policies: p.machine.Policies, RDMA: true}
		if d.Device, err = gpu.New(p.machine.GPU, options); err != nil {
			return nil, err
		}
		gpus = append(gpus, d.Device)
	}
	result = &Result{Simulated: []int{}}
	runs := p.options.Repeats.Runs()
	return result, p.options.Repeats.Each(gpus, func(number int, counts bool) error {
		var earlier *standIns
		if p.earlier != nil {
			earlier = p.earlier[number]
		}
		t, err := newTrial(ctx, p.graph, devices, newStandIns(p.models, earlier), &p.options)
		if err != nil {
			return err
		}
		if report := p.options.OnProgress; report != nil {
			t.progress = func(done float64) { report((float64(number) + done) / float64(runs)) }
		}
		for _, d := range gpus {
			d.TakeRDMACounters()
		}
		for _, d := range devices {
			if watch := p.options.Watch; watch != nil && number == runs-1 {
				d.Watch(watch(d.number, len(devices), d.zero))
			}
		}
		if err := t.run(); err != nil {
			return err
		}
		if t.standIns.followed {
			p.recorded, p.lagged = append(p.recorded, t.standIns), p.lagged || t.lagged()
		}
		if counts {
			result.Timing.Add(float64(t.last().end.Micros()))
		}
		if number == runs-1 {
			t.summarise(result, p.options.Spans)
		}
		return nil
	})
}
