package sass

import "slices"

// RegisterBytes is the size of one lane's register.
const RegisterBytes = 4

// matrixRowBytes is what each lane's address names in LDSM and STSM, whatever the element type.
const matrixRowBytes = 16

var bytesByModifier = map[string]int{
	"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "U64": 8, "S64": 8, "F64": 8, "128": 16,
	"F32x2": 8, "F32x4": 16, "F16x4": 8, "F16x8": 16, "BF16x4": 8, "BF16x8": 16,
}

func (m modifiers) bytes() int {
	for _, mod := range m {
		if n, ok := bytesByModifier[mod]; ok {
			return n
		}
	}
	return RegisterBytes
}

func (op *Op) describeAccess(name string, mods modifiers) {
	op.Bytes = mods.bytes()
	dataRegs := max(1, op.Bytes/RegisterBytes)
	if name == "LDSM" || name == "STSM" {
		op.Bytes = matrixRowBytes
		dataRegs = 1
		if mods.has("4") {
			dataRegs = 4
		} else if mods.has("2") {
			dataRegs = 2
		}
		op.Lanes = 8 * dataRegs
	}
	addressRegs := 1
	if mods.has("E") {
		addressRegs = 2
	}
	op.DestRegs = dataRegs
	op.SourceRegs = [3]int{addressRegs, dataRegs, dataRegs}
	if op.Effect == AsyncCopy {
		op.SourceRegs = [3]int{1, addressRegs, 1}
	}
	op.Coherent = op.Effect == Atomic || mods.has("STRONG") && mods.has("GPU", "SYS") || mods.has("CG", "CV")
	op.Streaming = mods.has("BYPASS")
}

func (op *Op) describeArithmetic(name string, mods modifiers) {
	switch {
	case op.Class == FP64:
		op.DestRegs, op.SourceRegs = 2, [3]int{2, 2, 2}
	case mods.has("WIDE"):
		op.DestRegs, op.SourceRegs[2] = 2, 2
	case name == "CS2R" && !mods.has("32"):
		op.DestRegs = 2
	case op.Class == Constant || name == "ULDC":
		op.DestRegs = max(1, mods.bytes()/RegisterBytes)
	case op.Class == Convert:
		op.describeConversion(name, mods)
	}
}

// describeConversion widens whichever side has a 64-bit type. A 32-bit type is often left out, so a
// type's side follows from whether it is a float, and from its position only when both sides are.
func (op *Op) describeConversion(name string, mods modifiers) {
	wideFloat, wideInt := mods.has("F64"), mods.has("S64", "U64")
	var wideDest, wideSource bool
	switch name {
	case "F2I":
		wideDest, wideSource = wideInt, wideFloat
	case "I2F":
		wideDest, wideSource = wideFloat, wideInt
	case "F2F":
		first := slices.IndexFunc(mods, func(mod string) bool { return mod == "F64" || mod == "F32" || mod == "F16" })
		wideDest = wideFloat && mods[first] == "F64"
		wideSource = wideFloat && (!wideDest || mods[first+1:].has("F64"))
	case "FRND":
		wideDest, wideSource = wideFloat, wideFloat
	}
	if wideDest {
		op.DestRegs = 2
	}
	if wideSource {
		op.SourceRegs[0] = 2
	}
}
