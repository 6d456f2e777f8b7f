package sass

import (
	"fmt"
	"strings"
)

// Element is the type of a matrix product's inputs, as far as it sets the rate.
type Element uint8

// The input types. F16 stands for bfloat16 too.
const (
	F16 Element = iota
	TF32
	F64
	FP8
	Int8
	Int4
	Bit
)

var elementBits = [...]int{F16: 16, TF32: 32, F64: 64, FP8: 8, Int8: 8, Int4: 4, Bit: 1}

// Bits is the size of one element.
func (e Element) Bits() int { return elementBits[e] }

// MMA is the part of a matrix product that one warp's instruction does.
type MMA struct {
	M, N, K        int
	Input          Element
	F32Accumulator bool
	Sparse         bool // half of A is zero, and skipped
	Warpgroup      bool // four warps share the product, which runs behind their backs
}

// MultiplyAdds is the dense work of the instruction.
func (m MMA) MultiplyAdds() int { return m.M * m.N * m.K }

// SharedBytes is what a whole warpgroup reads from shared memory for the product.
func (m MMA) SharedBytes(withA bool) int {
	rows := m.N
	if withA {
		rows += m.M * warpsInGroup
	}
	return rows * m.K * m.Input.Bits() / 8
}

const (
	warpBits       = 32 * RegisterBytes * 8
	warpsInGroup   = 4
	maxDimension   = 256
	maxOperandRegs = 128
)

func (op *Op) describeMMA(name string, mods modifiers) {
	mma := MMA{Input: inputType(name, mods), F32Accumulator: mods.has("F32"), Sparse: mods.has("SP")}
	mma.M, mma.N, mma.K = shape(mods)
	accumulatorBits := 32
	switch {
	case mma.Input == F64:
		accumulatorBits = 64
	case (mma.Input == F16 || mma.Input == FP8) && !mma.F32Accumulator:
		accumulatorBits = 16
	}
	regs := func(bits int) int { return min(max(1, bits/warpBits), maxOperandRegs) }
	switch {
	case strings.HasSuffix(name, "GMMA"):
		// Four warps share the product. Which operands are registers varies, so only the accumulator is widened.
		mma.M, mma.Warpgroup = mma.M/warpsInGroup, true
		op.Effect = StartProduct
		op.DestRegs = regs(mma.M * mma.N * accumulatorBits)
	case name == "HMMA" && mma.M == 8 && mma.K == 4:
		// Volta does four 8x8x4 products at once, spread over four steps (two with f16 sums), on register pairs.
		mma.K *= 32 / accumulatorBits
		op.DestRegs, op.SourceRegs = 2, [3]int{2, 2, 2}
	default:
		op.DestRegs = regs(mma.M * mma.N * accumulatorBits)
		aBits := mma.M * mma.K * mma.Input.Bits()
		if mma.Sparse {
			aBits /= 2
		}
		op.SourceRegs = [3]int{regs(aBits), regs(mma.N * mma.K * mma.Input.Bits()), op.DestRegs}
	}
	op.MMA = mma
}

func inputType(name string, mods modifiers) Element {
	switch {
	case name[0] == 'D':
		return F64
	case name[0] == 'B':
		return Bit
	case name[0] == 'Q':
		return FP8
	case mods.has("S4", "U4"):
		return Int4
	case name[0] == 'I':
		return Int8
	case mods.has("TF32"):
		return TF32
	}
	return F16
}

// shape reads "16816" or "64x128x16". In the first form M is 8 or 16 and N is 8.
func shape(mods modifiers) (m, n, k int) {
	for _, mod := range mods {
		if _, err := fmt.Sscanf(mod, "%dx%dx%d", &m, &n, &k); err != nil {
			m, n = 16, 8
			if _, err := fmt.Sscanf(mod, "168%d", &k); err != nil {
				m = 8
				if _, err := fmt.Sscanf(mod, "88%d", &k); err != nil {
					continue
				}
			}
		}
		if min(m, n, k) > 0 && max(m, n, k) <= maxDimension {
			return m, n, k
		}
	}
	return 16, 8, 8
}
