package gpu

import (
	"slices"

	"github.com/warpline/warpline/sass"
)

// unit is a kind of execution unit.
type unit uint8

const (
	unitALU unit = iota
	unitFMA
	unitFP64
	unitSFU
	unitTensor
	unitUniform
	unitBranch
	unitTexture
	unitMisc
	unitLSU
	numUnits
	// unitSlots is a power of two, so that a masked index needs no bounds check.
	unitSlots = 16
)

// unitNames are the units that a spec can count and assign. There is always one load/store unit.
var unitNames = []string{"alu", "fma", "fp64", "sfu", "tensor", "uniform", "branch", "texture", "misc"}

func (u UnitCounts) of(unit unit) int {
	return [...]int{u.ALU, u.FMA, u.FP64, u.SFU, u.Tensor, u.Uniform, u.Branch, u.Texture, u.Misc}[unit]
}

// namedOp is a class's timing, with its key under "ops".
type namedOp struct {
	key string
	OpSpec
}

func (o namedOp) unit() (unit, bool) {
	i := slices.Index(unitNames, o.Unit)
	return unit(i), i >= 0
}

func (o *OpSpecs) byClass() [sass.Memory]namedOp {
	return [...]namedOp{
		sass.Int: {"int", o.Int}, sass.IntMul: {"int_mul", o.IntMul}, sass.FP32: {"fp32", o.FP32},
		sass.FP32Select: {"fp32_select", o.FP32Select}, sass.FP16: {"fp16", o.FP16}, sass.FP64: {"fp64", o.FP64},
		sass.Special: {"special", o.Special}, sass.Convert: {"convert", o.Convert}, sass.Shuffle: {"shuffle", o.Shuffle},
		sass.SystemRead: {"system_read", o.SystemRead}, sass.Constant: {"constant", o.Constant},
		sass.Uniform: {"uniform", o.Uniform}, sass.Branch: {"branch", o.Branch}, sass.Texture: {"texture", o.Texture},
		sass.Tensor: {"tensor", o.Tensor}, sass.Control: {"control", o.Control},
	}
}

// rate is the multiply-adds a cycle of one tensor unit, or 0 if the spec gives none for this product.
func (t TensorSpec) rate(mma sass.MMA) float64 {
	var rate int
	switch mma.Input {
	case sass.F16:
		if rate = t.F16; mma.F32Accumulator {
			rate = t.F16F32
		}
	case sass.TF32:
		rate = t.TF32
	case sass.F64:
		rate = t.F64
	case sass.FP8:
		rate = t.FP8
	default:
		rate = t.Int8 * sass.Int8.Bits() / mma.Input.Bits()
	}
	if mma.Sparse {
		rate *= 2
	}
	return float64(rate)
}

// share is how much of that rate the product's instruction can reach.
func (t TensorSpec) share(mma sass.MMA) float64 {
	if mma.Warpgroup || t.WarpShare == 0 {
		return 1
	}
	return t.WarpShare
}
