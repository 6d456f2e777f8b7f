package gemm

import (
	"cmp"
	"context"
	"math"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// A long kernel repeats itself across SMs, along K and from wave to wave. So the engine runs some of its true blocks on
// a few SMs, whose L2 and DRAM are cut down until they are as busy as the whole GPU's would be. The time is that of the
// first and last waves, plus a steady wave for each between them.
const (
	leastSampleSMs = 6
	mostSampleSMs  = 12
	sampleEffort   = 3e5 // that one run aims at
	settling       = 3   // iterations beyond the stages, after which a main loop has found its pace
	leastStretch   = 10  // iterations over which that pace is measured
	maxPieces      = 4   // of a job
)

// sampler keeps the first error of its runs.
type sampler struct {
	*Plan
	ctx     context.Context
	census  *census
	options gpu.Options
	sms     int
	err     error
}

// sample is jobs, wave after wave, and the memory system that they get.
type sample struct {
	jobs         [][]piece
	cold         [][2]float64 // for each job, the share of each input's lines that are not in L2
	l2, dram     float64      // shares of the bandwidth
	writeThrough bool         // stands for the write-backs of a full L2
}

func (s *sampler) cycles() float64 {
	c := s.census
	s.sms = s.chooseSMs()
	cycles := s.ends()
	if c.waves > 2 {
		cycles += float64(c.waves-2) * s.steadyWave()
	}
	if s.reduces() {
		cycles += s.reductionCycles()
	}
	return cycles
}

// allSMs is how many the whole kernel uses.
func (s *sampler) allSMs() int { return min(s.tiling.slots/s.occupancy.BlocksPerSM, s.tiling.jobs()) }

// share is the part of a wave's jobs that falls to some SMs, in whole clusters.
func (s *sampler) share(jobs, sms int) int {
	return roundUp(ceilDiv(jobs*sms, s.allSMs()), s.config.Cluster.size())
}

// chooseSMs takes the count at which the last wave is most nearly as full as it really is.
func (s *sampler) chooseSMs() (best int) {
	const smCost = 0.02 // the overshoot that is worth one more SM
	size, last := s.config.Cluster.size(), (s.tiling.jobs()-1)%s.tiling.slots+1
	least := math.Inf(1)
	for sms := roundUp(leastSampleSMs, size); sms <= max(mostSampleSMs, size); sms += size {
		overshoot := (float64(s.share(last, sms)*s.allSMs())/float64(sms) - float64(last)) / float64(s.tiling.jobs())
		if cost := overshoot + smCost*float64(sms); cost < least {
			best, least = sms, cost
		}
	}
	return min(best, s.allSMs())
}

// take samples some waves, each of which stands for that much real traffic. Half of a wave's sample is its first
// jobs, and half its last. So few jobs cannot share lines as the real ones do. They are moved apart instead, and the
// lines that others would have fetched for them are put in L2 beforehand.
func (s *sampler) take(waves []int, real []traffic) (m sample) {
	var ours, theirs traffic
	t := &s.tiling
	for i, wave := range waves {
		jobs := min(t.slots, t.jobs()-wave*t.slots)
		count := s.share(jobs, s.sms)
		for n := range count {
			job := wave*t.slots + n
			if n >= roundUp(count/2, s.config.Cluster.size()) {
				job += jobs - count
			}
			pieces := t.job(nil, job)
			for p := range pieces {
				pieces[p].shift = uint64(len(m.jobs)*maxPieces+p) * maxStorage
			}
			ours.count(s.Plan, pieces)
			m.jobs, m.cold = append(m.jobs, pieces), append(m.cold, [2]float64{real[i].inputs[0].coldShare(n, count), real[i].inputs[1].coldShare(n, count)})
		}
		theirs.add(real[i], 1)
	}
	asked := max(ours.loaded()+ours.written, 1)
	m.l2 = asked / (theirs.loaded() + theirs.written + theirs.crowded)
	m.dram, m.writeThrough = asked/(theirs.loaded()+theirs.written), theirs.evicted > theirs.missed()/4
	if m.writeThrough {
		m.dram *= (theirs.missed() + theirs.written) / (theirs.missed() + theirs.evicted)
	} else if theirs.evicted > 0 {
		m.dram *= theirs.missed() / (theirs.missed() + theirs.evicted)
	}
	return m
}

// coldShare deals the misses to as many of a wave's jobs as read panels that are new to L2.
func (r *reads) coldShare(job, jobs int) float64 {
	missed := r.missed / r.requested * float64(jobs)
	takers := max(1, int(math.Ceil(missed)), int(math.Round(r.fresh/r.requested*float64(jobs))))
	if (job+1)*takers/jobs == job*takers/jobs {
		return 0
	}
	return missed / float64(takers)
}

// iterations is those of the longest job, and of all together.
func (m sample) iterations(depth int) (most, total int) {
	for _, pieces := range m.jobs {
		n := 0
		for _, p := range pieces {
			n += ceilDiv(p.depth, depth)
		}
		most, total = max(most, n), total+n
	}
	return most, total
}

// resized gives each piece the iterations that its own map to. The part-filled one is kept.
func (m sample) resized(depth int, iterations func(int) int) sample {
	jobs := make([][]piece, len(m.jobs))
	for i, pieces := range m.jobs {
		for _, p := range pieces {
			n := ceilDiv(p.depth, depth)
			p.depth += (iterations(n) - n) * depth
			jobs[i] = append(jobs[i], p)
		}
	}
	m.jobs = jobs
	return m
}

// lengths is the iterations of a short and a long run of some jobs.
func (s *sampler) lengths(jobs int) (short, long int) {
	short = s.config.Stages + settling
	return short, short + max(leastStretch, int(sampleEffort/s.effort(0, float64(jobs)))-short)
}

// ends times the launch, the first wave and the last, at two lengths of K from which the real one follows.
func (s *sampler) ends() float64 {
	c, depth := s.census, s.config.Tile.K
	m := s.take([]int{0, c.waves - 1}[:min(2, c.waves)], []traffic{c.first, c.last})
	most, total := m.iterations(depth)
	short, long := s.lengths(len(m.jobs))
	if s.tiling.streamJobs > 0 { // whose jobs have several pieces, each of which must settle
		short, long = 2*short, 2*long
	}
	if most <= short+long {
		return s.run(m)
	}
	at := func(length int) (iterations, cycles float64) {
		cut := m.resized(depth, func(n int) int { return ceilDiv(n*length, most) })
		_, n := cut.iterations(depth)
		return float64(n), s.run(cut)
	}
	x0, y0 := at(short)
	x1, y1 := at(long)
	// Blocks can fall on SMs differently in the two runs, but no iteration outruns the busiest SM's multipliers.
	fastest, _ := s.iterationCycles()
	fastest *= float64(ceilDiv(len(m.jobs), s.sms)) / float64(len(m.jobs))
	return y1 + max(fastest, (y1-y0)/(x1-x0))*(float64(total)-x1)
}

// steadyWave is what one more wave adds: that for short pieces, and the rest of K at the main loop's pace.
func (s *sampler) steadyWave() float64 {
	c, depth := s.census, s.config.Tile.K
	var mean traffic
	mean.add(c.middle, 1/float64(c.waves-2))
	waves := func(count int) sample {
		numbers, real := make([]int, count), make([]traffic, count)
		for i := range count {
			numbers[i], real[i] = c.waves/2, mean
		}
		return s.take(numbers, real)
	}
	one, iterations := waves(1), mean.iterations/mean.jobs
	length, long := s.lengths(len(one.jobs))
	if iterations <= float64(length+leastStretch) {
		length = int(math.Round(iterations))
	}
	run := func(count int) float64 { return s.run(waves(count).resized(depth, func(int) int { return length })) }
	more := max(1, int(sampleEffort/s.effort(float64(len(one.jobs)), float64(len(one.jobs)*length)))-1)
	cycles := (run(1+more) - run(1)) / float64(more)
	if iterations <= float64(length+leastStretch) {
		return cycles * iterations / float64(length)
	}
	return cycles + (iterations-float64(length))*s.pace(one, length, min(long, int(iterations)))
}

// start launches a sample on its part of the GPU. Resident inputs are put in L2 up to the given iteration.
func (s *sampler) start(m sample, iterations int, watch func(*gpu.Device) error) {
	at, depth := s.placed(Placement{}), s.config.Tile.K
	_, total := m.resized(depth, func(n int) int { return min(n, iterations) }).iterations(depth)
	command := s.product(at, work{len(m.jobs), s.sms * s.occupancy.BlocksPerSM, func(pieces []piece, i int) []piece {
		return append(pieces, m.jobs[i]...)
	}})
	part := s.part(m.l2, m.dram, total*s.stageBytes()+len(m.jobs)*s.partialBytes())
	part.L2.WriteThrough = part.L2.WriteThrough || m.writeThrough
	s.launchOn(part, command, func(d *gpu.Device) error {
		for input, matrix := range [2]uint64{at.A, at.B} {
			owed := 0.5 // the cold lines that are due
			for i, pieces := range m.jobs {
				for n := range pieces {
					s.eachLine(&pieces[n], input, matrix, iterations*depth, func(line kernel.Span) {
						if owed += m.cold[i][input]; owed >= 1 {
							owed--
						} else {
							d.WarmL2(line)
						}
					})
				}
			}
		}
		return watch(d)
	})
}

func (s *sampler) launchOn(spec *gpu.Spec, command kernel.Command, watch func(*gpu.Device) error) {
	if s.err != nil {
		return
	}
	s.options.Threads = 1
	s.err = gpu.With(spec, s.options, func(d *gpu.Device) error {
		k, err := command.Open()
		if err == nil {
			_, err = d.Launch(k)
		}
		if err != nil {
			return err
		}
		return watch(d)
	})
}

// eachLine visits what a piece reads of an input, up to some depth.
func (p *Plan) eachLine(piece *piece, input int, matrix uint64, depth int, visit func(kernel.Span)) {
	o, extent := &p.inputs[input], piece.extent(p.config.Tile)
	lines, bytes := o.place([2]int{extent.M, extent.N}[input], min(depth, extent.K))
	for line := range lines {
		visit(kernel.Span{Address: piece.inputStart(o, matrix) + uint64(line*pitch(piece.Shape, input, o.alongK)*o.element), Bytes: uint64(bytes)})
	}
}

// toEnd runs the device's one kernel.
func (s *sampler) toEnd(cycles *float64) func(*gpu.Device) error {
	return func(d *gpu.Device) error {
		event, err := d.Advance(s.ctx, gpu.Never)
		if err == nil {
			*cycles = float64(event.Kernel.Cycles)
		}
		return err
	}
}

func (s *sampler) run(m sample) (cycles float64) {
	most, _ := m.iterations(s.config.Tile.K)
	s.start(m, most, s.toEnd(&cycles))
	return cycles
}

// pace is the cycles that a wave takes for each iteration while all its blocks are in their main loops. It is the slope
// of a line through the kernel's progress, from one iteration to another.
func (s *sampler) pace(m sample, from, to int) float64 {
	const endless = 1 << 20 // iterations, beside which the rest of a block counts for nothing
	math, shared := s.iterationCycles()
	step := gpu.Cycle(cmp.Or(int(max(math, shared)*float64(s.occupancy.BlocksPerSM)/3), 1))
	var n, sumX, sumY, sumXX, sumXY float64
	s.start(m.resized(s.config.Tile.K, func(int) int { return endless }), 2*to, func(d *gpu.Device) error {
		for done := 0.0; done < float64(to+settling); {
			if _, err := d.Advance(s.ctx, d.NextActivity()+step); err != nil {
				return err
			}
			if done = d.Running()[0].Done * endless; done >= float64(from+settling) {
				x := float64(d.Now())
				n, sumX, sumY, sumXX, sumXY = n+1, sumX+x, sumY+done, sumXX+x*x, sumXY+x*done
			}
		}
		return nil
	})
	return (n*sumXX - sumX*sumX) / (n*sumXY - sumX*sumY)
}

// reductionCycles times the sum of the slices, which are in L2 if they fit.
func (s *sampler) reductionCycles() (cycles float64) {
	const mostLoads = 1 << 13
	all := s.reductionBlocks()
	s.sms = min(leastSampleSMs, s.spec.SMs)
	wanted := ceilDiv(all*s.sms, s.spec.SMs)
	blocks := min(wanted, max(mostLoads/reductionWarps/s.config.SplitK, s.sms*s.spec.SM.MaxBlocks))
	command, share := s.reduction(s.placed(Placement{}), blocks), float64(s.sms)/float64(s.spec.SMs)
	s.launchOn(s.part(share, share, int(s.WorkspaceBytes())/all*blocks), command, func(d *gpu.Device) error {
		if s.WorkspaceBytes() <= uint64(s.spec.L2.SizeKiB)<<10 {
			k, err := command.Open()
			if err != nil {
				return err
			}
			if err := d.WarmL2With(s.ctx, k); err != nil {
				return err
			}
		}
		return s.toEnd(&cycles)(d)
	})
	launch := float64(s.spec.Launch.LatencyCycles)
	return launch + (cycles-launch)*float64(wanted)/float64(blocks)
}

// part is a GPU of the sample's SMs, with shares of L2's and DRAM's bandwidth, and room in L2 for that many bytes.
func (s *sampler) part(l2, dram float64, bytes int) *gpu.Spec {
	const leastRate, mostRate = 0.125, 4096 // that a spec allows
	whole, part := s.spec, *s.spec
	if part.SMs, part.GPCs = s.sms, 1; s.census.warm {
		part.Launch.CodePrefetchBytes = 0
	}
	part.Launch.BlockIntervalCycles *= float64(s.allSMs()) / float64(whole.GPCs) / float64(s.sms)

	// Channels come whole. A nearby clock makes up the difference, and keeps the share of time that rows take to open.
	channels := dram * float64(whole.DRAM.Channels)
	part.DRAM.Channels = min(max(1, int(math.Round(channels))), 4*whole.DRAM.Channels, 1024)
	rate := channels / float64(part.DRAM.Channels)
	part.DRAM.ClockMHz *= max(rate, 0.75)
	part.DRAM.BytesPerClock = max(leastRate, part.DRAM.BytesPerClock*min(1, rate/0.75))

	perSlice := l2 * float64(whole.DRAM.Channels) / float64(part.DRAM.Channels)
	part.L2.BytesPerCycle = min(max(leastRate, whole.L2.BytesPerCycle*perSlice), mostRate)
	part.L2.RequestCycles *= whole.L2.BytesPerCycle / part.L2.BytesPerCycle
	if whole.L2.Split { // a miss is the one access that finds no copy in its own half, and a tile waits for its farthest line
		part.L2.Split, part.DRAM.LatencyCycles = false, whole.DRAM.LatencyCycles+whole.L2.FarCycles
	}
	const roomy = 3 // for half-used lines and uneven sets
	part.L2.SizeKiB = max(roomy*bytes>>10, part.DRAM.Channels*part.L2.SlicesPerChannel*part.L2.Ways)
	return &part
}
