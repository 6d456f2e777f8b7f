package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/kernel"
)

// product is a GEMM step.
type product struct {
	kernels
	problem gemm.Problem
	config  gemm.Config // zero for a search
	plan    *gemm.Plan

	a, b, c, sent             matrix
	bias, residual, workspace *buffer

	blockRows    int // for each rank of the team, if it communicates
	wait, signal uint64
}

// matrix is the part of a buffer that a product uses.
type matrix struct {
	*buffer
	used uint64
}

func newProduct(g *graph, n *node) (action, error) {
	asked := n.GEMM
	problem, err := gemm.Problem{
		Shape: gemm.Shape{M: asked.M, N: asked.N, K: asked.K}, Batch: asked.Batch, Input: lower(asked.Input), Output: lower(asked.Output),
		Layout: lower(asked.Layout), Bias: asked.Bias, Activation: lower(asked.Activation), Residual: asked.Residual,
	}.Resolved()
	p := &product{problem: problem, wait: g.memory.optionalSignal(asked.Wait), signal: g.memory.optionalSignal(asked.Signal)}
	if err = cmp.Or(err, g.needGPU()); err == nil && asked.Kernel != "" {
		p.config, err = gemm.ParseConfig(asked.Kernel)
	}
	if err != nil {
		return nil, err
	}
	use := func(name string, bytes uint64) matrix { return matrix{g.memory.use(name, int(bytes)), bytes} }
	a, b, c := problem.Bytes()
	p.a, p.b, p.c, p.build = use(asked.A, a), use(asked.B, b), use(asked.C, c), p.commands
	p.bias, p.residual, p.workspace = g.memory.use("", 0), g.memory.use("", 0), g.memory.use("", 0)
	if asked.Bias {
		p.bias.bytes = c / uint64(problem.M)
	}
	if asked.Residual {
		p.residual.bytes = c
	}
	if asked.Send != "" {
		p.sent = use(asked.Send, c)
	}
	return p, p.fuse(g, n)
}

// fuse checks that a product that communicates can, and notes what it sends.
func (p *product) fuse(g *graph, n *node) error {
	asked := n.GEMM
	if asked.Wait == "" && asked.Send == "" && asked.Signal == "" {
		return nil
	}
	size, err := n.teams.size()
	switch {
	case err != nil:
		return err
	case asked.Signal != "" && asked.Send == "":
		return errors.New("its signal needs a buffer to send to")
	case p.problem.Batch > 1 || p.problem.M%size != 0:
		return fmt.Errorf("to wait or send, it must be one product whose rows can be cut into equal blocks for %d ranks", size)
	}
	p.blockRows = p.problem.M / size
	for i := 0; p.signal != 0 && i < len(n.ranks); i++ {
		for block := range size {
			g.promise(p.signal, n.teams.ahead(n.ranks[i], -block), int(p.c.used)/size)
		}
	}
	return nil
}

// planKey tells apart the products that need a plan of their own.
type planKey struct {
	problem string
	config  gemm.Config
}

func (g *graph) chooseKernel(ctx context.Context, n *node, threads int) error {
	p, ok := n.action.(*product)
	if !ok {
		return nil
	}
	key := planKey{fmt.Sprint(p.problem), p.config}
	if p.plan = g.plans[key]; p.plan == nil {
		var err error
		if p.plan, err = p.newPlan(ctx, g, threads); err != nil {
			return err
		}
		g.plans[key] = p.plan
	}
	p.workspace.bytes = p.plan.WorkspaceBytes()
	return nil
}

func (p *product) newPlan(ctx context.Context, g *graph, threads int) (*gemm.Plan, error) {
	if p.config != (gemm.Config{}) {
		return gemm.NewPlan(g.machine.GPU, p.problem, p.config)
	}
	var options gemm.Options
	options.Device.Threads, options.Device.Policies = threads, g.machine.Policies
	ranking, err := gemm.Search(ctx, g.machine.GPU, p.problem, options)
	switch {
	case err != nil:
		return nil, err
	case len(ranking.Timed) == 0:
		return nil, fmt.Errorf("no kernel for it runs on %s", g.machine.GPU.Name)
	}
	return ranking.Timed[0].Plan, nil
}

func (p *product) commands(*Memory) []kernel.Command {
	at := gemm.Placement{
		A: p.a.address, B: p.b.address, C: p.c.address, Bias: p.bias.address, Residual: p.residual.address, Workspace: p.workspace.address,
	}
	if p.wait != 0 {
		at.BeforeTile = p.awaitRows
	}
	if p.sent.buffer != nil {
		at.AfterTile = p.sendTile
	}
	return p.plan.Commands(at)
}

// share is the rows of a tile that lie in one block.
type share struct{ block, row, rows int }

func (p *product) shares(tile gemm.Tile) iter.Seq[share] {
	return func(yield func(share) bool) {
		for row, end := tile.Row, tile.Row+tile.Rows; row < end; {
			block := row / p.blockRows
			next := min(end, (block+1)*p.blockRows)
			if !yield(share{block, row - tile.Row, next - row}) {
				return
			}
			row = next
		}
	}
}

// The barriers that a tile's warps meet at. Two groups of warps may take turns with tiles, each with its own.
const (
	rowsBarrier = 8
	tileBarrier = 9
)

// meet has the warps that a hook is called for wait for each other.
func meet(w *kernel.Builder, tile gemm.Tile, barrier int) {
	if tile.Warps > 1 {
		group := min((w.Warp-tile.Warp)/tile.Warps, 2)
		w.Imm("BAR.SYNC", int64(barrier+2*group), int64(tile.Warps*kernel.WarpSize))
	}
}

func (p *product) awaitRows(w *kernel.Builder, tile gemm.Tile) {
	blockBytes := p.a.used / uint64(p.problem.M) * uint64(p.blockRows)
	for s := range p.shares(tile) {
		if s.block%tile.Warps == tile.Warp {
			w.Wait(kernel.Wait{Signal: p.wait + uint64(s.block*wordBytes), AtLeast: blockBytes})
		}
	}
	meet(w, tile, rowsBarrier)
}

func (p *product) sendTile(w *kernel.Builder, tile gemm.Tile) {
	w.Imm("DEPBAR.LE", 0) // for stores by TMA
	w.Op("MEMBAR.SC.GPU", kernel.RZ)
	meet(w, tile, tileBarrier)
	for s := range p.shares(tile) {
		if s.block%tile.Warps != tile.Warp {
			continue
		}
		source := tile.Address + uint64(s.row)*tile.Pitch
		put := kernel.Put{
			Ahead: -s.block, Source: source, Target: source - p.c.address + p.sent.address,
			Rows: uint64(s.rows), RowBytes: tile.RowBytes, Pitch: tile.Pitch,
		}
		if p.signal != 0 {
			put.Signal = p.signal + uint64(s.block*wordBytes)
		}
		w.Put(put)
	}
}
