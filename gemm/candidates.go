package gemm

import (
	"slices"
	"strings"

	"github.com/warpline/warpline/gpu"
)

// The tiles that TVM's CUTLASS back end tries, which are those of CUTLASS's own library generator.
var (
	turingTiles = configs(`256x128x32/s2/w4x2 128x256x32/s2/w2x4 128x128x32/s2/w2x2 64x128x32/s2/w2x2 128x64x32/s2/w2x2
		64x64x32/s2/w2x2 64x128x64/s2/w1x2x2`)
	turingIntegerTiles = configs(`256x128x64/s2/w4x2 128x256x64/s2/w2x4 128x128x64/s2/w2x2 64x256x64/s2/w1x4 256x64x64/s2/w4x1
		64x128x64/s2/w2x2 128x64x64/s2/w2x2 64x64x64/s2/w2x2`)
	simtTiles = configs(`128x128x8/s2/w4x2 128x64x8/s2/w2x2 64x128x8/s2/w2x2 64x64x8/s2/w2x1 128x32x8/s2/w2x1 32x128x8/s2/w1x2`)
	// ampereTiles are for 16-bit inputs. Other types keep the bytes of K.
	ampereTiles = configs(`128x256x32/s3/w2x4 256x128x32/s3/w4x2 256x64x32/s3/w4x1 256x64x32/s4/w4x1 64x256x32/s4/w1x4
		128x128x32/s3/w2x2 128x128x32/s4/w2x2 128x128x32/s5/w2x2 128x64x32/s6/w2x2 64x128x32/s6/w2x2 64x64x32/s10/w2x2
		256x128x64/s3/w4x2 128x256x64/s3/w2x4 256x64x64/s4/w4x1 64x256x64/s4/w1x4 128x128x64/s4/w2x2 256x64x64/s3/w4x1
		64x256x64/s3/w1x4 128x128x64/s3/w2x2 128x64x64/s3/w2x2 64x128x64/s3/w2x2 64x64x64/s5/w2x2`)
)

// Tiles beyond TVM's.
var (
	ampereSIMTTiles = configs(`256x128x8/s4/w4x2 128x256x8/s4/w2x4 128x128x8/s4/w4x2`)
	// Narrow ones are tried where the problem is as narrow, and also turned on their side.
	narrowTiles       = configs(`16x64x64/s8/w1x4 16x128x64/s5/w1x4 32x64x64/s6/w1x4 32x128x64/s5/w1x4`)
	narrowTuringTiles = configs(`32x64x64/s2/w1x2 32x128x64/s2/w1x4`)
	// Hopper's get as many stages as fit, and each cluster.
	hopperTiles = configs(`128x256x64/s2/cooperative 256x128x64/s2/cooperative 128x128x64/s2/cooperative
		128x128x64/s2/pingpong 64x256x64/s2/pingpong 64x128x64/s2/pingpong 128x64x64/s2/pingpong 128x64x64/s2/cooperative
		64x64x64/s2/pingpong 64x32x128/s2/pingpong`)
	hopperClusters = []Cluster{{2, 1}, {1, 2}, {1, 1}}
)

func configs(list string) (all []Config) {
	for text := range strings.FieldsSeq(list) {
		c, err := ParseConfig(text)
		if err != nil {
			panic(err) // the lists are constants
		}
		all = append(all, c)
	}
	return all
}

// Candidates lists the kernels that a search tries for a resolved problem. Some may turn out not to run.
func Candidates(spec *gpu.Spec, problem Problem) []Config {
	all := wholeCandidates(spec, &problem)
	for _, c := range slices.Clone(all) {
		if plan, err := NewPlan(spec, problem, c); err == nil {
			all = append(all, plan.divisions()...)
		}
	}
	return all
}

func wholeCandidates(spec *gpu.Spec, problem *Problem) (all []Config) {
	arch := spec.ComputeCapability
	forType := func(tiles []Config) []Config {
		tiles = slices.Clone(tiles)
		for i := range tiles {
			tiles[i].Tile.K = tiles[i].Tile.K * 2 / problem.Input.bytes()
		}
		return tiles
	}
	switch problem.Input {
	case F32:
		if arch < ampere {
			return slices.Clone(simtTiles)
		}
		return slices.Concat(simtTiles, ampereSIMTTiles)
	case F16:
		all = slices.Clone(turingTiles)
	case S8:
		all = slices.Clone(turingIntegerTiles)
	}
	narrow := narrowTuringTiles
	if arch >= ampere {
		all, narrow = append(all, forType(ampereTiles)...), narrowTiles
	}
	shapes := problem.shapes()
	for _, c := range forType(narrow) {
		if slices.ContainsFunc(shapes, func(s Shape) bool { return s.M <= 3*c.Tile.M }) {
			all = append(all, c)
		}
		if slices.ContainsFunc(shapes, func(s Shape) bool { return s.N <= 3*c.Tile.M }) {
			c.Tile.M, c.Tile.N, c.Warps.M, c.Warps.N = c.Tile.N, c.Tile.M, c.Warps.N, c.Warps.M
			all = append(all, c)
		}
	}
	if arch < hopper {
		return all
	}
	for _, c := range forType(hopperTiles) {
		c.Stages = mostStages(spec, problem, c)
		for _, c.Cluster = range hopperClusters {
			all = append(all, c)
		}
	}
	return all
}

// mostStages is as many as shared memory holds, as CUTLASS chooses for Hopper.
func mostStages(spec *gpu.Spec, problem *Problem, c Config) int {
	plan, err := NewPlan(spec, *problem, c)
	if err != nil {
		return c.Stages
	}
	return min(c.Stages+(spec.Shared.SizeBytes-spec.Shared.ReservedBytes-plan.sharedBytes())/plan.stageBytes(), maxStages)
}

// divisions is the ways of dividing K that would give work to SMs that the plan leaves idle.
func (p *Plan) divisions() (divided []Config) {
	const (
		leastIterations = 8   // of a slice
		worthwhile      = 0.9 // the share of the SMs' time in use, above which nothing is tried
	)
	t, sms := &p.tiling, p.usableSMs()
	try := func(change func(*Config)) {
		other := *p
		if change(&other.config); other.checkSplit() == nil && !slices.Contains(divided, other.config) {
			divided = append(divided, other.config)
		}
	}
	iterations := ceilDiv(p.problem.K, p.config.Tile.K)
	if float64(t.tiles) >= worthwhile*float64(roundUp(t.tiles, sms)) || iterations < 2*leastIterations {
		return nil
	}
	for _, room := range []int{sms, t.slots} {
		if slices := min(room/t.tiles, iterations/leastIterations, maxSplitK); slices > 1 {
			try(func(c *Config) { c.SplitK = ceilDiv(iterations, ceilDiv(iterations, slices)) })
		}
	}
	if 2*t.tiles > t.slots { // with fewer, blocks would wait long for their helpers
		try(func(c *Config) { c.StreamK = true })
	}
	return divided
}
