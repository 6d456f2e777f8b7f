package gpu

import (
	"errors"
	"io"
	"slices"

	"github.com/warpline/warpline/kernel"
)

// supply is the blocks of a grid that have been read and not yet placed. They come row by row, so a cluster that spans
// rows is whole only some way on.
type supply struct {
	read      []*kernel.Block
	upNext    []*kernel.Block // one block, or one cluster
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
	for i := 0; len(g.upNext) < max(1, g.launch.Cluster.Size()); {
		if more, err := g.readUpTo(i); !more {
			return len(g.upNext) > 0, err
		}
		if b := g.read[i]; len(g.upNext) == 0 || g.launch.ClusterOf(b.At).At == g.launch.ClusterOf(g.upNext[0].At).At {
			g.upNext, g.read = append(g.upNext, b), slices.Delete(g.read, i, i+1)
		} else {
			i++
		}
	}
	return true, nil
}

// readUpTo reads the block after the i that are waiting, if it must, and reports whether there is one.
func (g *grid) readUpTo(i int) (bool, error) {
	if i < len(g.read) || g.exhausted {
		return i < len(g.read), nil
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
	g.read, g.instrs = append(g.read, block), block.Code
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
		if more && g.read[i].Cluster != nil {
			c := g.read[i].Cluster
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
