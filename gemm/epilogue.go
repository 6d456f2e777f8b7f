package gemm

import (
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

const (
	epilogueSetUp    = 70 // instructions
	integersPerStore = 3
	flagBytes        = 4
)

// geluSteps is what nvcc makes of x/2 (1 + erf(x/√2)), in order.
var geluSteps = []struct {
	opcode string
	count  int
}{{"FMUL", 2}, {"FSETP.GE.AND", 1}, {"FSEL", 9}, {"FFMA", 7}, {"MUFU.EX2", 1}, {"FADD", 2}, {"LOP3.LUT", 1}, {"FMUL", 2}}

// finish has a warp do what a piece's role asks, once the main loop is over. Warps from first on share the tile.
func (g *generator) finish(p *piece, at *origin, warp, first int) {
	f := form{warp: warp, matrix: p.Shape, valid: p.outputExtent(g.config.Tile), role: p.role}
	// Slices end together, so the last waits for the others about as long as it takes to do as they do.
	if p.role == helper || p.role == gathers && g.config.SplitK > 1 {
		g.once(warp, at, form{label: "share", warp: warp}, g.shareSums)
	}
	if p.role == helper {
		return
	}
	for n := p.helpers; n > 0; n-- {
		helper := *p
		helper.slot -= n
		g.once(warp, g.originOf(&helper), form{label: "gather", warp: warp}, g.gatherSums)
	}
	if f.label = "epilogue"; g.family == specialised {
		g.once(warp, at, f, g.bulkEpilogue)
	} else {
		g.once(warp, at, f, g.epilogue)
	}
	if p.role != slice {
		g.hook("after", g.at.AfterTile, p, g.config.Tile, warp, first, g.warps.volume())
	}
}

// bandRows is the rows that each warp passes through shared memory at a time.
func (p *Plan) bandRows() int { return min(p.instruction.M, matrixRows) }

// bandPitch is padded, so that a band's rows start in different banks.
func (p *Plan) bandPitch() int { return (p.config.Tile.N + matrixRows) * p.problem.Accumulator.bytes() }

// epilogue passes the sums through shared memory band by band, so that warps store whole rows.
func (g *generator) epilogue(w *kernel.Builder, f form) {
	sumBytes, rows, linePitch, r := g.problem.Accumulator.bytes(), g.bandRows(), g.bandPitch(), &g.registers
	out := g.outputOf(f)
	bands, blockRows := g.warpTile.M/rows, g.warps.M*rows
	// A lane holds neighbouring columns in pairs, or without tensor cores singly.
	lanesInRow, at := kernel.WarpSize/rows, g.warpAt(f.warp)
	held := matrixRows / lanesInRow
	own := (at.K/g.warpTile.K*blockRows+at.M/g.warpTile.M*rows)*linePitch + at.N*sumBytes
	vectorsInRow, threads := g.config.Tile.N/out.vector, g.warps.volume()*kernel.WarpSize
	emit(integers(w, epilogueSetUp))
	for band := range bands {
		w.Op("BAR.SYNC", none)
		for n := range g.warpTile.N / matrixRows {
			w.Shaped(sized("STS", held*sumBytes), func(lane int) uint64 {
				return uint64(own + lane/lanesInRow*linePitch + (n*matrixRows+lane%lanesInRow*held)*sumBytes)
			}, none, sharedPointer, r.sum((n*bands+band)*held*sumBytes/sass.RegisterBytes))
		}
		w.Op("BAR.SYNC", none)
		var vectors []vector
		for first := f.warp * kernel.WarpSize; first < roundUp(blockRows*vectorsInRow, threads); first += threads {
			v := vector{sums: r.temporary(2 * len(vectors)), at: func(lane int) (row, column int) {
				row, column = (first+lane)/vectorsInRow, (first+lane)%vectorsInRow*out.vector
				return row/rows*g.warpTile.M + band*rows + row%rows, column
			}}
			// Each read is of consecutive words, as CUTLASS's padding and order make it.
			bytes := min(out.vector*sumBytes, vectorBytes)
			reads := out.vector * sumBytes / bytes
			for i := range g.warps.K * reads {
				dest := r.temporary(2*len(vectors) + i)
				start := (i/reads*blockRows*vectorsInRow+first%(blockRows*vectorsInRow))*reads*bytes + i%reads*kernel.WarpSize*bytes
				w.Strided(sized("LDS", bytes), uint64(start), int32(bytes), dest, sharedPointer)
				for n := 0; i >= reads && n < ceilDiv(bytes, sass.RegisterBytes); n++ {
					w.Op("FADD", v.sums+kernel.Reg(n), v.sums+kernel.Reg(n), dest+kernel.Reg(n))
				}
			}
			vectors = append(vectors, v)
		}
		g.storeVectors(w, out, vectors)
	}
}

// output is the matrix that an epilogue writes.
type output struct {
	form
	element int  // bytes
	vector  int  // elements of one access
	final   bool // it is C
	offset  int  // elements from its base
}

func (p *Plan) outputOf(f form) output {
	out := output{f, p.problem.Output.bytes(), p.outputBytes / p.problem.Output.bytes(), f.role != slice, 0}
	if !out.final {
		out.element = p.problem.Accumulator.bytes()
	}
	const mostElements = 8
	inBand := p.warps.M * p.bandRows() * p.config.Tile.N / (p.warps.volume() * kernel.WarpSize) // for each thread
	out.vector = min(out.vector, vectorBytes/out.element, mostElements, max(1, inBand&-inBand))
	return out
}

// vector is neighbouring elements of the output for each lane.
type vector struct {
	sums kernel.Reg
	at   func(lane int) (row, column int)
}

// access adds a load or store of a vector's elements that lie within the matrix.
func (o *output) access(w *kernel.Builder, opcode string, matrix base, v vector, dest kernel.Reg, sources ...kernel.Reg) {
	rowPitch := o.matrix.N
	if matrix == baseBias {
		rowPitch = 0
	}
	w.Masked(lanesWhere(func(lane int) bool {
		row, column := v.at(lane)
		return row < o.valid.M && column < o.valid.N
	}), func() {
		w.Shaped(sized(opcode, o.vector*o.element), func(lane int) uint64 {
			row, column := v.at(lane)
			return matrix.plus((o.offset + row*rowPitch + column) * o.element)
		}, dest, sources...)
	})
}

// addends is the matrices that the epilogue reads.
func (p *Problem) addends() (matrices []base) {
	if p.Bias {
		matrices = append(matrices, baseBias)
	}
	if p.Residual {
		matrices = append(matrices, baseResidual)
	}
	return matrices
}

// storeVectors applies the epilogue's function to some vectors, and stores them.
func (g *generator) storeVectors(w *kernel.Builder, out output, vectors []vector) {
	addends := g.problem.addends()
	landing := func(vector, addend int) kernel.Reg {
		return g.registers.temporary(2*len(vectors) + vector*len(addends) + addend)
	}
	for i, v := range vectors {
		for n := 0; out.final && n < len(addends); n++ {
			out.access(w, "LDG.E", addends[n], v, landing(i, n), globalPointer)
		}
	}
	for i, v := range vectors {
		if out.final {
			g.transform(w, v.sums, out.vector, landing(i, 0), landing(i, max(0, len(addends)-1)))
		}
		emit(integers(w, integersPerStore))
		out.access(w, "STG.E", baseOutput, v, none, globalPointer, v.sums)
	}
}

// transform takes some sums to the output's type, through the bias, the activation and the residual.
func (g *generator) transform(w *kernel.Builder, sums kernel.Reg, elements int, bias, residual kernel.Reg) {
	problem := &g.problem
	each := func(opcode string, count int, other kernel.Reg) {
		for i := range count {
			w.Op(opcode, sums+kernel.Reg(i%registersAtOnce), sums+kernel.Reg(i%registersAtOnce), other)
		}
	}
	add := func(addend kernel.Reg) {
		if problem.Output.bytes() < sass.RegisterBytes {
			each("HADD2.F32", elements, addend)
		}
		each("FADD", elements, addend)
	}
	scaled := problem.Input == S8 && (problem.Output == S8 || problem.Activation == GELU)
	if scaled {
		each("I2F", elements, none)
	}
	if problem.Bias {
		add(bias)
	}
	switch problem.Activation {
	case ReLU:
		each("FMNMX", elements, none)
	case GELU:
		for _, step := range geluSteps {
			each(step.opcode, step.count*elements, none)
		}
	}
	if problem.Residual {
		add(residual)
	}
	switch {
	case scaled:
		each("F2I", elements, none)
	case problem.Output.bytes() == problem.Accumulator.bytes():
	case g.arch() < ampere:
		each("F2F.F16.F32", elements, none)
		each("PRMT", elements/2, none)
	default:
		each("F2FP.PACK_AB", ceilDiv(elements, 2), none)
	}
}
