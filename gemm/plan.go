package gemm

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// family is a kind of main loop.
type family uint8

const (
	pipelined   family = iota // two stages, filled through registers
	multistage                // asynchronous copies, and mma.sync
	warpgroup                 // asynchronous copies, and WGMMA
	specialised               // a producer warp with TMA, and two warpgroups with WGMMA
)

// Plan is a kernel for a problem on a GPU. It is read-only, and safe to share.
type Plan struct {
	spec    *gpu.Spec
	problem Problem
	config  Config

	family      family
	instruction instruction
	warps       Shape // that multiply one tile
	warpTile    Shape
	inputs      [2]operand
	outputBytes int // of one access to C
	registers   registerFile
	launch      kernel.Launch
	occupancy   gpu.Occupancy
	tiling      tiling
}

// NewPlan lays a kernel out, or says why it cannot run. The spec must not change afterwards.
func NewPlan(spec *gpu.Spec, problem Problem, config Config) (*Plan, error) {
	problem, err := problem.Resolved()
	if err = cmp.Or(err, config.check()); err != nil {
		return nil, err
	}
	p := &Plan{spec: spec, problem: problem, config: config}
	p.config.SplitK, p.config.Cluster = max(1, config.SplitK), Cluster{max(1, config.Cluster.M), max(1, config.Cluster.N)}
	for _, step := range []func() error{p.chooseFamily, p.arrangeWarps, p.layOutOperands, p.checkSplit, p.claimResources} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Problem is what the plan computes, with its defaults filled in.
func (p *Plan) Problem() Problem { return p.problem }

// Config is the plan's tuning parameters.
func (p *Plan) Config() Config { return p.config }

// Launch is that of the main kernel.
func (p *Plan) Launch() kernel.Launch { return p.launch }

// Occupancy is how many of the main kernel's blocks an SM holds, and why no more.
func (p *Plan) Occupancy() gpu.Occupancy { return p.occupancy }

// Waves is the tiles, or slices of tiles, over the blocks that the GPU holds at once.
func (p *Plan) Waves() float64 {
	return float64(p.tiling.tiles*p.config.SplitK) / float64(p.tiling.slots)
}

func (p *Plan) arch() int { return p.spec.ComputeCapability }

// checkSupport refuses a problem that no kernel could run on a GPU.
func checkSupport(arch int, problem *Problem) error {
	if _, err := warpInstruction(arch, problem.Input, problem.Accumulator); err != nil {
		return err
	}
	if problem.Input.bytes() == 1 && problem.Layout != TN {
		return fmt.Errorf("tensor cores read %s only with K contiguous in both inputs, which is layout tn", problem.Input)
	}
	return nil
}

func (p *Plan) chooseFamily() error {
	c, problem := &p.config, &p.problem
	if err := checkSupport(p.arch(), problem); err != nil {
		return err
	}
	p.instruction, _ = warpInstruction(p.arch(), problem.Input, problem.Accumulator) // checked above
	warps := cmp.Or(c.Warps.volume(), c.WarpCount)
	groupCanRead := p.arch() >= hopper && problem.Input != F32 && (problem.Input.bytes() == 2 || problem.Layout == TN)
	switch {
	case c.Schedule != "" && p.arch() < hopper:
		return fmt.Errorf("TMA needs sm_%d, but the GPU is sm_%d", hopper, p.arch())
	case c.Schedule != "" && !groupCanRead:
		return fmt.Errorf("WGMMA cannot read %s in layout %s", problem.Input, problem.Layout)
	case c.Schedule != "":
		p.family = specialised
	case groupCanRead && c.Tile.M%groupRows == 0 && warps%groupWarps == 0 && c.Warps.K <= 1 && p.narrowestInput() >= minCopyBytes &&
		len(problem.Groups) == 0 && !problem.needsOwnEpilogue():
		p.family = warpgroup
	case problem.Input == FP8 && p.arch() >= hopper:
		return errors.New("on Hopper fp8 needs WGMMA: a multiple of 64 rows and of 4 warps, and K a multiple of 4")
	case c.Stages > 2 && p.arch() < ampere:
		return fmt.Errorf("more than 2 stages need the asynchronous copies of sm_%d, but the GPU is sm_%d", ampere, p.arch())
	case c.Stages > 2:
		p.family = multistage
	case problem.Input == FP8:
		return errors.New("fp8 needs at least 3 stages")
	}
	return nil
}

// arrangeWarps cuts the tile among the warps that multiply it.
func (p *Plan) arrangeWarps() error {
	c := &p.config
	count := cmp.Or(c.Warps.volume(), c.WarpCount)
	switch {
	case c.Schedule == Cooperative:
		p.warps = Shape{2 * groupWarps, 1, 1}
	case c.Schedule == PingPong:
		p.warps = Shape{groupWarps, 1, 1}
	case p.family == warpgroup: // warpgroups lie along M while rows last
		rows := min(count, c.Tile.M/groupRows*groupWarps)
		p.warps = Shape{rows, max(1, count/rows), 1}
	default:
		p.warps = cmp.Or(c.Warps, squarestGrid(c.Tile, count))
	}
	p.warpTile = Shape{c.Tile.M / p.warps.M, c.Tile.N / p.warps.N, c.Tile.K / p.warps.K}
	if p.family >= warpgroup {
		p.instruction = groupInstruction(min(roundUp(max(1, p.warpTile.N), 8), groupColumns), p.problem.Input, p.problem.Accumulator)
	}
	// CUTLASS's mma.sync loops hold two sets of fragments, and load them 16 rows at a time.
	unit := p.instruction.Shape
	if p.family < warpgroup {
		unit = Shape{16, 16, 2 * unit.K}
	}
	if p.family < warpgroup && (p.arch() < turing || p.problem.Input == F32) {
		unit.M, unit.N = 32, 32
	}
	whole := Shape{p.warps.M * unit.M, p.warps.N * unit.N, p.warps.K * unit.K}
	if c.Tile.M%whole.M != 0 || c.Tile.N%whole.N != 0 || c.Tile.K%whole.K != 0 || count != 0 && count != p.warps.volume() {
		return fmt.Errorf("with %v warps the tile must be a multiple of %v", p.warps, whole)
	}
	if p.warps.K > 1 && p.problem.Input == F32 {
		return errors.New("without tensor cores, warps cannot share K")
	}
	if bits.OnesCount(uint(c.Tile.K)) != 1 || bits.OnesCount(uint(c.Cluster.size())) != 1 {
		return errors.New("the tile's K and the cluster's sides must be powers of two")
	}
	return nil
}

// squarestGrid halves the longer side of a warp's tile while warps last, which reads the least shared memory.
func squarestGrid(tile Shape, warps int) Shape {
	grid := Shape{1, 1, 1}
	for ; warps%2 == 0; warps /= 2 {
		if tile.M/grid.M >= tile.N/grid.N {
			grid.M *= 2
		} else {
			grid.N *= 2
		}
	}
	grid.M *= warps
	return grid
}

func (p *Plan) checkSplit() error {
	c, problem := &p.config, &p.problem
	switch {
	case c.SplitK == 1 && !c.StreamK:
	case len(problem.Groups) > 0 || problem.Batch > 1:
		return errors.New("CUTLASS divides K only for a single product")
	case p.family == warpgroup || c.Schedule == PingPong:
		return errors.New("with WGMMA, CUTLASS divides K only in cooperative kernels")
	case problem.needsOwnEpilogue() && p.family != specialised:
		return errors.New("CUTLASS cannot divide K and also add a residual after a bias or an activation")
	case problem.Input == F32 && c.StreamK:
		return errors.New("stream-K needs tensor cores")
	case (c.SplitK-1)*sliceDepth(problem.K, c) >= problem.K:
		return fmt.Errorf("K is too short for %d slices of whole tiles", c.SplitK)
	}
	return nil
}

func (p *Plan) claimResources() (err error) {
	if p.registers, err = p.allocateRegisters(); err != nil {
		return err
	}
	p.launch = kernel.Launch{
		Name: p.Name(), Grid: kernel.Linear(1), Block: kernel.Linear(p.blockWarps() * kernel.WarpSize),
		SharedBytes: p.sharedBytes(), Registers: p.registers.count, CodeBytes: p.codeBytes(), BinaryVersion: p.arch(),
	}
	if size := p.config.Cluster.size(); size > 1 {
		p.launch.Grid, p.launch.Cluster = kernel.Linear(size), kernel.Linear(size)
	}
	if p.occupancy, err = p.spec.Occupancy(p.launch); err != nil {
		return err
	}
	if p.tiling, err = p.tile(); err != nil {
		return err
	}
	p.launch.Grid = kernel.Linear(p.tiling.blocks())
	return nil
}

func (p *Plan) blockWarps() int {
	if p.family == specialised {
		return 3 * groupWarps
	}
	return p.warps.volume()
}

// codeBytes is about the size of the compiled kernel, whose prologue and epilogue are unrolled.
func (p *Plan) codeBytes() int {
	const instrBytes, perSum, fixed, fixedHopper = 16, 3, 270, 500
	instructions := fixed + p.warpTile.volume()/p.instruction.volume()*len(p.instruction.steps) + perSum*p.registers.sums
	if p.family >= warpgroup {
		instructions += fixedHopper
	}
	for i := 0; p.family != specialised && i < len(p.inputs); i++ {
		o := &p.inputs[i]
		instructions += o.perWarp * (setUpPerLoad + p.config.Stages*(1+integersPerLoad)*o.vector/o.access)
	}
	for i := 0; p.problem.Activation == GELU && i < len(geluSteps); i++ {
		instructions += geluSteps[i].count * p.registers.sums * p.bandRows() / p.warpTile.M // one band's, which then loops
	}
	return instructions * instrBytes
}

func (p *Plan) stageBytes() int { return p.inputs[0].sharedBytes() + p.inputs[1].sharedBytes() }

func (p *Plan) sharedBytes() int {
	stages := p.config.Stages * p.stageBytes()
	if p.family == specialised {
		return stages + p.storeBufferBytes() + barrierSpace
	}
	return max(stages, p.warps.K*p.warps.M*p.bandRows()*p.bandPitch())
}
