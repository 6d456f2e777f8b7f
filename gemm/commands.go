package gemm

import (
	"cmp"

	"github.com/warpline/warpline/kernel"
)

// Placement is where a plan's matrices lie, and what its kernels do besides. An address of 0 asks for a default, apart
// from the others. Addresses should be multiples of 16 and below 2^48.
type Placement struct {
	A, B, C, Bias, Residual uint64
	Workspace               uint64 // of [Plan.WorkspaceBytes]
	Stream                  uint64

	// BeforeTile, if set, adds instructions that each warp that loads a tile's inputs runs first.
	BeforeTile TileHook
	// AfterTile, if set, adds instructions that each warp that stores part of a tile of C runs once it has issued its
	// stores. Every element of C is in one such tile.
	AfterTile TileHook
}

// TileHook adds a warp's instructions for a tile. It is called as blocks are built, by one goroutine at a time for each
// open kernel. It may use registers R4 to R7, and barriers from 8 on.
type TileHook func(w *kernel.Builder, tile Tile)

// Tile is a part of C, as one warp sees it.
type Tile struct {
	Member        int // of the batch or group
	Row, Column   int
	Rows, Columns int    // that lie within C
	Address       uint64 // of its first element
	RowBytes      uint64 // of each of its rows
	Pitch         uint64 // bytes from one row to the next
	Warp, Warps   int    // which this is, of those that the hook is called for
}

// firstAddress is where the defaults start, like a first allocation's.
const firstAddress = 0x7f00_0000_0000

// placed fills in the default addresses.
func (p *Plan) placed(at Placement) Placement {
	const page = 2 << 20
	a, b, c := p.problem.Bytes()
	next := uint64(firstAddress)
	for _, m := range []struct {
		address *uint64
		bytes   uint64
	}{{&at.A, a}, {&at.B, b}, {&at.C, c}, {&at.Bias, c}, {&at.Residual, c}, {&at.Workspace, 0}} {
		*m.address = cmp.Or(*m.address, next)
		next += (m.bytes + page - 1) / page * page
	}
	return at
}

// WorkspaceBytes is the memory in which the blocks that share a tile leave their sums.
func (p *Plan) WorkspaceBytes() uint64 {
	if p.reduces() {
		return uint64(p.config.SplitK * p.problem.M * p.problem.N * p.problem.Accumulator.bytes())
	}
	return uint64(p.tiling.workspaceSlots() * (p.partialBytes() + flagBytes))
}

// Commands is the plan's launches, in order: the product, and for split-K the sum of its slices.
func (p *Plan) Commands(at Placement) []kernel.Command {
	at = p.placed(at)
	commands := []kernel.Command{p.product(at, work{p.tiling.jobs(), p.tiling.slots, p.tiling.job})}
	if p.reduces() {
		commands = append(commands, p.reduction(at, p.reductionBlocks()))
	}
	return commands
}
