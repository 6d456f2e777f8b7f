package gemm

import (
	"slices"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// The instruction counts in this file are those of nvcc 12.9's code for CUTLASS 4.3's kernels.
const (
	setUpInstructions   = 150 // that find the tile and make pointers and predicates
	setUpPerLoad        = 8
	loopIntegers        = 10 // that count iterations and wrap the stages around
	loopUniforms        = 18
	integersPerLoad     = 4 // that unpack its predicate and move its pointer
	uniformsPerTransfer = 6 // that make its coordinates
	groupLoopIntegers   = 6
	uniformsPerGroupMMA = 4 // that make its two descriptors
)

// mainLoop has a warp fill the pipeline and multiply a piece. As in CUTLASS, the tile that K does not fill comes first.
func (g *generator) mainLoop(p *piece, at *origin, warp int) {
	depth, stream := g.config.Tile.K, &g.streams[warp]
	tiles := ceilDiv(p.depth, depth)
	residue, ahead := p.depth-(tiles-1)*depth, g.lookAhead()
	// run adds count runs of a routine, of which the first loads the given tile.
	run := func(label string, body func(*kernel.Builder, form), tile, count int) {
		f := form{label: label, warp: warp, matrix: p.Shape, valid: p.extent(g.config.Tile)}
		k := residue + (tile-1)*depth
		switch f.valid.K = depth; {
		case count <= 0:
			return
		case tile >= tiles:
			f.matrix, f.valid = Shape{}, Shape{}
		case tile == 0:
			f.valid.K, k = residue, 0
		}
		stream.add(pass{routine: g.routine(f, body), count: count, origin: at,
			k: uint64(k), reading: int32(max(0, tile-ahead)), filling: int32(tile)})
	}
	g.once(warp, nil, form{label: "set-up"}, g.setUp)
	run("fill", g.fill, 0, 1)
	run("fill", g.fill, 1, min(ahead, tiles)-1)
	run("fill", g.fill, tiles, ahead-tiles)
	g.once(warp, at, form{label: "prime", warp: warp}, g.prime)
	iteration := g.iteration
	if g.family == warpgroup {
		iteration = g.groupIteration
	}
	run("loop", iteration, ahead, tiles-ahead)
	run("loop", iteration, max(ahead, tiles), min(ahead, tiles))
	if g.family == warpgroup {
		g.once(warp, nil, form{label: "drain"}, func(w *kernel.Builder, _ form) { waitForProducts(w, 0) })
	}
}

// lookAhead is how many tiles the loads run ahead of the products.
func (p *Plan) lookAhead() int { return p.config.Stages - 1 }

var integerMix = []string{"IMAD", "IADD3", "LOP3.LUT", "IMAD", "SHF.R.U32.HI", "IADD3", "ISETP.GE.AND", "LEA"}

// integers is address arithmetic, in short chains that the compiler has interleaved.
func integers(w *kernel.Builder, count int) (ops []func()) {
	for i := range count {
		r := firstScratch + kernel.Reg(i%4)
		ops = append(ops, func() { w.Op(integerMix[i%len(integerMix)], r, r) })
	}
	return ops
}

func uniforms(w *kernel.Builder, count int) (ops []func()) {
	for i := range count {
		r := kernel.UR0 + 4 + kernel.Reg(i%8)
		ops = append(ops, func() { w.Op("UIADD3", r, r) })
	}
	return ops
}

func emit(lists ...[]func()) {
	for _, op := range slices.Concat(lists...) {
		op()
	}
}

// weave merges two lists of instructions, spreading the second evenly over the first.
func weave(main, side []func()) (ops []func()) {
	done := 0
	for i, op := range main {
		due := (i + 1) * len(side) / len(main)
		ops, done = append(append(ops, op), side[done:due]...), due
	}
	return append(ops, side[done:]...)
}

func (g *generator) setUp(w *kernel.Builder, _ form) {
	w.Op("S2R", firstScratch)
	w.Op("S2R", firstScratch+1)
	emit(integers(w, setUpInstructions+setUpPerLoad*(g.inputs[0].perWarp+g.inputs[1].perWarp)))
	w.Op("IMAD.WIDE", globalPointer, firstScratch)
}

// fetches is a warp's loads of the next tiles, with the arithmetic for them.
func (g *generator) fetches(w *kernel.Builder, f form) (ops []func()) {
	staging := g.registers.staging
	for i := range g.inputs {
		o := &g.inputs[i]
		opcode := sized("LDGSTS.E.LTC128B", o.access)
		if g.family == pipelined {
			opcode = sized("LDG.E.LTC128B", o.access)
		} else if o.access == vectorBytes {
			opcode = "LDGSTS.E.BYPASS.LTC128B.128"
		}
		for n, l := range o.loads(f) {
			dest, sources := none, []kernel.Reg{sharedPointer, globalPointer}
			if g.family == pipelined {
				dest, sources = staging+kernel.Reg(n*o.access/sass.RegisterBytes), sources[1:]
				if o.access < sass.RegisterBytes { // narrow loads land apart, and are packed later
					dest = staging + kernel.Reg(n%o.stagingRegs())
				}
			}
			ops = append(append(ops, integers(w, integersPerLoad)...), func() {
				w.Masked(l.mask, func() { w.Shaped(opcode, l.global, dest, sources...) })
			})
		}
		staging += kernel.Reg(o.stagingRegs())
	}
	return ops
}

// stores moves what a pipelined kernel has fetched to shared memory.
func (g *generator) stores(w *kernel.Builder, warp int) (ops []func()) {
	staging := g.registers.staging
	for i := range g.inputs {
		o := &g.inputs[i]
		for turn := range o.perWarp {
			source := staging
			staging += kernel.Reg(o.vector / sass.RegisterBytes)
			mask := lanesWhere(func(lane int) bool { line, _ := o.lane(warp, turn, lane); return line < o.lines() })
			ops = append(ops, func() {
				w.Masked(mask, func() {
					w.Shaped(sized("STS", o.vector), func(lane int) uint64 { return baseFilling.plus(o.shared(o.lane(warp, turn, lane))) },
						none, sharedPointer, source)
				})
			})
		}
	}
	return ops
}

func (g *generator) fill(w *kernel.Builder, f form) {
	emit(g.fetches(w, f))
	if g.family == pipelined {
		emit(g.stores(w, f.warp))
	} else {
		w.Op("LDGDEPBAR", none)
	}
}

// awaitStage waits until the oldest stage that is on its way has come, for every warp.
func (g *generator) awaitStage(w *kernel.Builder) {
	if g.family != pipelined {
		w.Imm("DEPBAR.LE", int64(g.lookAhead()-1))
	}
	w.Op("BAR.SYNC", none)
}

func (g *generator) prime(w *kernel.Builder, f form) {
	for i := 0; i < g.registers.sums; i += 2 {
		w.Op("CS2R", g.registers.sum(i))
	}
	if g.family != warpgroup {
		g.awaitStage(w)
		emit(g.fragmentLoads(w, f.warp, 0, baseReading))
	}
}

// iteration multiplies one stage in steps along K. Each step hides the loads of the next one's fragments, and a share
// of the fetches. The last loads from the next stage, so the barrier comes before that.
func (g *generator) iteration(w *kernel.Builder, f form) {
	const densest = 4 // other instructions that the compiler puts between two products
	steps := g.warpTile.K / g.instruction.K
	sides := make([][]func(), steps)
	for step := range steps - 1 {
		sides[step] = g.fragmentLoads(w, f.warp, step+1, baseReading)
	}
	spread := func(ops []func(), from, to int) {
		for n := range to - from {
			sides[from+n] = append(sides[from+n], ops[n*len(ops)/(to-from):(n+1)*len(ops)/(to-from)]...)
		}
	}
	fetches := weave(g.fetches(w, f), weave(uniforms(w, loopUniforms), integers(w, loopIntegers)))
	barrier := []func(){func() { g.awaitStage(w) }}
	if g.family == multistage {
		spread(slices.Concat(fetches, []func(){func() { w.Op("LDGDEPBAR", none) }}, barrier), 0, steps-1)
	} else { // loads come as early as they fit, and their stores as late
		spread(fetches, 0, min(ceilDiv(len(fetches), densest*len(g.products(w, 0))), steps/2))
		first := max(steps/2, steps-2)
		spread(g.stores(w, f.warp), first, first+1)
		spread(barrier, steps-1, steps)
	}
	spread(g.fragmentLoads(w, f.warp, 0, baseNext), steps-1, steps)
	for step, side := range sides {
		// The last products are left bare, to cover the latency of what comes before them.
		products := g.products(w, step)
		covered := len(products) - len(products)/4
		emit(g.roundings(w, step), weave(products[:covered], side), products[covered:])
	}
	w.Op("BRA", none)
}

// products is a warp's multiply-adds for one step along K, in serpentine order.
func (g *generator) products(w *kernel.Builder, step int) (ops []func()) {
	in, r := &g.instruction, &g.registers
	rows, columns := g.warpTile.M/in.M, g.warpTile.N/in.N
	for n := range columns {
		for part, opcode := range in.steps {
			for m := range rows {
				if n%2 == 1 {
					m = rows - 1 - m
				}
				sum := r.sum((n*rows+m)*in.regsSum + part*in.regsSum/len(in.steps))
				a, b := r.fragment(0, step)+kernel.Reg(m*in.regsA), r.fragment(1, step)+kernel.Reg(n*in.regsB)
				ops = append(ops, func() { w.Op(opcode, sum, a, b, sum) })
			}
		}
	}
	return ops
}

// roundings turns a step's F32 fragments into TF32.
func (g *generator) roundings(w *kernel.Builder, step int) (ops []func()) {
	r := &g.registers
	for i := 0; g.problem.Input == TF32 && i < r.fragmentRegs[0]+r.fragmentRegs[1]; i++ {
		reg := r.fragment(0, step) + kernel.Reg(i)
		ops = append(ops, func() { w.Op("FSETP.GEU.AND", none, reg); w.Op("IMAD.IADD", reg, reg) })
	}
	return ops
}
