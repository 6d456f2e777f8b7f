package gemm

// traffic is what some jobs ask of the memory system.
type traffic struct {
	jobs, iterations float64
	requested        float64 // bytes that SMs ask of L2, stores included
	touched          float64 // distinct bytes of the inputs
	written          float64
	dram             float64 // bytes read and written
}

func (t *traffic) add(o traffic, times float64) {
	*t = traffic{t.jobs + o.jobs*times, t.iterations + o.iterations*times, t.requested + o.requested*times,
		t.touched + o.touched*times, t.written + o.written*times, t.dram + o.dram*times}
}

// panel is the rows of A, or the columns of B, that a tile reads.
type panel struct{ member, batch, input, start, slice int }

// reuse follows panels through L2 from wave to wave, as if it evicted the least recently used.
type reuse struct {
	*Plan
	capacity float64
	warm     bool    // the first wave finds its inputs in L2
	entered  float64 // bytes that have come into L2
	lastUse  map[panel]float64
}

// l2Bytes is what L2 can hold of data that all SMs read.
func (p *Plan) l2Bytes() float64 {
	bytes := float64(p.spec.L2.SizeKiB << 10)
	if p.spec.L2.Split {
		bytes /= 2
	}
	return bytes
}

func (p *Plan) newReuse(warm bool) *reuse {
	a, b, c := p.problem.Bytes()
	return &reuse{Plan: p, capacity: p.l2Bytes(), warm: warm && float64(a+b+c) <= p.l2Bytes(), lastUse: map[panel]float64{}}
}

// wave accounts for jobs that run at the same time, and so share what they read. It leaves out DRAM's writes.
func (r *reuse) wave(jobs int, job func(pieces []piece, n int) []piece) traffic {
	t, c := traffic{jobs: float64(jobs)}, &r.config
	used := map[panel]int{}
	var pieces []piece
	var inputs int
	for n := range jobs {
		pieces = job(pieces[:0], n)
		for i := range pieces {
			p := &pieces[i]
			extent := p.extent(c.Tile)
			t.iterations += float64(ceilDiv(p.depth, c.Tile.K))
			for input, lines := range [2]int{extent.M, extent.N} {
				key := panel{p.index, p.batch, input, [2]int{p.row, p.column}[input], p.from / sliceDepth(p.K, c)}
				bytes := lines * r.problem.Input.bytes()
				used[key] = min(used[key]+bytes*p.depth, bytes*min(p.K, sliceDepth(p.K, c)))
				if c.SplitK > 1 {
					used[key] = bytes * p.depth
				}
				inputs += bytes * p.depth / [2]int{c.Cluster.N, c.Cluster.M}[input]
			}
			if p.role == whole || p.role == gathers {
				t.written += float64(extent.M * extent.N * r.problem.Output.bytes())
			} else {
				t.written += float64(extent.M * extent.N * r.problem.Accumulator.bytes())
			}
		}
	}
	for _, bytes := range used {
		t.touched += float64(bytes)
	}
	for key, bytes := range used {
		if at, seen := r.lastUse[key]; !r.warm && (!seen || r.entered-at+t.touched+t.written > r.capacity) {
			t.dram += float64(bytes)
		}
	}
	r.entered += t.dram + t.written
	for key := range used {
		r.lastUse[key] = r.entered
	}
	if t.requested = float64(inputs) + t.written; r.problem.Residual {
		t.requested, t.dram = t.requested+t.written, t.dram+t.written
	}
	return t
}

// census is the traffic of a launch's first wave, of its last if that is another, and of all between.
type census struct {
	waves               int
	first, middle, last traffic
}

func (c *census) total() traffic {
	sum := c.first
	sum.add(c.middle, 1)
	sum.add(c.last, 1)
	return sum
}

// censusJobs is about how many jobs are looked at. In a longer launch they stand for the rest.
const censusJobs = 1 << 12

func (p *Plan) takeCensus(warm bool) census {
	t, r := &p.tiling, p.newReuse(warm)
	c := census{waves: ceilDiv(t.jobs(), t.slots)}
	wave := func(n int) traffic {
		return r.wave(min(t.slots, t.jobs()-n*t.slots), func(pieces []piece, i int) []piece { return t.job(pieces, n*t.slots+i) })
	}
	c.first = wave(0)
	if t.streamJobs > 0 { // its blocks are at different places along K, so they share only what L2 keeps for a whole wave
		c.first.dram += (c.first.requested - c.first.written - c.first.touched) * max(0, 1-r.capacity/c.first.touched)
	}
	const stretches = 4 // of neighbouring waves, spread over the launch
	middle, length := c.waves-2, max(1, censusJobs/stretches/t.slots)
	if middle <= stretches*(length+1) {
		for n := range middle {
			c.middle.add(wave(1+n), 1)
		}
	} else {
		for stretch := range stretches {
			start := 1 + (2*stretch+1)*(middle-length)/(2*stretches)
			wave(start - 1)
			for n := range length {
				c.middle.add(wave(start+n), float64(middle)/float64(stretches*length))
			}
		}
		wave(c.waves - 2)
	}
	if c.waves > 1 {
		c.last = wave(c.waves - 1)
	}
	// What L2 still holds at the end has not been written back.
	total := c.total()
	evicted := max(0, 1-float64(p.spec.L2.SizeKiB<<10)/(total.dram*float64(p.spec.L2.SizeKiB<<10)/r.capacity+total.written))
	for _, part := range []*traffic{&c.first, &c.middle, &c.last} {
		part.dram += part.written * evicted
	}
	return c
}
