package gemm

import "math"

// traffic is what some jobs ask of the memory system, in bytes.
type traffic struct {
	jobs, iterations float64
	inputs           [2]reads
	residual         float64 // read from DRAM
	crowded          float64 // L2's time, as bytes, that other slices lose while the busiest works
	written, evicted float64 // to L2, and from there to DRAM
}

// reads is the traffic of one input.
type reads struct {
	requested float64 // of L2
	fresh     float64 // the part of that which is for panels that were not in L2 when the wave began
	missed    float64 // read from DRAM
}

func (t *traffic) add(o traffic, times float64) {
	for i, r := range o.inputs {
		in := &t.inputs[i]
		*in = reads{in.requested + r.requested*times, in.fresh + r.fresh*times, in.missed + r.missed*times}
	}
	t.jobs, t.iterations, t.residual = t.jobs+o.jobs*times, t.iterations+o.iterations*times, t.residual+o.residual*times
	t.written, t.evicted, t.crowded = t.written+o.written*times, t.evicted+o.evicted*times, t.crowded+o.crowded*times
}

func (t *traffic) loaded() float64 { return t.inputs[0].requested + t.inputs[1].requested + t.residual }

func (t *traffic) missed() float64 { return t.inputs[0].missed + t.inputs[1].missed + t.residual }

// count adds a job's requests.
func (t *traffic) count(p *Plan, pieces []piece) {
	t.jobs++
	for i := range pieces {
		extent, role := pieces[i].extent(p.config.Tile), pieces[i].role
		t.iterations += float64(ceilDiv(extent.K, p.config.Tile.K))
		for input := range t.inputs {
			t.inputs[input].requested += p.requested(&pieces[i], input)
		}
		if role == slice || role == helper {
			t.written += float64(extent.M * extent.N * p.problem.Accumulator.bytes())
			continue
		}
		bytes := float64(extent.M * extent.N * p.problem.Output.bytes())
		if t.written += bytes; p.problem.Residual {
			t.residual += bytes
		}
	}
}

// requested is what a block asks of L2 for a piece. Those in a cluster ask for a share each.
func (p *Plan) requested(piece *piece, input int) float64 {
	extent, cluster := piece.extent(p.config.Tile), p.config.Cluster
	return float64([2]int{extent.M, extent.N}[input]*extent.K*p.problem.Input.bytes()) / float64([2]int{cluster.N, cluster.M}[input])
}

// panel is the rows of A, or the columns of B, that a tile reads.
type panel struct{ member, batch, input, start, slice int }

// reuse follows panels through L2 from wave to wave, as if it evicted the least recently used.
type reuse struct {
	*Plan
	capacity float64
	warm     bool    // the first wave finds its inputs in L2
	entered  float64 // bytes that have come into L2
	stored   float64 // the part of those that was written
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

// wave accounts for the jobs that run at the same time, and so share what they read.
func (r *reuse) wave(number int) (t traffic) {
	type use struct{ bytes, requested, lines float64 }
	c, used := &r.config, map[panel]use{}
	var pieces []piece
	for job := number * r.tiling.slots; job < min((number+1)*r.tiling.slots, r.tiling.jobs()); job++ {
		pieces = r.tiling.job(pieces[:0], job)
		t.count(r.Plan, pieces)
		for i := range pieces {
			p := &pieces[i]
			extent, depth := p.extent(c.Tile), sliceDepth(p.K, c)
			for input, lines := range [2]int{extent.M, extent.N} {
				key := panel{p.index, p.batch, input, [2]int{p.row, p.column}[input], p.from / depth}
				used[key] = use{float64(lines * min(depth, p.K-key.slice*depth) * r.problem.Input.bytes()), used[key].requested + r.requested(p, input), float64(lines)}
			}
		}
	}
	var touched, squares float64
	for _, u := range used {
		touched, squares = touched+u.bytes, squares+math.Floor(u.requested*u.requested/max(1, u.lines))
	}
	if number == 0 && r.tiling.streamJobs == 0 {
		t.crowded = r.crowding(squares)
	}
	for key, u := range used {
		if at, seen := r.lastUse[key]; !r.warm && (!seen || r.entered-at+touched+t.written > r.capacity) {
			t.inputs[key.input].fresh += u.requested
			t.inputs[key.input].missed += min(u.bytes, u.requested)
		}
	}
	// Blocks that are at different places along K share only if L2 holds all that lies between them.
	for i := range t.inputs {
		in := &t.inputs[i]
		in.missed += (in.fresh - in.missed) * max(0, 1-r.capacity/(touched*r.spread(number)))
	}
	r.entered += t.missed() + t.written
	for key := range used {
		r.lastUse[key] = r.entered
	}
	// Stores go back to DRAM once L2 has filled up.
	r.stored += t.written
	if size := float64(r.spec.L2.SizeKiB << 10); t.written > 0 {
		over := (r.entered-r.stored)*size/r.capacity + r.stored - size
		t.evicted = t.written * min(max(0, over/(t.missed()*size/r.capacity+t.written)), 1)
	}
	return t
}

// crowding is how unevenly the first wave loads L2's slices, while its blocks still ask for the same lines at the same
// time. Each row of a panel falls on a random slice, and stays there for a stretch of K. Given the sum of the squares
// of the rows' loads, the spread of a slice's load follows, and the deeper the pipeline the more stretches even it out.
func (p *Plan) crowding(squares float64) float64 {
	const deviations = 1.3 // by which the slices that hold a wave up are above the mean
	spec := p.spec
	slices := float64(spec.DRAM.Channels * spec.L2.SlicesPerChannel)
	if spec.L2.Split {
		slices /= 2
	}
	stretches := 1 + float64(p.config.Stages*p.config.Tile.K*p.problem.Input.bytes())/float64(spec.Map.InterleaveBytes)
	return deviations * math.Sqrt(squares*slices/stretches)
}

// spread is the share of K over which a wave's blocks lie at any moment.
func (r *reuse) spread(wave int) float64 {
	switch {
	case wave == 0 && r.tiling.streamJobs > 0:
		return 1
	case r.occupancy.BlocksPerSM > 1 && r.tiling.jobs() > r.spec.SMs:
		return r.spec.SM.BlockDrift
	}
	return 0
}

// census is the traffic of a launch's first wave, of its last if that is another, and of all between.
type census struct {
	waves               int
	warm                bool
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
	c := census{waves: ceilDiv(t.jobs(), t.slots), warm: warm}
	c.first = r.wave(0)
	const stretches = 4 // of neighbouring waves, spread over the launch
	middle, length := c.waves-2, max(1, censusJobs/stretches/t.slots)
	if middle <= stretches*(length+1) {
		for n := range middle {
			c.middle.add(r.wave(1+n), 1)
		}
	} else {
		seen := 1
		for stretch := range stretches {
			start := 1 + (2*stretch+1)*(middle-length)/(2*stretches)
			skipped := float64(max(0, start-1-seen))
			r.entered, r.stored = r.entered+skipped*c.first.written, r.stored+skipped*c.first.written
			r.wave(start - 1)
			seen = start + length
			for n := range length {
				c.middle.add(r.wave(start+n), float64(middle)/float64(stretches*length))
			}
		}
		r.wave(c.waves - 2)
	}
	if c.waves > 1 {
		c.last = r.wave(c.waves - 1)
	}
	return c
}
