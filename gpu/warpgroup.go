package gpu

// productGroups is when a warp's warpgroup products end. They run in order, so each one's end is known as it issues.
type productGroups struct {
	last   Cycle
	closed uint8
	ends   [maxProductGroups]Cycle // of the last few closed groups
}

// maxProductGroups is more than an instruction can leave open.
const maxProductGroups = 8

// startProduct queues a warp's quarter of a product at its sub-core's tensor unit, and lets the warp go on.
func (s *sm) startProduct(w *warp, o *op, now Cycle) {
	if w.products == nil {
		w.products = new(productGroups)
	}
	c, g := w.core, w.products
	c.productsFree = max(c.productsFree, now.ticks()) + o.productTime
	g.last = c.productsFree.cycle() + Cycle(s.spec.Ops.Tensor.LatencyCycles)
	if w.settledAt = max(w.settledAt, g.last); o.closesGroup {
		g.ends[g.closed%maxProductGroups] = g.last
		g.closed++
	}
}

// doneAt is when no more than so many groups are still running.
func (g *productGroups) doneAt(open uint32) Cycle {
	switch {
	case g == nil || open >= maxProductGroups:
		return 0
	case open == 0: // older tracers do not mark the groups
		return g.last
	}
	return g.ends[(g.closed-1-uint8(open))%maxProductGroups]
}
