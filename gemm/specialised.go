package gemm

import "github.com/warpline/warpline/kernel"

// A warp-specialised block has three warpgroups. One warp of the first fills the stages with TMA, and the other two
// groups multiply. Each stage has an mbarrier that says that it is full, and one that says that it is empty.
const (
	producer       = 0
	consumerGroups = 2
	barrierSpace   = 1024 // bytes after the stages and the epilogue's buffers
	barrierBytes   = 8

	specialisedSetUp = 120 // instructions
	nextTileIntegers = 40  // that divide a tile's number into its place
)

// A ping-pong kernel's groups take turns at both halves of a tile.
const (
	mainLoopTurn = iota
	epilogueTurn
	residualLanded
	groupBarriers
)

func (p *Plan) firstBarrier() int { return p.sharedBytes() - barrierSpace }

func (p *Plan) full(stage base) uint64 { return stage.plus(p.firstBarrier()) }

func (p *Plan) empty(stage base) uint64 {
	return stage.plus(p.firstBarrier() + p.config.Stages*barrierBytes)
}

func (p *Plan) groupBarrier(kind, group int) uint64 {
	return uint64(p.firstBarrier() + (2*p.config.Stages+kind*consumerGroups+group)*barrierBytes)
}

// peers is the ranks of the blocks in a cluster that read the same tile of an input as the given one does.
func (c Cluster) peers(rank, input int) (ranks []int) {
	for other := range c.size() {
		if input == 0 && other%c.M == rank%c.M || input == 1 && other/c.M == rank/c.M {
			ranks = append(ranks, other)
		}
	}
	return ranks
}

func (g *generator) rank() int { return g.next % g.config.Cluster.size() }

// runSpecialised builds a persistent block that runs all the pieces.
func (g *generator) runSpecialised(pieces []piece) {
	for warp := range g.streams {
		g.streams[warp].stageBytes = barrierBytes // TMA and WGMMA name no shared addresses but their mbarriers'
		g.once(warp, new(origin), form{label: "set-up", warp: min(warp, producer+1)}, g.setUpSpecialised)
	}
	stage, warps, stored := 0, g.warps.volume(), 0
	for i := range pieces {
		p, at := &pieces[i], g.originOf(&pieces[i])
		g.hook("before", g.at.BeforeTile, p, g.config.Tile, producer, producer, 1)
		g.produce(p, at, stage)
		first, round := groupWarps, stored
		if g.config.Schedule == PingPong {
			first, round = groupWarps*(1+stored%consumerGroups), stored/consumerGroups
		}
		for warp := first; warp < first+warps; warp++ {
			g.consume(p, at, warp, first, stage, round)
		}
		if stage += ceilDiv(p.depth, g.config.Tile.K); p.role != helper {
			stored++
		}
	}
	// The block must not end while a peer's consumers can still signal it.
	g.cycle(producer, new(origin), form{label: "tail"}, 0, stage, g.config.Stages, func(w *kernel.Builder, f form) {
		w.WaitPhase(g.empty(baseReading), f.parity+1)
	})
}

// cycle has a warp run a routine for count stages. The routine is told the parity of the lap that its stage is in.
func (g *generator) cycle(warp int, at *origin, f form, k, stage, count int, body func(*kernel.Builder, form)) {
	if count > 0 {
		odd, laps := f, 2*g.config.Stages
		odd.parity = 1
		g.streams[warp].add(pass{routine: g.routine(f, body), oddLaps: g.routine(odd, body), count: count, origin: at,
			k: uint64(k), reading: int32(stage % laps), filling: int32((stage + laps - 1) % laps)})
	}
}

func (g *generator) setUpSpecialised(w *kernel.Builder, f form) {
	w.Op("S2R", firstScratch)
	emit(weave(integers(w, specialisedSetUp/2), uniforms(w, specialisedSetUp/2)))
	if c := &g.config; f.warp == producer {
		for stage := range uint64(c.Stages) {
			w.InitMbarrier(g.full(baseReading)+stage*barrierBytes, 1)
			w.InitMbarrier(g.empty(baseReading)+stage*barrierBytes, (c.Cluster.M+c.Cluster.N-1)*g.warps.volume()/groupWarps)
		}
		for group := range consumerGroups {
			w.InitMbarrier(g.groupBarrier(mainLoopTurn, group), groupWarps)
			w.InitMbarrier(g.groupBarrier(epilogueTurn, group), groupWarps)
			w.InitMbarrier(g.groupBarrier(residualLanded, group), 1)
		}
	}
	if g.config.Cluster.size() > 1 {
		w.Op("UCGABAR_ARV", none)
		w.Op("UCGABAR_WAIT", none)
	} else {
		w.Op("BAR.SYNC", none)
	}
	w.Op("USETMAXREG", none)
}

// fetchDescriptors stands for the wait of the first transfer, which reads its tensor map from the kernel's parameters.
func fetchDescriptors(w *kernel.Builder, _ form) {
	const parameters = firstAddress - 1<<21
	w.Masked(1, func() { w.Strided("LDG.E.128", parameters, 0, firstScratch, globalPointer) })
	w.Op("R2UR", kernel.UR0+4, firstScratch)
}

func nextTile(w *kernel.Builder, _ form) { emit(integers(w, nextTileIntegers)) }

func (g *generator) produce(p *piece, at *origin, stage int) {
	depth := g.config.Tile.K
	f := form{label: "produce", rank: g.rank(), matrix: p.Shape, valid: p.extent(g.config.Tile)}
	g.once(producer, nil, form{label: "next"}, nextTile)
	if stage == 0 {
		g.once(producer, nil, form{label: "descriptors"}, fetchDescriptors)
	}
	f.valid.K = depth
	g.cycle(producer, at, f, 0, stage, p.depth/depth, g.fillWithTMA)
	f.valid.K = p.depth % depth
	g.cycle(producer, at, f, p.depth-f.valid.K, stage+p.depth/depth, min(1, f.valid.K), g.fillWithTMA)
}

// fillWithTMA loads a stage. Blocks that need the same tile each load a share of its lines, for all of them.
func (g *generator) fillWithTMA(w *kernel.Builder, f form) {
	w.WaitPhase(g.empty(baseReading), f.parity+1)
	w.ExpectBytes(g.full(baseReading), g.stageBytes())
	for i := range g.inputs {
		o, peers := &g.inputs[i], g.config.Cluster.peers(f.rank, i)
		validLines, validBytes := o.place([2]int{f.valid.M, f.valid.N}[i], f.valid.K)
		linePitch, width := pitch(f.matrix, i, o.alongK)*o.element, o.lanesInLine*vectorBytes
		opcode, mask, lines, first := "UTMALDG.3D", uint16(0), o.lines()/len(peers), 0
		for n, peer := range peers {
			if len(peers) > 1 {
				opcode, mask = "UTMALDG.3D.MULTICAST", mask|1<<peer
			}
			if peer == f.rank {
				first = n * lines
			}
		}
		for offset := 0; offset < o.lineBytes(); offset += width {
			emit(uniforms(w, uniformsPerTransfer))
			w.Transfer(opcode, kernel.Box{
				Base: (baseA + base(i)).plus(first*linePitch + offset), Pitch: uint64(linePitch), Bytes: lines * width, ElementBytes: o.element,
				Rows: within(validLines-first, lines), RowBytes: within(validBytes-offset, width),
			}, g.full(baseReading), mask)
		}
	}
	emit(integers(w, groupLoopIntegers))
	w.Op("BRA", none)
}

func within(n, most int) int { return max(0, min(n, most)) }

// consume has a warp multiply and finish a piece. Its group has stored that many rounds of tiles before.
func (g *generator) consume(p *piece, at *origin, warp, first, stage, round int) {
	iterations, group := ceilDiv(p.depth, g.config.Tile.K), first/groupWarps-1
	await := func(label string, kind, parity int) {
		g.once(warp, nil, form{label: label, warp: first, parity: parity & 1}, func(w *kernel.Builder, f form) {
			w.WaitPhase(g.groupBarrier(kind, group), f.parity)
		})
	}
	// takingTurns runs a half of the tile once the other group has. The first group starts.
	takingTurns := func(label string, kind int, half func()) {
		if g.config.Schedule != PingPong {
			half()
			return
		}
		await("await "+label, kind, round+1-group)
		half()
		g.once(warp, nil, form{label: "yield " + label, warp: first}, func(w *kernel.Builder, _ form) {
			w.Masked(1, func() { w.Arrive(g.groupBarrier(kind, 1-group)) })
		})
	}
	own := form{warp: warp % groupWarps, rank: g.rank()}
	g.once(warp, nil, form{label: "next"}, nextTile)
	takingTurns("main loop", mainLoopTurn, func() {
		g.cycle(warp, at, form{label: "first products"}, 0, stage, 1, g.multiplyStage)
		own.label = "products"
		g.cycle(warp, at, own, 0, stage+1, iterations-1, func(w *kernel.Builder, f form) {
			g.multiplyStage(w, f)
			g.release(w, f, 1)
			emit(integers(w, groupLoopIntegers))
			w.Op("BRA", none)
		})
	})
	residual := g.problem.Residual && p.role != helper
	if residual && warp == first {
		g.once(warp, at, form{label: "residual", warp: first, matrix: p.Shape, valid: p.outputExtent(g.config.Tile)}, g.fetchResidual)
	}
	own.label = "drain"
	g.cycle(warp, at, own, 0, stage+iterations, 1, func(w *kernel.Builder, f form) { g.release(w, f, 0) })
	takingTurns("epilogue", epilogueTurn, func() {
		if residual {
			await("await residual", residualLanded, round)
		}
		g.finish(p, at, warp, first)
	})
}

func (g *generator) multiplyStage(w *kernel.Builder, f form) {
	w.WaitPhase(g.full(baseReading), f.parity)
	g.groupProducts(w)
}

// release hands the stage before this one back to each block that fills it. A group's warps share those blocks out.
func (g *generator) release(w *kernel.Builder, f form, openGroups int64) {
	waitForProducts(w, openGroups)
	c, told := g.config.Cluster, 0
	for rank := range c.size() {
		if rank%c.M != f.rank%c.M && rank/c.M != f.rank/c.M {
			continue
		}
		if told%groupWarps == f.warp {
			w.Masked(1, func() { w.ArriveInCluster(g.empty(baseFilling), rank, 0) })
		}
		told++
	}
}
