package gemm

import (
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// A specialised kernel's epilogue hands its tile to TMA in parts, through two buffers in shared memory.
const (
	partColumns  = 32
	storeBuffers = 2
)

// storePart is the extent of one such part, of which each warp has 16 rows.
func (p *Plan) storePart() Shape {
	n := p.config.Tile.N
	return Shape{p.warps.M * p.instruction.M, min(partColumns, n&-n), 1}
}

func (p *Plan) storeBufferBytes() int {
	const residualBuffers = 4
	buffers, part := storeBuffers, p.storePart()
	if p.problem.Residual && p.problem.Output.bytes() == 1 {
		buffers += residualBuffers
	} else if p.problem.Residual { // which the stores then use too
		buffers = residualBuffers
	}
	return min(buffers, p.config.Tile.M*p.config.Tile.N/part.volume()*buffers/storeBuffers) * part.volume() * p.problem.Output.bytes()
}

// outputBox is a part of a tile of a matrix like C.
func (p *Plan) outputBox(matrix base, f form, row, column int, part Shape) kernel.Box {
	bytes := p.problem.Output.bytes()
	return kernel.Box{
		Base: matrix.plus((row*f.matrix.N + column) * bytes), Pitch: uint64(f.matrix.N * bytes), Bytes: part.M * part.N * bytes, ElementBytes: bytes,
		Rows: within(f.valid.M-row, part.M), RowBytes: within(f.valid.N-column, part.N) * bytes,
	}
}

// fetchResidual asks for the whole tile as the main loop ends. CUTLASS streams it through a few buffers from about then.
func (g *generator) fetchResidual(w *kernel.Builder, f form) {
	box, landed := g.outputBox(baseResidual, f, 0, 0, g.config.Tile), g.groupBarrier(residualLanded, f.warp/groupWarps-1)
	w.ExpectBytes(landed, box.Bytes)
	w.Transfer("UTMALDG.3D", box, landed, 0)
}

func (g *generator) bulkEpilogue(w *kernel.Builder, f form) {
	tile, part, r := g.config.Tile, g.storePart(), &g.registers
	warp, bytes := (f.warp-groupWarps)%g.warps.volume(), g.problem.Output.bytes()
	elements := part.volume() / g.warps.volume() / kernel.WarpSize // that a lane has of a part
	bias, residual := r.temporary(0), r.temporary(1)
	emit(integers(w, epilogueSetUp))
	for n := 0; g.problem.Bias && n < ceilDiv(tile.N, kernel.WarpSize*g.warps.volume()); n++ {
		first := (n*g.warps.volume() + warp) * kernel.WarpSize
		w.Masked(lanesWhere(func(lane int) bool { return first+lane < f.valid.N }), func() {
			w.Strided(sized("LDG.E", bytes), baseBias.plus(first*bytes), int32(bytes), bias, globalPointer)
		})
	}
	for i := range tile.M * tile.N / part.volume() {
		buffer := uint64(g.config.Stages*g.stageBytes() + (i%storeBuffers*part.volume()+warp*elements*kernel.WarpSize)*bytes)
		sums := r.sum(i * elements * g.problem.Accumulator.bytes() / sass.RegisterBytes)
		for done := 0; done < elements; done += vectorBytes / bytes {
			at := buffer + uint64(done*bytes*kernel.WarpSize)
			if g.problem.Residual {
				w.Strided("LDSM.16.M88.4", at, vectorBytes, residual, sharedPointer)
			}
			g.transform(w, sums, min(elements, vectorBytes/bytes), bias, residual)
			w.Strided("STSM.16.M88.4", at, vectorBytes, none, sharedPointer, sums)
		}
		w.Op("FENCE.VIEW.ASYNC", none)
		g.syncTile(w, f.warp)
		if rows := tile.M / part.M; warp == 0 {
			emit(uniforms(w, uniformsPerTransfer))
			w.Transfer("UTMASTG.3D", g.outputBox(baseOutput, f, i%rows*part.M, i/rows*part.N, part), 0, 0)
			w.Op("UTMACMDFLUSH", none)
			w.Imm("DEPBAR.LE", storeBuffers-1)
		}
		g.syncTile(w, f.warp)
	}
}
