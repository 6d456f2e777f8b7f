package gemm

import (
	"fmt"
	"math"
	"sort"
)

// tiling deals the work to blocks. It is a list of jobs in the order in which they start.
type tiling struct {
	config  *Config
	members []member
	tiles   int // of all members, with those that only fill up a cluster
	slots   int // blocks that the GPU holds at once
	// A persistent kernel has one block a slot, and block b runs the jobs b, b+slots and so on. Otherwise a job is a block.
	persistent bool
	// The first streamJobs jobs share the iterations of streamTiles tiles evenly.
	streamJobs, streamTiles int
}

// member is one shape of a problem, with the order of its tiles.
type member struct {
	Shape
	index, firstTile int
	offsets          [3]int // in elements, of its A, B and C
	firstColumn      int    // of its bias
	raster
}

// raster walks a grid of clusters in bands, so that the blocks that run together share rows of A and columns of B.
type raster struct {
	grid   Cluster
	band   int  // clusters side by side
	alongN bool // the bands run along N rather than M
}

// role is what a block does with its sums when its share of K is done.
type role uint8

const (
	whole   role = iota // runs the epilogue
	slice               // stores them as a matrix, for the kernel that sums the slices
	helper              // stores them as they are, for the tile's last block
	gathers             // adds its helpers', and runs the epilogue
)

// piece is a range of K of one output tile.
type piece struct {
	*member
	batch, row, column int
	from, depth        int
	role               role
	slot, helpers      int    // its place in the workspace, and how many before it are its helpers'
	shift              uint64 // added to the inputs' addresses, by which a sample keeps them out of L2
}

const maxJobs = 1<<31 - 1

func (p *Plan) tile() (tiling, error) {
	c := &p.config
	t := tiling{config: c, persistent: p.family == specialised || len(p.problem.Groups) > 0}
	if t.slots = p.usableSMs() * p.occupancy.BlocksPerSM; t.slots == 0 {
		return t, fmt.Errorf("no GPC has the %d SMs of a cluster", c.Cluster.size())
	}
	var next member
	for i, s := range p.problem.shapes() {
		next.Shape, next.index, next.firstTile = s, i, t.tiles
		next.raster = p.chooseRaster(Cluster{ceilDiv(s.M, c.Tile.M*c.Cluster.M), ceilDiv(s.N, c.Tile.N*c.Cluster.N)}, t.slots)
		t.members = append(t.members, next)
		t.tiles += next.grid.size() * c.Cluster.size() * p.problem.Batch
		next.offsets = [3]int{next.offsets[0] + s.M*s.K, next.offsets[1] + s.K*s.N, next.offsets[2] + s.M*s.N}
		next.firstColumn += s.N
	}
	if t.tiles > maxJobs/c.SplitK {
		return t, fmt.Errorf("it needs more than the %d blocks of a grid", maxJobs)
	}
	if c.StreamK && t.tiles%t.slots != 0 {
		// The last whole wave joins the part-filled one, so that few blocks meet in any tile.
		const leastIterations = 2
		size := c.Cluster.size()
		t.streamTiles = min(t.tiles, t.tiles%t.slots+t.slots)
		t.streamJobs = max(min(t.slots, t.streamTiles*ceilDiv(p.problem.K, c.Tile.K)/leastIterations/size*size), min(t.slots, t.streamTiles))
	}
	return t, nil
}

// usableSMs leaves out those of each GPC that make no whole cluster.
func (p *Plan) usableSMs() (n int) {
	const tpc = 2 // SMs that always come together
	size := p.config.Cluster.size()
	if size <= tpc {
		return p.spec.SMs / size * size
	}
	for gpc := range p.spec.GPCs {
		n += ceilDiv(p.spec.SMs/tpc-gpc, p.spec.GPCs) * tpc / size * size
	}
	return n
}

func (p *Plan) chooseRaster(grid Cluster, slots int) raster {
	const widest = 8
	switch {
	case len(p.problem.Groups) > 0:
		return raster{grid, 1, true}
	case p.family != specialised:
		return raster{grid, widest, false}
	}
	// Hopper's scheduler would pad the grid to whole bands, so only widths that divide it are tried.
	c := &p.config
	var best raster
	least := math.MaxInt
	for _, alongN := range []bool{false, true} {
		across, along, wide, long := grid.N, grid.M, c.Tile.N*c.Cluster.N, c.Tile.M*c.Cluster.M
		if alongN {
			across, along, wide, long = along, across, long, wide
		}
		band, clusters := min(widest, across&-across), slots/c.Cluster.size()
		length := min(along, ceilDiv(clusters, band))
		if touched := length*long + min(across, ceilDiv(clusters, length))*wide; touched < least {
			best, least = raster{grid, band, alongN}, touched
		}
	}
	return best
}

func (r *raster) at(index int) (m, n int) {
	across, along := r.grid.N, r.grid.M
	if r.alongN {
		across, along = along, across
	}
	first := index / (r.band * along) * r.band
	width := min(r.band, across-first)
	index -= first * along
	if m, n = index/width, first+index%width; r.alongN {
		return n, m
	}
	return m, n
}

func (t *tiling) jobs() int { return (t.tiles-t.streamTiles)*t.config.SplitK + t.streamJobs }

func (t *tiling) blocks() int {
	if t.persistent {
		return min(t.jobs(), t.slots)
	}
	return t.jobs()
}

// sliceDepth is the share of K of all slices but the last.
func sliceDepth(k int, c *Config) int { return roundUp(ceilDiv(k, c.SplitK), c.Tile.K) }

// job appends the pieces that a job runs, in order.
func (t *tiling) job(pieces []piece, index int) []piece {
	if index < t.streamJobs {
		return t.streamJob(pieces, index)
	}
	index += t.streamTiles - t.streamJobs
	p, part := t.tileAt(index%t.tiles), index/t.tiles
	if c := t.config; c.SplitK > 1 {
		depth := sliceDepth(p.K, c)
		p.from, p.depth, p.role, p.slot = part*depth, min(depth, p.K-part*depth), slice, part
		if c.Schedule != "" { // the slices meet in the same kernel
			p.role, p.slot = helper, t.workspaceSlot(index%t.tiles/c.Cluster.size()*c.SplitK+part, index)
			if part == c.SplitK-1 {
				p.role, p.helpers = gathers, part
			}
		}
	}
	return append(pieces, p)
}

// workspaceSlot keeps apart the blocks of a cluster, so that a tile's helpers have the slots just before its last block's.
func (t *tiling) workspaceSlot(cluster, job int) int {
	size := t.config.Cluster.size()
	return job%size*(t.workspaceSlots()/size) + cluster
}

func (t *tiling) workspaceSlots() int {
	if t.config.SplitK > 1 {
		return t.tiles * t.config.SplitK
	}
	return t.streamJobs
}

// streamJob runs its range backwards, so that the sums that another block needs are stored first.
func (t *tiling) streamJob(pieces []piece, index int) []piece {
	size, depth := t.config.Cluster.size(), t.config.Tile.K
	perTile := ceilDiv(t.members[0].K, depth)
	total, clusters, cluster := t.streamTiles/size*perTile, t.streamJobs/size, index/size
	start := func(cluster int) int { return cluster * total / clusters }
	for end := start(cluster + 1); end > start(cluster); {
		tile := (end - 1) / perTile
		from := max(start(cluster), tile*perTile)
		p := t.tileAt(tile*size + index%size)
		p.from, p.slot = from%perTile*depth, t.workspaceSlot(cluster, index)
		p.depth = min((end-from)*depth, p.K-p.from)
		if end%perTile != 0 {
			p.role = helper
		} else if p.from > 0 {
			for p.role = gathers; start(cluster-p.helpers) > tile*perTile; {
				p.helpers++
			}
		}
		pieces, end = append(pieces, p), from
	}
	return pieces
}

func (t *tiling) tileAt(index int) piece {
	c := t.config
	m := &t.members[sort.Search(len(t.members), func(i int) bool { return t.members[i].firstTile > index })-1]
	cluster, rank := (index-m.firstTile)/c.Cluster.size(), (index-m.firstTile)%c.Cluster.size()
	row, column := m.at(cluster % m.grid.size())
	return piece{
		member: m, batch: cluster / m.grid.size(), depth: m.K,
		row: (row*c.Cluster.M + rank%c.Cluster.M) * c.Tile.M, column: (column*c.Cluster.N + rank/c.Cluster.M) * c.Tile.N,
	}
}

// extent is the part of a tile that lies within the piece's matrices, with the piece's depth as K.
func (p *piece) extent(tile Shape) Shape {
	return Shape{max(0, min(tile.M, p.M-p.row)), max(0, min(tile.N, p.N-p.column)), p.depth}
}

// outputExtent leaves out the depth.
func (p *piece) outputExtent(tile Shape) Shape {
	extent := p.extent(tile)
	return Shape{M: extent.M, N: extent.N}
}
