package workloads

import (
	"math/rand/v2"

	"github.com/warpline/warpline/kernel"
)

func histograms() []kernel.Command {
	return []kernel.Command{histogram("histogram_global", 0, false), histogram("histogram_shared", 2, true)}
}

// histogram counts a million random values, straight into global memory or first into a block's own shared bins.
func histogram(name string, in int, private bool) kernel.Command {
	const values, bins, threads, perThread = 1 << 20, 256, 256, 16
	const gridThreads = values / perThread
	return launch(name, gridThreads/threads, threads, 16, bins*floatBytes).Command(func(w *kernel.Builder) {
		random := rand.NewPCG(uint64(w.Thread), 0)
		bin := func(int) uint64 { return random.Uint64() % bins * floatBytes }
		ownBins := uint64(w.Warp * kernel.WarpSize * floatBytes)
		threadIndex(w)
		if private {
			w.Strided("STS", ownBins, floatBytes, none, 1, kernel.RZ)
			w.Op("BAR.SYNC", none)
		}
		loop(w, perThread, func(i int) {
			w.Op("IMAD.WIDE", 4, 0, 3)
			w.Strided("LDG.E", at(in, i*gridThreads+w.Thread, floatBytes), floatBytes, 8, 4)
			w.Op("IMAD.WIDE", 6, 8)
			if private {
				w.Scattered("ATOMS.ADD", bin, none, 6, 9)
			} else {
				w.Scattered("RED.E.ADD.STRONG.GPU", func(lane int) uint64 { return array(in+1) + bin(lane) }, none, 6, 9)
			}
		})
		if private {
			w.Op("BAR.SYNC", none)
			w.Strided("LDS", ownBins, floatBytes, 8, 1)
			w.Strided("RED.E.ADD.STRONG.GPU", array(in+1)+ownBins, floatBytes, none, 4, 8)
		}
		w.Op("EXIT", none)
	})
}
