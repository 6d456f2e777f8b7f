package kernel

import "github.com/warpline/warpline/sass"

// rankShift is where an address in a cluster's shared memory says whose it is.
const rankShift = 24

// InCluster is the address by which any block of a cluster reaches the shared memory of the one with the given rank.
func InCluster(rank int, offset uint64) uint64 { return uint64(rank)<<rankShift + offset }

// SplitClusterAddress is the inverse of [InCluster].
func SplitClusterAddress(address uint64) (rank int, offset uint32) {
	return int(uint8(address >> rankShift)), uint32(address % (1 << rankShift))
}

// ClusterOf places a block in its cluster, or returns nil if the launch has none.
func (l Launch) ClusterOf(at Dim) *Cluster {
	size := l.Cluster
	if size.Size() == 0 {
		return nil
	}
	within := Dim{at.X % size.X, at.Y % size.Y, at.Z % size.Z}
	return &Cluster{At: Dim{at.X / size.X, at.Y / size.Y, at.Z / size.Z}, Within: within, Rank: size.Index(within)}
}

// form is what an instruction has besides its operands and addresses.
type form struct{ bulk, values, closesGroup bool }

// InitMbarrier has one lane set up an mbarrier, whose phases each end after so many arrivals.
func (w *Builder) InitMbarrier(address uint64, arrivals int) {
	w.Masked(w.mask&-w.mask, func() { w.mbarrier("SYNCS.EXCH.64", address, 0, sass.MbarrierState(arrivals)) })
}

// Arrive counts an arrival for each active lane, at an mbarrier of this block.
func (w *Builder) Arrive(address uint64) { w.mbarrier("SYNCS.ARRIVE.TRANS64.A1T0", address, 0, 0) }

// ArriveInCluster has the k-th active lane arrive at the mbarrier of the block whose rank is first + k*step.
func (w *Builder) ArriveInCluster(address uint64, first, step int) {
	w.mbarrier("SYNCS.ARRIVE.TRANS64.RED.A1T0", InCluster(first, address), int32(step)<<rankShift, 0)
}

// ExpectBytes is [Builder.Arrive] by one lane, after which the phase also waits for so many bytes of transfers.
func (w *Builder) ExpectBytes(address uint64, bytes int) {
	w.Masked(w.mask&-w.mask, func() { w.mbarrier("SYNCS.ARRIVE.TRANS64", address, 0, uint64(bytes)) })
}

// WaitPhase is the loop that spins while an mbarrier is in a phase of the given parity. The first phase has parity 0.
func (w *Builder) WaitPhase(address uint64, parity int) {
	w.mbarrier("SYNCS.PHASECHK.TRANS64.TRYWAIT", address, 0, uint64(parity&1)<<sass.ParityBit)
	w.Masked(0, func() { w.Op("BRA", RZ) })
}

func (w *Builder) mbarrier(opcode string, address uint64, stride int32, operand uint64) {
	w.form.values = true
	w.Strided(opcode, address, stride, RZ, URZ, RZ)
	w.data = w.data.AppendList([]uint64{1, 0, 1, operand})
}

// Transfer has one lane start a TMA transfer, such as UTMALDG.2D or UTMASTG.2D. A load counts its bytes at the
// mbarrier, in this block or in each block of the multicast mask. A store is a copy that UTMACMDFLUSH commits and
// DEPBAR.LE waits for.
func (w *Builder) Transfer(opcode string, box Box, mbarrier uint64, multicast uint16) {
	w.Masked(w.mask&-w.mask, func() {
		w.form.bulk = true
		w.emit(opcode, RZ, nil, nil, false)
	})
	w.data = w.data.AppendBox(box, mbarrier, uint64(multicast))
}

// WarpgroupMMA starts a product such as HGMMA.64x128x16.F32. A comes from registers, or from shared memory if a is
// [RZ]. The last product of a batch closes a group, and Imm("WARPGROUP.DEPBAR.LE", n) waits until at most n are open.
func (w *Builder) WarpgroupMMA(opcode string, sums, a Reg, closesGroup bool) {
	if w.form.closesGroup = closesGroup; a == RZ {
		w.Op(opcode, sums, UR0+4, sums)
	} else {
		w.Op(opcode, sums, a, UR0+4, sums)
	}
}
