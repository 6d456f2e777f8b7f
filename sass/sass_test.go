package sass

import (
	"strings"
	"testing"
)

func TestNoOpcodeIsInTwoFamilies(t *testing.T) {
	seen := map[string]bool{}
	for _, family := range families {
		for name := range strings.FieldsSeq(family.names) {
			if seen[name] {
				t.Errorf("%s is listed twice", name)
			}
			seen[name] = true
		}
	}
}

func TestClassesFromPascalToHopper(t *testing.T) {
	for class, opcodes := range map[Class]string{
		Int: "XMAD.PSL.CBCC ISCADD LOP3.LUT VIADD VIMNMX3 F2FP.BF16.PACK_AB", IntMul: "IMAD.WIDE.U32 IDP.4A", FP32: "FFMA.FTZ RRO.EX2",
		FP32Select: "FSETP.GT.AND", FP16: "HFMA2.MMA", FP64: "DFMA DSETP.NEU", Special: "MUFU.RCP64H", Convert: "I2F.U32.RP POPC",
		Shuffle: "SHFL.BFLY MOVM.16.MT88", SystemRead: "S2R", Constant: "LDC.64", Uniform: "ULDC.64 R2UR REDUX.SUM USETMAXREG",
		Branch: "SSY SYNC BSSY BRA.DIV CALL.REL.NOINC WARPSYNC", Texture: "TEXS.LZ TLD4 SUST.D", Memory: "LDGSTS.E.128 STSM.16.M88.4 REDG.E.ADD",
		Tensor:  "HMMA.884.F32.F32.STEP0 IMMA.8816.S8.S8 DMMA.884 HGMMA.64x128x16.F32",
		Control: "EXIT DEPBAR.LE UTMALDG.2D SYNCS.ARRIVE.TRANS64 WARPGROUP.ARRIVE UCGABAR_WAIT REPLAY_START",
	} {
		for opcode := range strings.FieldsSeq(opcodes) {
			if op := Decode(opcode); !op.Known || op.Class != class {
				t.Errorf("%s is known: %t, with class %d; want class %d", opcode, op.Known, op.Class, class)
			}
		}
	}
	if op := Decode("UTCHMMA.2CTA"); op.Known || op.Class != Int || op.Effect != NoEffect {
		t.Errorf("an unknown opcode is %+v, want a plain integer instruction", op)
	}
}

func TestAccesses(t *testing.T) {
	type access struct {
		effect             Effect
		space              Space
		bytes, lanes, regs int
	}
	for opcode, want := range map[string]access{
		"LDG.E.SYS":                   {Load, Global, 4, 0, 1},
		"LDG.E.S8":                    {Load, Global, 1, 0, 1},
		"LD.E.U16":                    {Load, Generic, 2, 0, 1},
		"STL.128":                     {Store, Local, 16, 0, 4},
		"ATOMG.E.ADD.F64.RN":          {Atomic, Global, 8, 0, 2},
		"LDSM.16.M88.2":               {Load, Shared, 16, 16, 2},
		"LDSM.16.MT88.4":              {Load, Shared, 16, 32, 4},
		"LDGSTS.E.BYPASS.LTC128B.128": {AsyncCopy, Global, 16, 0, 4},
	} {
		op := Decode(opcode)
		if got := (access{op.Effect, op.Space, op.Bytes, op.Lanes, op.DestRegs}); got != want {
			t.Errorf("%s is %+v, want %+v", opcode, got, want)
		}
	}
}

// The fragment sizes are those of the PTX ISA's mma and wgmma.
func TestWideOperands(t *testing.T) {
	for opcode, want := range map[string][4]int{
		"FFMA": {1, 1, 1, 1}, "DFMA": {2, 2, 2, 2}, "IMAD.WIDE": {2, 1, 1, 2}, "F2F.F64.F32": {2, 1, 1, 1}, "F2F.F32.F64": {1, 2, 1, 1},
		"I2F.S64": {1, 2, 1, 1}, "STG.E.128": {4, 2, 4, 4}, "HMMA.16816.F32": {4, 4, 2, 4}, "HMMA.16816.F16": {2, 4, 2, 2},
		"HMMA.1688.F32.TF32": {4, 4, 2, 4}, "IMMA.16832.S8.S8": {4, 4, 2, 4}, "DMMA.884": {4, 2, 2, 4}, "HGMMA.64x256x16.F32": {128, 1, 1, 1},
	} {
		op := Decode(opcode)
		if got := [4]int{op.DestRegs, op.SourceRegs[0], op.SourceRegs[1], op.SourceRegs[2]}; got != want {
			t.Errorf("%s has operands of %v registers, want %v", opcode, got, want)
		}
	}
}

func TestAWarpsShareOfAMatrixProduct(t *testing.T) {
	for opcode, want := range map[string]int{
		"HMMA.16816.F32": 16 * 8 * 16, "HGMMA.64x128x16.F32": 64 * 128 * 16 / 4,
		"HMMA.884.F32.F32.STEP2": 4 * 8 * 8 * 4 / 4, "HMMA.884.F16.F16.STEP1": 4 * 8 * 8 * 4 / 2,
	} {
		if got := Decode(opcode).MMA.MultiplyAdds(); got != want {
			t.Errorf("%s does %d multiply-adds, want %d", opcode, got, want)
		}
	}
}
