package gemm

import (
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

const (
	matrixRows      = 8 // of what LDSM puts in one register, each of 16 bytes
	registersAtOnce = vectorBytes / sass.RegisterBytes
)

// warpAt is where a warp's share starts within the block's tile.
func (p *Plan) warpAt(warp int) Shape {
	return Shape{warp % p.warps.M * p.warpTile.M, warp / p.warps.M % p.warps.N * p.warpTile.N, warp / (p.warps.M * p.warps.N) * p.warpTile.K}
}

// fragmentLoads reads a warp's share of one step along K from a stage into registers.
func (g *generator) fragmentLoads(w *kernel.Builder, warp, step int, stage base) (ops []func()) {
	at := g.warpAt(warp)
	for i := range g.inputs {
		o, regs := &g.inputs[i], g.registers.fragmentRegs[i]
		for first := 0; first < regs; {
			opcode, count, offset := g.fragmentLoad(o, [2]int{at.M, at.N}[i], at.K+step*g.instruction.K, first, regs-first)
			dest := g.registers.fragment(i, step) + kernel.Reg(first)
			ops = append(ops, func() {
				w.Shaped(opcode, func(lane int) uint64 { return stage.plus(offset(lane)) }, dest, sharedPointer)
			})
			first += count
		}
	}
	return ops
}

// fragmentLoad reads some of a fragment's registers, from the first on. The fragment starts at outer and k.
func (p *Plan) fragmentLoad(o *operand, outer, k, first, left int) (opcode string, regs int, offset func(lane int) int) {
	switch {
	case o.plain: // a lane takes four neighbours, and so do all others in its row or column of the warp
		lanes, stride := [2]int{p.instruction.M, p.instruction.N}[o.index], [2]int{p.instruction.N, 1}[o.index]
		return "LDS.128", registersAtOnce, func(lane int) int {
			return o.shared(o.place(outer+first*lanes+lane/stride%lanes*registersAtOnce, k))
		}
	case p.arch() < turing: // the layout puts side by side what a warp wants, and two lanes want each vector
		start := o.sharedOffset + (k*o.extent+outer*p.instruction.K)*o.element + first*warpRegisterBytes/2
		return "LDS.U.128", registersAtOnce, func(lane int) int { return start + (lane/8*4+lane%4)*vectorBytes }
	}
	// Each register holds 8 rows by 16 bytes of K.
	width := vectorBytes / o.element
	across := p.instruction.K / width
	corner := func(register int) (int, int) { return outer + register/across*matrixRows, k + register%across*width }
	if o.element == sass.RegisterBytes && !o.alongK { // LDSM transposes only halves
		return "LDS", 1, func(lane int) int {
			outer, k := corner(first)
			return o.shared(o.place(outer+lane/width, k+lane%width))
		}
	}
	if regs, opcode = min(left, registersAtOnce), "LDSM.16.M88"; !o.alongK {
		opcode = "LDSM.16.MT88"
	}
	return opcode + [...]string{1: "", 2: ".2", 4: ".4"}[regs], regs, func(lane int) int {
		line, offset := o.place(corner(first + lane/matrixRows%regs))
		return o.shared(line+lane%matrixRows, offset)
	}
}
