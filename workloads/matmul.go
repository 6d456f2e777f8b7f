package workloads

import "github.com/warpline/warpline/kernel"

// matmul gives each block a 64 x 128 tile of the product and each of its four warps 32 x 64 of that.
// Slabs of the inputs, 32 deep, pass through three stages of shared memory.
func matmul() []kernel.Command {
	const (
		side, depth          = 1024, 512
		tileM, tileN, slab   = 64, 128, 32
		stages, warps        = 3, 4
		halfBytes, rowBytes  = 2, slab * 2
		stageBytes           = (tileM + tileN) * rowBytes
		rowsPerCopy          = kernel.WarpSize * 16 / rowBytes
		copiesPerWarp        = (tileM + tileN) / rowsPerCopy / warps
		fragmentsA, fragment = 2, 512 // 16 x 16 pieces of A for a warp, and the bytes of one
		fragmentsB           = 4
		firstA, firstB, sums = 16, 32, 64 // registers
	)
	const tilesN = side / tileN
	return []kernel.Command{launch("matmul", side/tileM*tilesN, warps*kernel.WarpSize, 128, stages*stageBytes).Command(func(w *kernel.Builder) {
		firstRow, firstColumn := w.Block/tilesN*tileM, w.Block%tilesN*tileN
		fetch := func(step int) {
			w.Masked(maskIf(step < depth/slab), func() {
				for c := range copiesPerWarp {
					matrix, row := 0, (c*warps+w.Warp)*rowsPerCopy
					if row < tileM {
						row += firstRow
					} else {
						matrix, row = 1, row-tileM+firstColumn
					}
					w.Scattered("LDGSTS.E.BYPASS.128", func(lane int) uint64 {
						return at(matrix, (row+lane/4)*depth+step*slab+lane%4*8, halfBytes)
					}, none, 1, 4)
				}
			})
			w.Op("LDGDEPBAR", none)
		}
		threadIndex(w)
		w.Op("IMAD.WIDE", 4, 0)
		for step := range stages - 1 {
			fetch(step)
		}
		loop(w, depth/slab, func(step int) {
			w.Imm("DEPBAR.LE", stages-2)
			w.Op("BAR.SYNC", none)
			fetch(step + stages - 1)
			for half := range 2 {
				base := uint64(step%stages*stageBytes + half*(fragmentsA+fragmentsB)*fragment)
				for i := range kernel.Reg(fragmentsA + fragmentsB) {
					dest := firstA + 4*i
					if i >= fragmentsA {
						dest = firstB + 4*(i-fragmentsA)
					}
					w.Strided("LDSM.16.M88.4", base+uint64(i)*fragment, 16, dest, 1)
				}
				for i := range kernel.Reg(fragmentsA * 2 * fragmentsB) {
					w.Op("HMMA.16816.F32", sums+4*i, firstA+4*(i%fragmentsA), firstB+2*(i/fragmentsA), sums+4*i)
				}
			}
		})
		for i := range 8 {
			w.Op("F2FP.PACK_AB", 8, sums+kernel.Reg(8*i))
			w.Scattered("STG.E.128", func(lane int) uint64 {
				return at(2, (firstRow+w.Warp/2*32+i*4+lane/8)*side+firstColumn+w.Warp%2*64+lane%8*8, halfBytes)
			}, none, 4, 8)
		}
		w.Op("EXIT", none)
	})}
}

func maskIf(active bool) uint32 {
	if active {
		return kernel.AllLanes
	}
	return 0
}
