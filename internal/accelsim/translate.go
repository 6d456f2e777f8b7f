package accelsim

import (
	_ "embed"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

// The cycles that Accel-Sim's pipeline adds to the latencies in its options.
const (
	unitStages     = 5 // issue, operand collection, dispatch and write-back
	l1Stages       = 4
	crossbarStages = 8
	dramStages     = 3
)

//go:embed base.toml
var baseSpec []byte

// defaults are Accel-Sim's own for the options that base.toml cannot express, because other options depend on them.
const defaults = `-gpgpu_n_clusters 10 -gpgpu_n_cores_per_cluster 3 -gpgpu_clock_domains 500:2000:2000:2000
	-gpgpu_num_int_units 0 -gpgpu_num_dp_units 0 -specialized_unit_1 0,0 -specialized_unit_2 0,0 -specialized_unit_3 0,0
	-specialized_unit_4 0,0 -trace_opcode_latency_initiation_int 4,1 -trace_opcode_latency_initiation_sp 4,1
	-trace_opcode_latency_initiation_dp 4,1 -trace_opcode_latency_initiation_sfu 4,1 -trace_opcode_latency_initiation_tensor 4,1
	-trace_opcode_latency_initiation_spec_op_1 4,4 -trace_opcode_latency_initiation_spec_op_2 4,4
	-trace_opcode_latency_initiation_spec_op_3 4,4 -trace_opcode_latency_initiation_spec_op_4 4,4
	-gpgpu_adaptive_cache_config 0 -icnt_in_buffer_limit 64 -gpgpu_dram_timing_opt 4:2:8:12:21:13:34:9:4:5:13:1:0:0`

// translator lays options over a spec. An option that is not given leaves the spec as it is.
type translator struct {
	values
	spec *gpu.Spec
}

// Spec returns the GPU that the options describe. Those that are not given keep their values from base,
// or Accel-Sim's defaults if base is nil.
func (o *Options) Spec(base *gpu.Spec) (*gpu.Spec, error) {
	under := Options{byName: map[string]word{}}
	if base == nil {
		if o.files > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(o.byName)), func(name string) bool { return name != "trace" }) {
			return nil, errors.New("the configuration files hold no option")
		}
		base = new(gpu.Spec)
		if err := errors.Join(specfile.Decode(base, "base.toml", baseSpec), under.readText("Accel-Sim's defaults", defaults)); err != nil {
			return nil, err
		}
	}
	spec, err := o.over(under, "").translate(base)
	if err != nil {
		return nil, err
	}
	impossible := specfile.CheckRanges(spec)
	if impossible == nil {
		return spec, nil
	}
	// The option at fault is one without which the spec is possible. Failing that, it is one that changes the fault.
	var suspects []string
	for _, name := range slices.Sorted(maps.Keys(o.byName)) {
		if other, err := o.over(under, name).translate(base); err != nil {
			continue
		} else if fault := specfile.CheckRanges(other); fault == nil {
			suspects = []string{name}
			break
		} else if fault.Error() != impossible.Error() {
			suspects = append(suspects, name)
		}
	}
	if len(suspects) == 0 {
		return nil, impossible
	}
	v := values{Options: o}
	v.failf(suspects[0], "is impossible: %w", impossible)
	return nil, v.err
}

// over lays the options, but for one, over others.
func (o *Options) over(under Options, leftOut string) *Options {
	all := maps.Clone(under.byName)
	for name, value := range o.byName {
		if name != leftOut {
			all[name] = value
		}
	}
	return &Options{byName: all}
}

func (o *Options) translate(base *gpu.Spec) (*gpu.Spec, error) {
	spec := *base
	t := translator{values{Options: o}, &spec}
	t.cores()
	t.units()
	t.sharedAndL1()
	t.l2()
	t.dram()
	t.addressMap()
	t.clocks()
	t.crossbar()
	return &spec, t.err
}

// Apply sets the limits and the flushing that the options ask of a run.
func (o *Options) Apply(run *replay.Options) error {
	v := values{Options: o}
	var cycles, completed int64
	v.long("gpgpu_max_cycle", &cycles)
	v.long("gpgpu_max_insn", &run.Limits.ThreadInstructions)
	v.long("gpgpu_max_cta", &run.Limits.Blocks)
	if v.long("gpgpu_max_completed_cta", &completed); completed > 0 && (run.Limits.Blocks == 0 || completed < run.Limits.Blocks) {
		run.Limits.Blocks = completed
	}
	run.Limits.Cycles = gpu.Cycle(cycles)
	run.FlushL2 = v.flag("gpgpu_flush_l2_cache", run.FlushL2)
	return v.err
}

func (t *translator) cores() {
	s := t.spec
	if perCluster := t.positive("gpgpu_n_cores_per_cluster", 1); t.ints("gpgpu_n_clusters", &s.GPCs) {
		s.SMs = s.GPCs * perCluster
	}
	s.ComputeCapability = 10*t.intOr("gpgpu_compute_capability_major", s.ComputeCapability/10) +
		t.intOr("gpgpu_compute_capability_minor", s.ComputeCapability%10)
	t.long("gpgpu_kernel_launch_latency", &s.Launch.LatencyCycles)
	t.ints("gpgpu_TB_launch_latency", &s.Launch.LatencyPerBlockCycles)
	const mostKernels, defaultKernels = 128, 32
	if !t.flag("gpgpu_concurrent_kernel_sm", s.Launch.MaxConcurrentKernels > 1) {
		s.Launch.MaxConcurrentKernels = 1
	} else {
		s.Launch.MaxConcurrentKernels = min(mostKernels, t.intOr("gpgpu_max_concurrent_kernel", max(defaultKernels, s.Launch.MaxConcurrentKernels)))
	}
	t.ints("gpgpu_num_sched_per_core", &s.SM.SubCores)
	t.ints("gpgpu_shader_cta", &s.SM.MaxBlocks)
	t.ints("gpgpu_shader_registers", &s.SM.Registers)
	if collectors := 0; t.ints("gpgpu_operand_collector_num_units_gen", &collectors) && collectors > 0 {
		s.SM.OperandPorts = max(1, collectors*t.positive("gpgpu_reg_file_port_throughput", 1)/max(1, s.SM.SubCores))
	}
	if name, given := t.text("gpgpu_scheduler"); given {
		s.SM.Scheduler = name
	}
	if threads, lanes := 0, 0; t.ints("gpgpu_shader_core_pipeline", &threads, &lanes) {
		if s.SM.MaxWarps = threads / kernel.WarpSize; lanes != kernel.WarpSize {
			t.failf("gpgpu_shader_core_pipeline", "must give warps %d threads, as traces do", kernel.WarpSize)
		}
	}
}

// timing reads a latency and an interval for some classes of instruction, and puts them on a unit.
func (t *translator) timing(option, unit string, classes ...*gpu.OpSpec) bool {
	var latency, interval int
	given := t.ints("trace_opcode_latency_initiation_"+option, &latency, &interval)
	for _, class := range classes {
		if given {
			*class = gpu.OpSpec{Unit: unit, LatencyCycles: latency + unitStages, IntervalCycles: float64(max(1, interval))}
		}
	}
	return given
}

// units follows Accel-Sim in which unit takes which class, and in what stands in for a unit that a GPU lacks.
func (t *translator) units() {
	ops, counts := &t.spec.Ops, &t.spec.Units
	t.ints("gpgpu_num_sp_units", &counts.FMA)
	t.ints("gpgpu_num_int_units", &counts.ALU)
	t.ints("gpgpu_num_dp_units", &counts.FP64)
	t.ints("gpgpu_num_sfu_units", &counts.SFU)
	t.ints("gpgpu_num_tensor_core_units", &counts.Tensor)
	intUnit, fp64Unit := "alu", "fp64"
	if counts.ALU == 0 {
		intUnit = "fma"
	}
	if counts.FP64 == 0 {
		fp64Unit = "sfu"
	}
	if t.timing("int", intUnit, &ops.Int, &ops.IntMul, &ops.Convert, &ops.Shuffle, &ops.SystemRead, &ops.Constant) {
		ops.Control = gpu.OpSpec{Unit: intUnit, LatencyCycles: 1 + unitStages, IntervalCycles: 1}
	}
	if t.timing("sp", "fma", &ops.FP32, &ops.FP32Select, &ops.FP16) {
		ops.FP16.IntervalCycles = max(1, math.Floor(ops.FP16.IntervalCycles/2))
	}
	t.timing("dp", fp64Unit, &ops.FP64)
	t.timing("sfu", "sfu", &ops.Special)
	if t.timing("tensor", "tensor", &ops.Tensor) {
		t.spec.Tensor = gpu.TensorSpec{}
	}
	if _, counted := t.byName["gpgpu_num_tensor_core_units"]; !counted && counts.Tensor == 1 {
		counts.Tensor = t.spec.SM.SubCores
	}
	t.specialised(1, "branch", &counts.Branch, &ops.Branch, ops.Int)
	t.specialised(2, "texture", &counts.Texture, &ops.Texture, ops.Int)
	t.specialised(3, "tensor", &counts.Tensor, &ops.Tensor, ops.Tensor)
	t.specialised(4, "uniform", &counts.Uniform, &ops.Uniform, ops.Int)
}

func (t *translator) specialised(index int, unit string, count *int, class *gpu.OpSpec, standIn gpu.OpSpec) {
	enabled, units := 1, *count
	if t.ints("specialized_unit_"+strconv.Itoa(index), &enabled, &units); enabled == 0 {
		*class = standIn
		return
	}
	if *count != 0 { // a unit that its own option has taken away stays away
		*count = units
	}
	if t.timing("spec_op_"+strconv.Itoa(index), unit, class) && unit == "tensor" {
		t.spec.Tensor = gpu.TensorSpec{}
	}
}

func (t *translator) clocks() {
	const name = "gpgpu_clock_domains"
	text, given := t.text(name)
	if !given {
		return
	}
	var mhz [4]float64 // core, crossbar, L2 and DRAM
	fields := list(text)
	for i := range mhz {
		if len(fields) == len(mhz) {
			mhz[i], _ = strconv.ParseFloat(fields[i], 64) // 0 on a fault
		}
		if !(mhz[i] > 0) {
			t.failf(name, "must be four clocks in MHz, as core:crossbar:L2:DRAM")
			return
		}
	}
	s := t.spec
	s.ClockMHz, s.DRAM.ClockMHz = mhz[0], mhz[3]
	s.Crossbar.BytesPerCycle = gpu.SectorBytes * min(1, mhz[1]/mhz[0]) / float64(t.positive("gpgpu_n_cores_per_cluster", 1))
	s.L2.BytesPerCycle = gpu.SectorBytes * min(mhz[1], mhz[2]) / mhz[0]
}

// crossbar gives an SM credit for its own buffer, its share of the slices' buffers, and what the wires can hold.
func (t *translator) crossbar() {
	s := t.spec
	if in := 0; t.ints("icnt_in_buffer_limit", &in) {
		slices := s.DRAM.Channels * s.L2.SlicesPerChannel
		s.Crossbar.Credits = in + (t.intOr("icnt_out_buffer_limit", in)+s.L2.LatencyCycles)*slices/max(1, s.SMs)
	}
}
