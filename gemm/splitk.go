package gemm

import "github.com/warpline/warpline/kernel"

// partialBytes is the size of one tile's sums.
func (p *Plan) partialBytes() int {
	return p.warps.volume() * p.partialVectors() * kernel.WarpSize * vectorBytes
}

func (p *Plan) partialVectors() int { return ceilDiv(p.registers.sums, registersAtOnce) }

// partial is where a warp's n-th vector of sums lies in its block's slot.
func (p *Plan) partial(warp, n int) uint64 {
	warps := p.warps.volume()
	return basePartials.plus((n*warps + warp%warps) * kernel.WarpSize * vectorBytes)
}

// shareSums leaves the sums in the workspace as they lie in registers, and raises a flag.
func (g *generator) shareSums(w *kernel.Builder, f form) {
	for n := range g.partialVectors() {
		w.Strided("STG.E.128", g.partial(f.warp, n), vectorBytes, none, globalPointer, g.registers.sum(n*registersAtOnce))
	}
	g.syncTile(w, f.warp)
	if g.leads(f.warp) {
		w.Op("MEMBAR.SC.GPU", none)
		w.Masked(1, func() { w.Strided("RED.E.ADD.STRONG.GPU", baseFlag.plus(0), 0, none, globalPointer, firstScratch) })
	}
}

// gatherSums adds one helper's sums. Its flag is read once: a helper stores before it does the rest of its work.
func (g *generator) gatherSums(w *kernel.Builder, f form) {
	if g.leads(f.warp) {
		w.Masked(1, func() { w.Strided("LDG.E.STRONG.GPU", baseFlag.plus(0), 0, firstScratch, globalPointer) })
		w.Op("ISETP.GE.AND", none, firstScratch)
	}
	g.syncTile(w, f.warp)
	r := &g.registers
	atOnce := r.spare / registersAtOnce
	for first := 0; first < g.partialVectors(); first += atOnce {
		end := min(first+atOnce, g.partialVectors())
		for n := first; n < end; n++ {
			w.Strided("LDG.E.128.STRONG.GPU", g.partial(f.warp, n), vectorBytes, r.temporary(n), globalPointer)
		}
		for i := first * registersAtOnce; i < end*registersAtOnce; i++ {
			w.Op("FADD", r.sum(i), r.sum(i), r.temporary(i/registersAtOnce)+kernel.Reg(i%registersAtOnce))
		}
	}
}

// leads says whether a warp is the first of those that share a tile.
func (p *Plan) leads(warp int) bool { return warp%p.warps.volume() == p.blockWarps()%p.warps.volume() }

// syncTile is a barrier for the warps that share a tile.
func (g *generator) syncTile(w *kernel.Builder, warp int) {
	if warps := g.warps.volume(); g.family == specialised {
		w.Imm("BAR.SYNC", int64(1+(warp-groupWarps)/warps), int64(warps*kernel.WarpSize))
	} else {
		w.Op("BAR.SYNC", none)
	}
}

// reduces says whether a second kernel sums the slices.
func (p *Plan) reduces() bool { return p.config.SplitK > 1 && p.family != specialised }

// In that kernel each warp takes a vector a lane from one row, and reads a few slices at a time.
const (
	reductionWarps     = 4
	slicesAtOnce       = 4
	reductionRegisters = 40
	reductionSetUp     = 30 // instructions
)

func (p *Plan) reductionTile() Shape {
	return Shape{reductionWarps, kernel.WarpSize * p.outputOf(form{role: slice}).vector, 1}
}

func (p *Plan) reductionBlocks() int {
	tile := p.reductionTile()
	return ceilDiv(p.problem.M, tile.M) * ceilDiv(p.problem.N, tile.N)
}

func (p *Plan) reductionLaunch(blocks int) kernel.Launch {
	return kernel.Launch{Name: "cutlass_reduce_split_k", Grid: kernel.Linear(blocks), Block: kernel.Linear(reductionWarps * kernel.WarpSize),
		Registers: reductionRegisters, BinaryVersion: p.arch()}
}

// reduction is that kernel's first blocks.
func (p *Plan) reduction(at Placement, blocks int) kernel.Command {
	tile, reducer := p.reductionTile(), *p
	reducer.registers = registerFile{fragments: firstSum, spare: reductionRegisters - int(firstSum)}
	return reducer.command(at, p.reductionLaunch(blocks), func(g *generator) {
		across := ceilDiv(p.problem.N, tile.N)
		part := piece{member: &p.tiling.members[0], row: g.next / across * tile.M, column: g.next % across * tile.N}
		origin := g.originOf(&part)
		origin.bases[basePartials] = at.Workspace + uint64(part.outputOffset()*p.problem.Accumulator.bytes())
		for warp := range g.streams {
			g.once(warp, origin, form{label: "sum", warp: warp, matrix: part.Shape, valid: part.extent(tile)}, g.sumSlices)
			g.hook("after", at.AfterTile, &part, tile, warp, 0, reductionWarps)
		}
	})
}

func (g *generator) sumSlices(w *kernel.Builder, f form) {
	out := g.outputOf(f)
	f.role = slice
	in, r := g.outputOf(f), &g.registers
	out.vector = in.vector
	v := vector{r.temporary(0), func(lane int) (row, column int) { return f.warp, lane * in.vector }}
	w.Op("S2R", firstScratch)
	emit(integers(w, reductionSetUp))
	w.Loop(ceilDiv(g.config.SplitK, slicesAtOnce), func(round int) {
		count := min(slicesAtOnce, g.config.SplitK-round*slicesAtOnce)
		for n := range count {
			in.offset = (round*slicesAtOnce + n) * f.matrix.M * f.matrix.N
			in.access(w, "LDG.E", basePartials, v, r.temporary(1+n), globalPointer)
		}
		for i := range count * in.vector {
			sum := v.sums + kernel.Reg(i%registersAtOnce)
			w.Op("FADD", sum, sum, r.temporary(1+i/in.vector))
		}
	})
	g.storeVectors(w, out, []vector{v})
}
