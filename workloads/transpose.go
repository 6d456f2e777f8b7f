package workloads

import "github.com/warpline/warpline/kernel"

const (
	matrixSide   = 2048
	tileSide     = kernel.WarpSize
	warpsPerTile = 8
	rowsPerWarp  = tileSide / warpsPerTile
)

// transposes uses fresh arrays for each kernel, so that none finds its input in L2.
func transposes() []kernel.Command {
	return []kernel.Command{
		transpose("transpose_naive", 0, 0),
		transpose("transpose_shared", 2, tileSide),
		transpose("transpose_padded", 4, tileSide+1),
	}
}

// transpose moves a tile a block, through shared memory with the given row pitch, or directly if that is 0.
func transpose(name string, in, pitch int) kernel.Command {
	const tiles = matrixSide / tileSide
	out := in + 1
	return launch(name, tiles*tiles, warpsPerTile*kernel.WarpSize, 24, tileSide*pitch*floatBytes).Command(func(w *kernel.Builder) {
		x, y := w.Block%tiles*tileSide, w.Block/tiles*tileSide
		eachRow := func(body func(row int, value kernel.Reg)) {
			for i := range rowsPerWarp {
				body(w.Warp+i*warpsPerTile, 8+kernel.Reg(i))
			}
		}
		threadIndex(w)
		w.Op("IMAD.WIDE", 4, 0)
		w.Op("IMAD.WIDE", 6, 0)
		eachRow(func(row int, value kernel.Reg) {
			w.Strided("LDG.E", at(in, (y+row)*matrixSide+x, floatBytes), floatBytes, value, 4)
		})
		if pitch == 0 {
			eachRow(func(row int, value kernel.Reg) {
				w.Strided("STG.E", at(out, x*matrixSide+y+row, floatBytes), matrixSide*floatBytes, none, 6, value)
			})
			w.Op("EXIT", none)
			return
		}
		eachRow(func(row int, value kernel.Reg) {
			w.Strided("STS", uint64(row*pitch*floatBytes), floatBytes, none, 1, value)
		})
		w.Op("BAR.SYNC", none)
		eachRow(func(row int, value kernel.Reg) {
			w.Strided("LDS", uint64(row*floatBytes), int32(pitch*floatBytes), value, 1)
		})
		eachRow(func(row int, value kernel.Reg) {
			w.Strided("STG.E", at(out, (x+row)*matrixSide+y, floatBytes), floatBytes, none, 6, value)
		})
		w.Op("EXIT", none)
	})
}
