package gemm

import (
	"cmp"
	"fmt"
	"io"

	"github.com/warpline/warpline/kernel"
)

// work is the jobs of a launch: all of a tiling's, or a sample of them.
type work struct {
	jobs, slots int
	job         func(pieces []piece, index int) []piece
}

// generator builds a launch's blocks as they are read.
type generator struct {
	*Plan
	at        Placement
	launch    kernel.Launch
	build     func(g *generator) // fills streams for the next block
	next      int
	streams   []warpStream
	assembler kernel.Assembler
	routines  map[form]*routine
	err       error
}

// form is all that a routine depends on.
type form struct {
	label        string
	warp         int
	matrix       Shape // of the whole product, which gives the pitches
	valid        Shape // the part of the tile that lies within it
	role         role
	rank, parity int // of the block in its cluster, and of an mbarrier's phase
}

func (p *Plan) command(at Placement, launch kernel.Launch, build func(*generator)) kernel.Command {
	launch.Stream = at.Stream
	return kernel.Command{Launch: launch, Open: func() (kernel.Kernel, error) {
		return &generator{Plan: p, at: at, launch: launch, build: build, routines: map[form]*routine{}}, nil
	}}
}

// product is the main kernel.
func (p *Plan) product(at Placement, w work) kernel.Command {
	launch := p.launch
	if launch.Grid.X = w.jobs; p.tiling.persistent {
		launch.Grid.X = min(w.jobs, w.slots)
	}
	return p.command(at, launch, func(g *generator) {
		var pieces []piece
		for job := g.next; job < w.jobs; job += launch.Grid.X {
			pieces = w.job(pieces, job)
		}
		if p.family == specialised {
			g.runSpecialised(pieces)
			return
		}
		for i := range pieces {
			at := g.originOf(&pieces[i])
			for warp := range g.streams {
				g.hook("before", g.at.BeforeTile, &pieces[i], p.config.Tile, warp, 0, len(g.streams))
				g.mainLoop(&pieces[i], at, warp)
				g.finish(&pieces[i], at, warp, 0)
			}
		}
	})
}

func (g *generator) Launch() kernel.Launch { return g.launch }

func (g *generator) Close() error { return nil }

func (g *generator) NextBlock() (*kernel.Block, error) {
	if g.next == g.launch.Grid.Size() {
		return nil, io.EOF
	}
	const usualPasses = 8
	g.streams = make([]warpStream, g.launch.WarpsPerBlock())
	for i := range g.streams {
		g.streams[i] = warpStream{pipeline{g.config.Stages, g.stageBytes(), g.config.Tile.K}, make([]pass, 0, usualPasses)}
	}
	g.build(g)
	block := &kernel.Block{At: g.launch.Grid.At(g.next), Warps: make([]kernel.Warp, len(g.streams))}
	block.Cluster = g.launch.ClusterOf(block.At)
	for i := range g.streams {
		g.once(i, nil, form{label: "exit"}, func(w *kernel.Builder, _ form) { w.Op("EXIT", none) })
		block.Steps += g.streams[i].steps()
		block.Warps[i].First, _ = g.streams[i].NextSegment() // there is always the exit
		block.Warps[i].Rest = &g.streams[i]
	}
	if g.err != nil {
		return nil, fmt.Errorf("kernel %s: %w", g.launch.Name, g.err)
	}
	block.Code = g.assembler.Code()
	g.next++
	return block, nil
}

// routine records a form of some code, unless that has been done.
func (g *generator) routine(f form, body func(*kernel.Builder, form)) *routine {
	r := g.routines[f]
	if r == nil {
		r = g.record(f.label, func(w *kernel.Builder) { body(w, f) })
		g.routines[f] = r
	}
	return r
}

func (g *generator) record(label string, body func(*kernel.Builder)) *routine {
	segment, err := g.assembler.Record(label, body)
	g.err = cmp.Or(g.err, err)
	return newRoutine(segment)
}

// once has a warp run a routine one time.
func (g *generator) once(warp int, at *origin, f form, body func(*kernel.Builder, form)) {
	g.streams[warp].add(pass{routine: g.routine(f, body), count: 1, origin: at})
}

// hook has a warp run the caller's code for a tile. It is one of that many warps, from the first on.
func (g *generator) hook(label string, hook TileHook, p *piece, tile Shape, warp, first, warps int) {
	extent, bytes := p.extent(tile), g.problem.Output.bytes()
	if hook == nil || extent.M*extent.N == 0 {
		return
	}
	g.streams[warp].add(pass{count: 1, routine: g.record(label, func(w *kernel.Builder) {
		w.Block, w.Warp, w.Thread = g.next, warp, (g.next*len(g.streams)+warp)*kernel.WarpSize
		hook(w, Tile{
			Member: p.index + p.batch, Row: p.row, Column: p.column, Rows: extent.M, Columns: extent.N,
			Address: g.at.C + uint64(p.outputOffset()*bytes), RowBytes: uint64(extent.N * bytes), Pitch: uint64(p.N * bytes),
			Warp: warp - first, Warps: warps,
		})
	})})
}

// outputOffset is the elements from the start of C to the piece's tile.
func (p *piece) outputOffset() int { return p.offsets[2] + (p.batch*p.M+p.row)*p.N + p.column }

// inputStart is the address of the first element that a piece reads of an input.
func (p *piece) inputStart(o *operand, matrix uint64) uint64 {
	line, offset := o.place([2]int{p.row, p.column}[o.index], p.from)
	elements := p.offsets[o.index] + p.batch*[2]int{p.M, p.N}[o.index]*p.K + line*pitch(p.Shape, o.index, o.alongK)
	return matrix + p.shift + uint64(elements*o.element+offset)
}

func (g *generator) originOf(p *piece) *origin {
	at, out, o := &g.at, g.problem.Output.bytes(), new(origin)
	for i, matrix := range [2]uint64{at.A, at.B} {
		in := &g.inputs[i]
		line, offset := in.place(0, 1)
		o.bases[i], o.perK[i] = p.inputStart(in, matrix), uint64(line*pitch(p.Shape, i, in.alongK)*in.element+offset)
	}
	o.bases[baseOutput] = at.C + uint64(p.outputOffset()*out)
	o.bases[baseResidual] = at.Residual + uint64(p.outputOffset()*out)
	o.bases[baseBias] = at.Bias + uint64((p.firstColumn+p.column)*out)
	o.bases[basePartials] = at.Workspace + uint64(p.slot*g.partialBytes())
	o.bases[baseFlag] = at.Workspace + uint64(g.tiling.workspaceSlots()*g.partialBytes()+p.slot*flagBytes)
	if p.role == slice {
		o.bases[baseOutput] = at.Workspace + uint64((p.slot*p.M*p.N+p.outputOffset())*g.problem.Accumulator.bytes())
	}
	return o
}
