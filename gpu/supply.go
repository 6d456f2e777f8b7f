package gpu

import (
	"errors"
	"io"

	"github.com/warpline/warpline/kernel"
)

// supply is the blocks of a grid that have been read and not yet placed. They come row by row, so a cluster that spans
// rows is whole only some way on.
type supply struct {
	read      ring[*kernel.Block]
	begun     ring[kernel.Dim]               // the clusters of which some blocks are set aside, in order
	aside     map[kernel.Dim][]*kernel.Block // by cluster
	upNext    []*kernel.Block                // one block, or one cluster
	exhausted bool
	shaped    bool // the launch's cluster shape is known
}

// peek has the next block or cluster in hand, and reports whether there is one.
func (g *grid) peek() (bool, error) {
	if len(g.upNext) > 0 {
		return true, nil
	}
	if !g.shaped {
		if err := g.findClusterShape(); err != nil {
			return false, err
		}
	}
	if g.launch.Cluster.Size() > 1 {
		return g.gatherCluster()
	}
	more, err := g.readUpTo(0)
	if more {
		g.upNext = append(g.upNext, g.takeBlock())
	}
	return more, err
}

func (g *grid) takeBlock() *kernel.Block {
	b := *g.read.front()
	*g.read.front() = nil // or the ring would keep its instructions alive
	g.read.pop()
	return b
}

// gatherCluster sets blocks aside until the first cluster is whole, or there are no more.
func (g *grid) gatherCluster() (bool, error) {
	if g.aside == nil {
		g.aside = map[kernel.Dim][]*kernel.Block{}
	}
	for g.begun.len() == 0 || len(g.aside[*g.begun.front()]) < g.launch.Cluster.Size() {
		if more, err := g.readUpTo(0); err != nil || !more && g.begun.len() == 0 {
			return false, err
		} else if !more {
			break
		}
		b := g.takeBlock()
		at := g.launch.ClusterOf(b.At).At
		if g.aside[at] = append(g.aside[at], b); len(g.aside[at]) == 1 {
			g.begun.push(at)
		}
	}
	first := *g.begun.front()
	g.begun.pop()
	g.upNext = g.aside[first]
	delete(g.aside, first)
	return true, nil
}

// readUpTo reads the block after the i that are waiting, if it must, and reports whether there is one.
func (g *grid) readUpTo(i int) (bool, error) {
	if i < g.read.len() || g.exhausted {
		return i < g.read.len(), nil
	}
	block, err := g.source.NextBlock()
	switch {
	case errors.Is(err, io.EOF):
		g.exhausted = true
		return false, nil
	case err != nil:
		return false, err
	case len(block.Warps) != g.needs.warps:
		return false, g.errorf("block %v has %d warps, but its launch says %d", block.At, len(block.Warps), g.needs.warps)
	}
	if err := g.code.extend(block.Code); err != nil {
		return false, g.errorf("%w", err)
	}
	g.read.push(block)
	g.instrs = block.Code
	return true, nil
}

// findClusterShape reads on until the second cluster begins along every axis, since no trace's header gives the shape.
func (g *grid) findClusterShape() error {
	g.shaped = true
	grid, shape, last := g.launch.Grid, kernel.Linear(1), kernel.Dim{}
	for i := 0; g.launch.Cluster.Size() == 0; i++ {
		more, err := g.readUpTo(i)
		if err != nil {
			return err
		}
		if more && (*g.read.at(i)).Cluster != nil {
			c := (*g.read.at(i)).Cluster
			shape = kernel.Dim{X: max(shape.X, c.Within.X+1), Y: max(shape.Y, c.Within.Y+1), Z: max(shape.Z, c.Within.Z+1)}
			last = kernel.Dim{X: max(last.X, c.At.X), Y: max(last.Y, c.At.Y), Z: max(last.Z, c.At.Z)}
			if last.X == 0 && shape.X < grid.X || last.Y == 0 && shape.Y < grid.Y || last.Z == 0 && shape.Z < grid.Z {
				continue
			}
		}
		g.launch.Cluster = shape
	}
	if err := g.code.spec.checkCluster(g.launch); err != nil {
		return g.errorf("%w", err)
	}
	return nil
}
