package sass

import "strings"

type entry struct {
	class  Class
	effect Effect
	space  Space
}

// families lists the opcodes of Maxwell to Hopper, after the instruction set reference in NVIDIA's CUDA Binary Utilities.
var families = []struct {
	entry
	names string
}{
	{entry{class: Int}, `BFE BFI BMSK CSET CSETP CS2R IABS IADD IADD3 IADD32I ICMP IMNMX ISCADD ISCADD32I ISET ISETP LEA LEPC
		LOP LOP3 LOP32I MOV MOV32I P2R PLOP3 PRMT PSET PSETP R2P SEL SGXT SHF SHL SHR VABSDIFF VABSDIFF4 VADD VHMNMX VIADD
		VIADDMNMX VIMNMX VIMNMX3 VMAD VMNMX VSET VSETP VSHL VSHR VOTE VOTE_VTG XMAD F2FP F2IP I2FP I2IP QSPC ELECT`},
	{entry{class: IntMul}, `IDP IDP4A IMAD IMAD32I IMADSP IMUL IMUL32I`},
	{entry{class: FP32}, `FADD FADD32I FFMA FFMA32I FMUL FMUL32I FSWZADD RRO`},
	{entry{class: FP32Select}, `FCHK FCMP FMNMX FSEL FSET FSETP`},
	{entry{class: FP16}, `HADD2 HADD2_32I HFMA2 HFMA2_32I HMNMX2 HMUL2 HMUL2_32I HSET2 HSETP2`},
	{entry{class: FP64}, `DADD DFMA DMNMX DMUL DSET DSETP`},
	{entry{class: Special}, `MUFU`},
	{entry{class: Convert}, `BREV F2F F2I FLO FRND I2F I2I POPC`},
	{entry{class: Shuffle}, `MATCH MOVM SHFL`},
	{entry{class: SystemRead}, `B2R GETCRSPTR GETLMEMBASE S2R`},
	{entry{class: Constant}, `LDC`},
	{entry{class: Uniform}, `R2UR REDUX S2UR UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULDC ULEA ULEPC ULOP ULOP3 ULOP32I
		UMOV UP2UR UPLOP3 UPOPC UPRMT UPSETP UR2UP USEL USETMAXREG USETSHMSZ USGXT USHF USHL USHR VOTEU`},
	{entry{class: Branch}, `BMOV BPT BRA BREAK BRK BRX BRXU BSSY BSYNC CAL CALL CONT JCAL JMP JMX JMXU KIL KILL LONGJMP NANOSLEEP
		PBK PCNT PEXIT PLONGJMP PRET RET RPCMOV RTT SSY SYNC WARPSYNC YIELD`},
	{entry{class: Texture}, `SUATOM SULD SUQUERY SURED SUST TEX TEXS TLD TLD4 TLD4S TLDS TMML TXA TXD TXQ`},
	{entry{class: Tensor}, `BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA QGMMA QMMA`},
	{entry{class: Control}, `ACQBULK ARRIVES CCTL CCTLL CCTLT CGAERRBAR CSMTEST ENDCOLLECTIVE ERRBAR EXIT FENCE NOP PMTRIG PREEXIT
		R2B REPLAY_END REPLAY_START SETCRSPTR SETCTAID SETLMEMBASE SYNCS UTMACCTL
		WARPGROUP WARPGROUPSET`},
	{entry{Control, BarrierSync, NoSpace}, `BAR`},
	{entry{Control, CommitCopies, NoSpace}, `LDGDEPBAR UTMACMDFLUSH`},
	{entry{Control, ClusterArrive, NoSpace}, `UCGABAR_ARV`},
	{entry{Control, ClusterWait, NoSpace}, `UCGABAR_WAIT`},
	{entry{Control, WaitCopies, NoSpace}, `DEPBAR`},
	{entry{Control, Fence, NoSpace}, `MEMBAR`},
	{entry{Control, BulkCopy, NoSpace}, `UBLKCP UBLKPF UBLKRED UTMALDG UTMAPF UTMAREDG UTMASTG`},
	{entry{Control, RemotePut, NoSpace}, `RDMA`}, // no GPU's own: it stands for a library's routine
	{entry{Memory, Load, Generic}, `LD`},
	{entry{Memory, Load, Global}, `LDG LDGMC`},
	{entry{Memory, Load, Local}, `LDL`},
	{entry{Memory, Load, Shared}, `LDS LDSM`},
	{entry{Memory, Store, Generic}, `ST`},
	{entry{Memory, Store, Global}, `STG`},
	{entry{Memory, Store, Local}, `STL`},
	{entry{Memory, Store, Shared}, `STAS STS STSM`},
	{entry{Memory, Atomic, Generic}, `ATOM RED`},
	{entry{Memory, Atomic, Global}, `ATOMG REDG`},
	{entry{Memory, Atomic, Shared}, `ATOMS REDAS`},
	{entry{Memory, AsyncCopy, Global}, `LDGSTS`},
}

var opcodes = func() map[string]entry {
	byName := make(map[string]entry, 256)
	for _, family := range families {
		for name := range strings.FieldsSeq(family.names) {
			byName[name] = family.entry
		}
	}
	return byName
}()
