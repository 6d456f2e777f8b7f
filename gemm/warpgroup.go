package gemm

import "github.com/warpline/warpline/kernel"

// groupProducts starts a warp's share of the WGMMAs for one stage, as one group.
func (g *generator) groupProducts(w *kernel.Builder) {
	in := &g.instruction
	count, perStep := g.warpTile.volume()/in.volume(), g.registers.sums/in.regsSum
	w.Op("WARPGROUP.ARRIVE", none)
	for i := range count {
		emit(uniforms(w, uniformsPerGroupMMA))
		w.WarpgroupMMA(in.steps[0], g.registers.sum(i%perStep*in.regsSum), none, i == count-1)
	}
}

func waitForProducts(w *kernel.Builder, open int64) { w.Imm("WARPGROUP.DEPBAR.LE", open) }

// groupIteration multiplies one stage, and meanwhile refills the one before, once every warp is done with that.
func (g *generator) groupIteration(w *kernel.Builder, f form) {
	g.awaitStage(w)
	g.groupProducts(w)
	waitForProducts(w, 1)
	w.Op("BAR.SYNC", none)
	emit(weave(g.fetches(w, f), integers(w, groupLoopIntegers)))
	w.Op("LDGDEPBAR", none)
	w.Op("BRA", none)
}
