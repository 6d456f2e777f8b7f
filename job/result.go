package job

import (
	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/replay"
)

// Result is what a job took. All but Timing describes its last run. Times count from the common start.
type Result struct {
	Name   string        `json:"name"`
	Time   clock.Micros  `json:"time_us"` // to the last rank's end
	Timing replay.Spread `json:"timing"`  // of that, over the runs that count
	// Simulated lists the ranks whose GPUs were simulated in full. With StandIns, they stand for others as well.
	Simulated []int `json:"simulated"`
	StandIns  bool  `json:"stand_ins"`

	Ranks []RankResult `json:"ranks"`
	Steps []StepResult `json:"steps"`
	// CriticalPath covers the whole time, in order: each span is what the end of the job was waiting for.
	CriticalPath []Span `json:"critical_path"`

	// With [Options.Spans], each step on each rank, by step and then by rank.
	Spans []Span `json:"spans,omitempty"`
	// With [Options.MaxFlows], one in every FlowsOneIn of the transfers of data between ranks, in order of arrival.
	Flows      []Flow `json:"flows,omitempty"`
	FlowsOneIn int    `json:"flows_one_in,omitempty"`

	Machine Machine `json:"-"` // with its defaults filled in
}

// RankResult is how one rank spent its time, which is the sum of Compute, Exposed and Idle.
type RankResult struct {
	Rank int          `json:"rank"`
	Node int          `json:"node"`
	Time clock.Micros `json:"time_us"` // to the end of its last step
	// Compute is the time with kernels at work, and Overlapped the part of it with communication or a copy under way too.
	Compute    clock.Micros `json:"compute_us"`
	Overlapped clock.Micros `json:"overlapped_us"`
	// Exposed is the time with only communication or copies, and that in which all kernels waited for signals.
	Exposed clock.Micros `json:"exposed_us"`
	Idle    clock.Micros `json:"idle_us"` // it waited for its CPU or for other ranks' steps

	// Model is the rank whose GPU was simulated for this one: itself, a stand-in, or -1 if none was needed.
	Model    int               `json:"model"`
	Sent     Messages          `json:"sent"`
	Received Messages          `json:"received"`
	RDMA     *gpu.RDMACounters `json:"rdma,omitempty"` // if its own GPU was simulated
}

// Messages is a rank's traffic with other ranks in one direction, flags and signals included.
type Messages struct {
	Count       int          `json:"messages"`
	Bytes       int          `json:"bytes"`
	MeanLatency clock.Micros `json:"mean_latency_us"` // from issue to arrival
}

// Kind says what a step does.
type Kind string

// The kinds of step.
const (
	KindTrace      Kind = "trace"
	KindKernels    Kind = "kernels"
	KindGEMM       Kind = "gemm"
	KindCompute    Kind = "compute"
	KindHost       Kind = "host" // [Compute] on the CPU
	KindCollective Kind = "collective"
	KindPut        Kind = "put"
	KindGet        Kind = "get"
	KindFetchAdd   Kind = "fetch_add"
	KindWait       Kind = "wait"
	KindCopy       Kind = "copy"
)

// StepResult sums up one step over its ranks.
type StepResult struct {
	Name   string       `json:"name"`
	Kind   Kind         `json:"kind"`
	Stream string       `json:"stream"`
	Ranks  int          `json:"ranks"`
	Start  clock.Micros `json:"start_us"` // the first
	End    clock.Micros `json:"end_us"`   // the last
	Mean   clock.Micros `json:"mean_us"`  // from start to end on one rank
	// Critical is its part of the critical path.
	Critical clock.Micros `json:"critical_us"`

	Collective *CollectiveResult `json:"collective,omitempty"`
	GEMMKernel string            `json:"gemm_kernel,omitempty"`
	// Kernels are the launches of the first simulated rank to start the step. Their cycles are that GPU's own.
	Kernels []Kernel `json:"kernels,omitempty"`
}

// CollectiveResult is how a collective was carried out.
type CollectiveResult struct {
	Op collective.Op `json:"op"`
	collective.Plan
	SMs int `json:"sms"`
}

// Kernel is one launch.
type Kernel struct {
	Name string `json:"name"`
	*gpu.KernelResult
}

// Span is a stretch of one step on one rank.
type Span struct {
	Step  int          `json:"step"` // an index into [Result.Steps]
	Rank  int          `json:"rank"`
	Start clock.Micros `json:"start_us"`
	End   clock.Micros `json:"end_us"`
}

// Flow is one transfer, from its issue to its arrival.
type Flow struct {
	Step  int          `json:"step"`
	From  int          `json:"from"`
	To    int          `json:"to"`
	Bytes int          `json:"bytes"`
	Start clock.Micros `json:"start_us"`
	End   clock.Micros `json:"end_us"`
}
