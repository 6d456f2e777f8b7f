package gpu

import "github.com/warpline/warpline/gpu/policy"

// Spec is every number of a GPU. Cycles are core cycles unless a key says otherwise.
type Spec struct {
	Extends           string  `toml:"extends,omitempty" comment:"a preset or file that gives every key that this one leaves out"`
	Name              string  `toml:"name"`
	Description       string  `toml:"description"`
	ComputeCapability int     `toml:"compute_capability" range:"0,999" comment:"80 for sm_80"`
	ClockMHz          float64 `toml:"clock_mhz" range:"1,100000"`
	SustainedClockMHz float64 `toml:"sustained_clock_mhz" range:"0,100000" comment:"to which the power limit brings the SMs while all their multipliers are busy; 0 if it never does; only gemm uses it"`
	PowerWindowUS     float64 `toml:"power_window_us" range:"0,1e9" comment:"a kernel that runs this long feels half of that drop; 0 if every kernel feels all of it"`
	SMs               int     `toml:"sms" range:"1,4096"`
	GPCs              int     `toml:"gpcs" range:"1,4096" comment:"pairs of SMs are dealt to them in turn"`

	Launch   LaunchSpec   `toml:"launch"`
	SM       SMSpec       `toml:"sm"`
	Units    UnitCounts   `toml:"units" comment:"how many of each an SM has; its sub-cores share them equally"`
	Ops      OpSpecs      `toml:"ops" comment:"for each class of instruction: its unit, the cycles to a dependent instruction, and the cycles it occupies the unit"`
	Tensor   TensorSpec   `toml:"tensor" comment:"multiply-adds a cycle in one tensor unit; with 0, ops.tensor holds for every shape"`
	Async    AsyncSpec    `toml:"async" comment:"Hopper's transfers, mbarriers and clusters"`
	Shared   SharedSpec   `toml:"shared"`
	L1       L1Spec       `toml:"l1"`
	Crossbar CrossbarSpec `toml:"crossbar"`
	L2       L2Spec       `toml:"l2"`
	DRAM     DRAMSpec     `toml:"dram"`
	Map      MapSpec      `toml:"map" comment:"where addresses live"`
	Host     HostSpec     `toml:"host"`
	RDMA     RDMASpec     `toml:"rdma" comment:"the port through which other GPUs and the NIC reach L2"`
}

// LaunchSpec is how kernels and blocks start.
type LaunchSpec struct {
	LatencyCycles         int64   `toml:"latency_cycles" range:"0,1e12" comment:"from a launch to its first block"`
	LatencyPerBlockCycles int     `toml:"latency_per_block_cycles" range:"0,1e6" comment:"added to that for each block of the grid"`
	CodePrefetchBytes     int     `toml:"code_prefetch_bytes" range:"0,1e9" comment:"of instructions that come with each trip to DRAM, when a kernel that knows its size first runs; 0 if that takes no time"`
	BlockLatencyCycles    int     `toml:"block_latency_cycles" range:"1,1e9" comment:"from a block's dispatch, or the last instruction of the one that it replaces, to its first instruction"`
	BlockIntervalCycles   float64 `toml:"block_interval_cycles" range:"0,1e6" comment:"between two blocks in one GPC"`
	MaxConcurrentKernels  int     `toml:"max_concurrent_kernels" range:"1,128" comment:"1 runs kernels one by one, whatever their streams"`
	Dispatch              string  `toml:"dispatch" comment:"round-robin or least-loaded"`
}

// SMSpec is a streaming multiprocessor's capacity and issue logic.
type SMSpec struct {
	SubCores            int     `toml:"sub_cores" range:"1,64" comment:"each issues one instruction a cycle"`
	MaxWarps            int     `toml:"max_warps" range:"1,64"`
	MaxBlocks           int     `toml:"max_blocks" range:"1,4096"`
	Registers           int     `toml:"registers" range:"1,1e9"`
	RegisterGranularity int     `toml:"register_granularity" range:"1,256" comment:"a thread's registers are rounded up to a multiple of this"`
	Scheduler           string  `toml:"scheduler" comment:"lrr, gto, or gty (greedy, then youngest)"`
	BarrierCycles       int     `toml:"barrier_cycles" range:"1,1e9" comment:"from the last warp's arrival until all go on"`
	JumpCycles          int     `toml:"jump_cycles" range:"1,1e6" comment:"from a taken branch to the warp's next instruction"`
	OperandPorts        int     `toml:"operand_ports" range:"0,1024" comment:"register reads, writes and dispatches that a sub-core manages in a cycle; 0 for no limit"`
	BlockDrift          float64 `toml:"block_drift" range:"0,1" comment:"the share of their work by which blocks that take turns on an SM drift apart; only gemm's scaled times use it"`
	MemoryQueue         int     `toml:"memory_queue" range:"1,1024" comment:"memory instructions that a sub-core can have waiting"`
}

// UnitCounts is how many execution units of each kind an SM has.
type UnitCounts struct {
	ALU     int `toml:"alu" range:"0,1024"`
	FMA     int `toml:"fma" range:"0,1024"`
	FP64    int `toml:"fp64" range:"0,1024"`
	SFU     int `toml:"sfu" range:"0,1024"`
	Tensor  int `toml:"tensor" range:"0,1024"`
	Uniform int `toml:"uniform" range:"0,1024"`
	Branch  int `toml:"branch" range:"0,1024"`
	Texture int `toml:"texture" range:"0,1024"`
	Misc    int `toml:"misc" range:"0,1024"`
}

// OpSpec is the timing of one class of instruction.
type OpSpec struct {
	Unit           string  `toml:"unit"`
	LatencyCycles  int     `toml:"latency_cycles" range:"1,1e9"`
	IntervalCycles float64 `toml:"interval_cycles" range:"1,1e6"`
}

// OpSpecs has an entry for each [sass.Class] but Memory.
type OpSpecs struct {
	Int        OpSpec `toml:"int,inline"`
	IntMul     OpSpec `toml:"int_mul,inline"`
	FP32       OpSpec `toml:"fp32,inline"`
	FP32Select OpSpec `toml:"fp32_select,inline"`
	FP16       OpSpec `toml:"fp16,inline"`
	FP64       OpSpec `toml:"fp64,inline"`
	Special    OpSpec `toml:"special,inline"`
	Convert    OpSpec `toml:"convert,inline"`
	Shuffle    OpSpec `toml:"shuffle,inline"`
	SystemRead OpSpec `toml:"system_read,inline"`
	Constant   OpSpec `toml:"constant,inline"`
	Uniform    OpSpec `toml:"uniform,inline"`
	Branch     OpSpec `toml:"branch,inline"`
	Texture    OpSpec `toml:"texture,inline"`
	Tensor     OpSpec `toml:"tensor,inline"`
	Control    OpSpec `toml:"control,inline"`
}

// TensorSpec is the rate of a tensor unit by input type. With a rate, an instruction occupies the unit for its
// multiply-adds over that rate, and ops.tensor's latency comes on top.
type TensorSpec struct {
	F16       int     `toml:"f16" range:"0,1e6" comment:"summed in f16"`
	F16F32    int     `toml:"f16_f32" range:"0,1e6" comment:"f16 or bf16, summed in f32"`
	TF32      int     `toml:"tf32" range:"0,1e6"`
	F64       int     `toml:"f64" range:"0,1e6"`
	FP8       int     `toml:"fp8" range:"0,1e6"`
	Int8      int     `toml:"int8" range:"0,1e6" comment:"narrower integers go faster in proportion"`
	WarpShare float64 `toml:"warp_share" range:"0,1" comment:"of these rates that a single warp's MMA reaches, where warpgroups have their own; 0 means all"`
}

// AsyncSpec is the latencies of the parts that work behind the warps' backs.
type AsyncSpec struct {
	TransferCycles int `toml:"transfer_cycles" range:"0,1e9" comment:"what a TMA transfer takes beyond a load"`
	MbarrierCycles int `toml:"mbarrier_cycles" range:"1,1e9" comment:"from an arrival or a check to the warp that goes on"`
	ClusterCycles  int `toml:"cluster_cycles" range:"1,1e9" comment:"from one SM to another in its GPC"`
}

// SharedSpec is an SM's shared memory.
type SharedSpec struct {
	SizeBytes        int   `toml:"size_bytes" range:"0,1e9" comment:"the most that an SM's blocks can hold"`
	CarveoutsKiB     []int `toml:"carveouts_kib" comment:"the sizes that can be taken out of l1.size_kib; none if the two are separate"`
	ReservedBytes    int   `toml:"reserved_bytes" range:"0,1e6" comment:"added to every block"`
	GranularityBytes int   `toml:"granularity_bytes" range:"1,1e6"`
	Banks            int   `toml:"banks" range:"1,256" comment:"each 4 bytes wide"`
	ExtraPassCycles  int   `toml:"extra_pass_cycles" range:"0,1e3" comment:"that each pass over the banks takes beyond one, where the data path is narrower than they are"`
	LatencyCycles    int   `toml:"latency_cycles" range:"1,1e9" comment:"from a load to its use, with no conflict"`
}

// MissSpec bounds the misses that a cache can have open.
type MissSpec struct {
	MSHRs      int `toml:"mshrs" range:"4,1e9" comment:"sectors that can be on their way"`
	MSHRMerges int `toml:"mshr_merges" range:"1,8192" comment:"requests that can wait for one such sector"`
}

// L1Spec is an SM's data cache, which writes through.
type L1Spec struct {
	SizeKiB             int    `toml:"size_kib" range:"0,65536" comment:"before the shared-memory carve-out"`
	Sets                int    `toml:"sets" range:"1,65536"`
	HashedSets          bool   `toml:"hashed_sets" comment:"if true, no stride keeps to a few sets"`
	LatencyCycles       int    `toml:"latency_cycles" range:"1,1e9" comment:"from a load to its use, on a hit"`
	BypassLatencyCycles int    `toml:"bypass_latency_cycles" range:"1,1e9" comment:"in place of that, for an access that skips L1"`
	BytesPerCycle       int    `toml:"bytes_per_cycle" range:"32,128"`
	CachesGlobal        bool   `toml:"caches_global" comment:"if false, only local memory is cached"`
	CachesStreaming     bool   `toml:"caches_streaming" comment:"if true, the BYPASS modifier is ignored"`
	WriteAllocate       bool   `toml:"write_allocate"`
	KeepsAcrossKernels  bool   `toml:"keeps_across_kernels"`
	Replacement         string `toml:"replacement" comment:"lru or fifo"`
	MissSpec
}

// CrossbarSpec is an SM's port to L2.
type CrossbarSpec struct {
	BytesPerCycle      float64 `toml:"bytes_per_cycle" range:"0.125,4096" comment:"for one SM, in each direction"`
	HeadOfLineBlocking bool    `toml:"head_of_line_blocking" comment:"if true, a port has one queue for all destinations"`
	Credits            int     `toml:"credits" range:"4,1e9" comment:"sectors that one SM can have unanswered"`
}

// L2Spec is the cache that all SMs share.
type L2Spec struct {
	SizeKiB          int     `toml:"size_kib" range:"1,2097152" comment:"of all slices together"`
	SlicesPerChannel int     `toml:"slices_per_channel" range:"1,64"`
	Ways             int     `toml:"ways" range:"1,16384"`
	LatencyCycles    int     `toml:"latency_cycles" range:"1,1e9" comment:"what a hit here adds to an L1 hit, the crossbar included"`
	BytesPerCycle    float64 `toml:"bytes_per_cycle" range:"0.125,4096" comment:"for one slice"`
	RequestCycles    float64 `toml:"request_cycles" range:"0,1e6" comment:"the least time that a slice takes over a request, however few its sectors"`
	InputQueue       int     `toml:"input_queue" range:"0,1e9" comment:"sectors that can wait at a slice before it stops taking more; 0 for no limit"`
	InputCycles      int     `toml:"input_cycles" range:"0,1e9" comment:"the part of the latency that lies between that stop and the queue"`
	MissQueue        int     `toml:"miss_queue" range:"1,1e9" comment:"requests of one slice that can wait for room in DRAM's queue"`
	WriteThrough     bool    `toml:"write_through"`
	Split            bool    `toml:"split" comment:"if true, an SM reads through its own half of L2, which keeps copies of the other half's lines"`
	FarCycles        int     `toml:"far_cycles" range:"0,1e9" comment:"what a read from the other half adds"`
	FarBytesPerCycle float64 `toml:"far_bytes_per_cycle" range:"0,4096" comment:"between the halves, for one channel; 0 for no limit"`
	Replacement      string  `toml:"replacement" comment:"lru or fifo"`
	MissSpec
}

// DRAMSpec is the device memory.
type DRAMSpec struct {
	Channels      int        `toml:"channels" range:"1,1024"`
	ClockMHz      float64    `toml:"clock_mhz" range:"1,100000" comment:"of commands"`
	BytesPerClock float64    `toml:"bytes_per_clock" range:"0.125,4096" comment:"for one channel"`
	Banks         int        `toml:"banks" range:"1,64" comment:"in one channel"`
	BankGroups    int        `toml:"bank_groups" range:"1,64"`
	GroupsByHigh  bool       `toml:"groups_by_high_bits" comment:"if true, neighbouring banks share a group"`
	LatencyCycles int        `toml:"latency_cycles" range:"0,1e9" comment:"what a miss in L2 adds besides the timings below"`
	RefreshShare  float64    `toml:"refresh_share" range:"0,0.9" comment:"of the bus's time that refresh takes"`
	Queue         int        `toml:"queue" range:"1,1e9" comment:"entries that the scheduler chooses among: one a sector read or a line written"`
	MaxInFlight   int        `toml:"max_in_flight" range:"1,1e9" comment:"such entries between entering the queue and their answer"`
	Scheduler     string     `toml:"scheduler" comment:"fr-fcfs or fcfs"`
	Timing        DRAMTiming `toml:"timing" comment:"in DRAM clocks"`
}

// DRAMTiming is the least time between DRAM commands, in DRAM clocks.
type DRAMTiming struct {
	CCD         float64 `toml:"ccd" range:"0,1e6" comment:"sector to sector"`
	CCDL        float64 `toml:"ccdl" range:"0,1e6" comment:"the same, within a bank group"`
	RRD         float64 `toml:"rrd" range:"0,1e6" comment:"activate to activate"`
	RC          float64 `toml:"rc" range:"0,1e6" comment:"the same, within a bank"`
	RCD         float64 `toml:"rcd" range:"0,1e6" comment:"activate to read"`
	RAS         float64 `toml:"ras" range:"0,1e6" comment:"activate to precharge"`
	RP          float64 `toml:"rp" range:"0,1e6" comment:"precharge to activate"`
	CL          float64 `toml:"cl" range:"0,1e6" comment:"read to data"`
	WL          float64 `toml:"wl" range:"0,1e6" comment:"write to data"`
	WR          float64 `toml:"wr" range:"0,1e6" comment:"written data to precharge"`
	RTP         float64 `toml:"rtp" range:"0,1e6" comment:"read to precharge"`
	ReadToWrite float64 `toml:"read_to_write" range:"0,1e6"`
	WriteToRead float64 `toml:"write_to_read" range:"0,1e6"`
}

// MapSpec is the address map. See [policy.Geometry].
type MapSpec struct {
	Policy          string      `toml:"policy" comment:"hash, or Accel-Sim's linear, xor or ipoly"`
	InterleaveBytes int         `toml:"interleave_bytes" range:"128,1073741824"`
	Layout          string      `toml:"layout" comment:"an address's low bits within its channel, highest first: Row, Bank or Column"`
	SetHash         policy.Hash `toml:"set_hash" comment:"linear, xor or ipoly; the hash policy has its own"`
	BankHash        policy.Hash `toml:"bank_hash" comment:"likewise"`
}

// HostSpec is the link to the CPU.
type HostSpec struct {
	GBPerSecond   float64 `toml:"gb_per_second" range:"0.001,1e6" comment:"of a copy to the device"`
	CopyLatencyUS float64 `toml:"copy_latency_us" range:"0,1e6" comment:"added to each copy"`
	LaunchGapUS   float64 `toml:"launch_gap_us" range:"0,1e6" comment:"the idle time on a stream before each kernel"`
	CopiesFillL2  bool    `toml:"copies_fill_l2"`
}

// RDMASpec is the RDMA port.
type RDMASpec struct {
	Links   int `toml:"links" range:"1,1024" comment:"to the crossbar, each like an SM's; rounded up to an even number"`
	Credits int `toml:"credits" range:"4,1e7" comment:"sectors that it can have unanswered"`
}
