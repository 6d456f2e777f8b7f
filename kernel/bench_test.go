package kernel_test

import (
	"testing"

	"github.com/warpline/warpline/kernel"
)

func BenchmarkBuilder(b *testing.B) {
	const warps, iterations, perIteration = 8, 256, 34
	launch := kernel.Launch{Name: "k", Grid: kernel.Linear(1 << 30), Block: kernel.Linear(warps * kernel.WarpSize)}
	k := kernel.Build(launch, func(w *kernel.Builder) {
		w.Loop(iterations, func(i int) {
			w.Strided("LDG.E", uint64(4096+4*w.Thread+i), 4, 8, 2)
			for r := range kernel.Reg(perIteration - 2) {
				w.Op("FFMA", 16+r, 8, 9, 16+r)
			}
			w.Op("BRA", kernel.RZ)
		})
	})
	for b.Loop() {
		if _, err := k.NextBlock(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*warps*iterations*perIteration), "ns/instruction")
}
