package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
	"github.com/warpline/warpline/trace"
	"github.com/warpline/warpline/workloads"
)

const rankField = "{rank}"

// kernels is a step that runs on the GPU.
type kernels struct {
	build    Kernels            // once the buffers have their addresses; nil for traces
	programs [][]kernel.Command // one for all ranks, or one for each
}

// onGPU is an action that has kernels.
type onGPU interface{ gpuWork() *kernels }

func (k *kernels) gpuWork() *kernels { return k }

func (g *graph) needGPU() error {
	if g.machine.GPU == nil {
		return fmt.Errorf("it needs a GPU, and %s has none", g.machine.System.Name)
	}
	return nil
}

func newKernels(g *graph, n *node) (action, error) {
	n.Kernels(g.memory) // so that it names its buffers
	g.hasGoKernels = true
	return &kernels{build: n.Kernels}, g.needGPU()
}

func newTrace(g *graph, n *node) (action, error) {
	k := new(kernels)
	for i := 0; i == 0 || i < len(n.ranks) && strings.Contains(n.Trace, rankField); i++ {
		path := strings.ReplaceAll(n.Trace, rankField, strconv.Itoa(n.ranks[i]))
		commands, err := g.loadTrace(path)
		if err != nil && path != n.Trace {
			return nil, fmt.Errorf("rank %d: %w", n.ranks[i], err)
		} else if err != nil {
			return nil, err
		}
		k.programs = append(k.programs, commands)
	}
	return k, g.needGPU()
}

func (g *graph) loadTrace(path string) ([]kernel.Command, error) {
	if example, ok := strings.CutPrefix(path, workloads.Prefix); ok {
		return workloads.Find(example)
	}
	if g.traces[path] == nil {
		entries, err := trace.Load(path)
		if err != nil {
			return nil, err
		}
		g.traces[path] = trace.Commands(entries)
	}
	return g.traces[path], nil
}

// buildPrograms refuses kernels that cannot run, and gives each step streams of its own on the device.
func (g *graph) buildPrograms(n *node) error {
	work, ok := n.action.(onGPU)
	if !ok {
		return nil
	}
	k := work.gpuWork()
	if k.build != nil {
		k.programs = [][]kernel.Command{k.build(g.memory)}
	}
	for i, commands := range k.programs {
		if err := replay.Check(g.machine.GPU, commands, replay.Options{}); err != nil {
			return err
		}
		streams := map[uint64]uint64{}
		k.programs[i] = slices.Clone(commands)
		for j := range commands {
			stream := &k.programs[i][j].Launch.Stream
			if streams[*stream] == 0 {
				g.streams++
				streams[*stream] = g.streams
			}
			*stream = streams[*stream]
		}
	}
	return nil
}

// program is kernels in progress on a simulated GPU.
type program struct {
	*activity
	*replay.Program
	outbox
	record *recording
	began  clock.Time // on its rank's working clock
	passed map[kernel.Wait]bool
}

func (k *kernels) start(t *trial, a *activity) {
	a.rank.lastKernels = a
	a.rank.count(computing, 1, a.start)
	d := a.rank.device
	if d == nil {
		out := &outbox{trial: t, sender: a}
		t.standIns.follow(t, a, out, out.close)
		return
	}
	slot, _ := a.node.slot(a.rank.number)
	p := &program{activity: a, outbox: outbox{trial: t, sender: a}, record: t.standIns.record(a), began: a.rank.working(a.start)}
	results := &t.outcomes[a.node.index]
	if results.source == nil {
		results.source = a
	}
	t.fail(a, d.start(p, k.programs[slot%len(k.programs)], func(k replay.Kernel) {
		if results.source == a {
			results.kernels = append(results.kernels, Kernel{k.Launch.Name, k.KernelResult})
		}
	}))
}

// note records what the kernels have just done, for the ranks that this one stands for.
func (p *program) note(m mark) {
	m.after = p.rank.working(p.trial.clock.Now()) - p.began
	p.record.add(m)
}

func (p *program) notice(n gpu.Notice) {
	if n.Kind == gpu.PutStarted {
		p.note(mark{kind: putMark, put: n.Put})
		p.put(n.Put)
	} else if p.record != nil && !p.passed[n.Wait] {
		if p.passed == nil {
			p.passed = map[kernel.Wait]bool{}
		}
		p.passed[n.Wait] = true
		p.note(mark{kind: waitMark, wait: n.Wait})
	}
}
