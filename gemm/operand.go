package gemm

import (
	"fmt"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

const (
	swizzleBytes = 128 // the span within which a swizzle moves vectors
	minCopyBytes = 4   // of an asynchronous copy
	simtPadding  = 4   // elements that keep a transposing store free of bank conflicts
)

// operand is how one input's tile travels to shared memory, and lies there. A line of the tile is contiguous in memory.
type operand struct {
	index        int  // 0 for A, 1 for B
	alongK       bool // the lines run along K
	element      int  // bytes
	extent       int  // of the tile, along M or N
	depth        int  // of the tile, along K
	sharedOffset int  // within a stage

	vector      int // bytes that a lane is dealt at a time
	access      int // bytes of one load, of which a misaligned vector takes several
	lanesInLine int
	perWarp     int  // vectors that each lane moves
	plain       bool // not swizzled, but padded, with K outermost
}

func (p *Plan) inputAlignment(input int) int {
	alongK := p.problem.Layout[input] == TN[input]
	return p.problem.alignment(p.problem.Input, func(s Shape) int { return pitch(s, input, alongK) })
}

func (p *Plan) narrowestInput() int { return min(p.inputAlignment(0), p.inputAlignment(1)) }

// pitch is the elements from one line of an input to the next.
func pitch(s Shape, input int, alongK bool) int {
	if alongK {
		return s.K
	}
	return [2]int{s.M, s.N}[input]
}

func (p *Plan) layOutOperands() error {
	tile, problem := p.config.Tile, &p.problem
	p.outputBytes = problem.alignment(problem.Output, func(s Shape) int { return s.N })
	for i := range p.inputs {
		o := operand{
			index: i, alongK: problem.Layout[i] == TN[i], element: problem.Input.bytes(), extent: [2]int{tile.M, tile.N}[i],
			depth: tile.K, vector: vectorBytes, access: p.inputAlignment(i), plain: problem.Input == F32,
		}
		o.lanesInLine = min(swizzleBytes, o.lineBytes()&-o.lineBytes()) / vectorBytes
		if o.plain {
			o.vector, o.access, o.lanesInLine, p.outputBytes = o.element, o.element, min(kernel.WarpSize, o.lineBytes()/o.element), o.element
		}
		name := "AB"[i : i+1]
		switch {
		case p.family == specialised && min(o.access, p.outputBytes) < vectorBytes:
			return fmt.Errorf("TMA needs the rows of A, B and C to be multiples of %d bytes", vectorBytes)
		case p.family == multistage && o.access < minCopyBytes:
			return fmt.Errorf("asynchronous copies need the rows of %s to be multiples of %d bytes", name, minCopyBytes)
		case o.lines()%(matrixRows*len(p.config.Cluster.peers(0, i))) != 0 && p.family == specialised:
			return fmt.Errorf("the tile of %s is too small to share among the cluster", name)
		case problem.Input == TF32 && !o.alongK && o.lineBytes() < swizzleBytes:
			return fmt.Errorf("in this layout CUTLASS needs the tile of %s to be at least 32 wide for tf32", name)
		case o.lanesInLine == 0 || o.lineBytes()%(o.lanesInLine*o.vector) != 0:
			return fmt.Errorf("the tile's rows of %s, of %d bytes, do not divide among a warp's lanes", name, o.lineBytes())
		}
		o.perWarp = ceilDiv(o.warpVectors(), p.warps.volume())
		if i > 0 {
			o.sharedOffset = p.inputs[0].sharedBytes()
		}
		p.inputs[i] = o
	}
	return nil
}

// lines and lineBytes are the tile's sides.
func (o *operand) lines() int { return o.extent * o.depth * o.element / o.lineBytes() }

func (o *operand) lineBytes() int {
	_, bytes := o.place(o.extent, o.depth)
	return bytes
}

// place turns a position along M or N, and one along K, into a line and a byte of it.
func (o *operand) place(outer, k int) (line, offset int) {
	if o.alongK {
		return outer, k * o.element
	}
	return k, outer * o.element
}

func (o *operand) sharedBytes() int {
	if o.plain && o.alongK {
		return (o.extent + simtPadding) * o.depth * o.element
	}
	return o.extent * o.depth * o.element
}

// shared is where a byte of the tile lies in a stage. The tile is cut into panels at most 128 bytes wide, and in each
// the vectors of a line are permuted by its number, so that neither rows nor columns of vectors meet in a bank.
func (o *operand) shared(line, offset int) int {
	if o.plain && o.alongK {
		return o.sharedOffset + offset*(o.extent+simtPadding) + line*o.element
	} else if o.plain {
		return o.sharedOffset + line*o.lineBytes() + offset
	}
	width, unit := o.lanesInLine*vectorBytes, vectorBytes
	if o.element == 4 && !o.alongK { // its fragments are read eight words to a line
		unit = min(width, 2*vectorBytes)
	}
	at := line*width + offset%width
	return o.sharedOffset + offset/width*width*o.lines() + (at ^ at/swizzleBytes%(width/unit)*unit)
}

// warpVectors is how many times a warp must take a vector for each lane, to move the tile.
func (o *operand) warpVectors() int {
	return o.panels() * ceilDiv(o.lines(), kernel.WarpSize/o.lanesInLine)
}

func (o *operand) panels() int { return o.lineBytes() / (o.lanesInLine * o.vector) }

func (o *operand) stagingRegs() int { return o.perWarp * o.vector / sass.RegisterBytes }

// lane is the start of the vector that a lane takes in a warp's n-th turn. A warp rakes lines that lie together.
func (o *operand) lane(warp, n, lane int) (line, offset int) {
	turn, panels := warp*o.perWarp+n, o.panels()
	return turn/panels*(kernel.WarpSize/o.lanesInLine) + lane/o.lanesInLine, (turn%panels*o.lanesInLine + lane%o.lanesInLine) * o.vector
}

// load is one warp-wide access to an input.
type load struct {
	mask   uint32 // the lanes that are within the matrix
	global func(lane int) uint64
}

// loads lists a warp's accesses to a tile.
func (o *operand) loads(f form) []load {
	validLines, validBytes := o.place([2]int{f.valid.M, f.valid.N}[o.index], f.valid.K)
	linePitch := pitch(f.matrix, o.index, o.alongK) * o.element
	var loads []load
	for turn := range o.perWarp {
		for part := 0; part < o.vector; part += o.access {
			at := func(lane int) (line, offset int) {
				line, offset = o.lane(f.warp, turn, lane)
				return line, offset + part
			}
			loads = append(loads, load{
				mask: lanesWhere(func(lane int) bool {
					line, offset := at(lane)
					return line < validLines && offset < validBytes
				}),
				global: func(lane int) uint64 {
					line, offset := at(lane)
					return (baseA + base(o.index)).plus(line*linePitch + offset)
				},
			})
		}
	}
	return loads
}

func lanesWhere(active func(lane int) bool) (mask uint32) {
	for lane := range kernel.WarpSize {
		if active(lane) {
			mask |= 1 << lane
		}
	}
	return mask
}

// sized adds the modifier for an access of that many bytes a lane.
func sized(opcode string, bytes int) string {
	return opcode + [...]string{1: ".U8", 2: ".U16", 4: "", 8: ".64", 16: ".128"}[bytes]
}
