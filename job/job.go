// Package job runs a graph of kernels and communication on many GPUs and one clock.
//
// A [Job] is a list of steps, built in Go or read by [Load]. [Run] simulates its GPUs cycle by cycle beside the fabric,
// so transfers and kernels compete for L2, DRAM and SMs. No result depends on the number of threads.
package job

import (
	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/kernel"
)

// Job is steps on streams, with dependencies.
type Job struct {
	Name    string `toml:"name,omitempty"`
	Ranks   int    `toml:"ranks,omitempty"`   // unless the machine's placement says; 0 means one node's worth
	Library string `toml:"library,omitempty"` // unless the machine has one; empty means the system's
	Steps   []Step `toml:"step"`
}

// Step is one piece of work, which each of its ranks does. Exactly one of the fields from Trace to Compute is set.
type Step struct {
	Name string `toml:"name"`
	// Stream is where the step queues on each rank. Empty means "main".
	Stream string `toml:"stream,omitempty"`
	Turn   Turn   `toml:"turn,omitempty"`
	// After names steps that must have ended: on this rank if it runs them, and otherwise on all ranks that do.
	After []string `toml:"after,omitempty"`
	// Ranks run the step. With none, every member of its teams does.
	Ranks Ranks `toml:"ranks,omitempty"`
	// Teams are the groups within which the step communicates. They are listed, or else the job is cut into teams of
	// TeamSize ranks that lie TeamStride apart. With neither, the whole job is one team.
	Teams      []Ranks `toml:"teams,omitempty"`
	TeamSize   int     `toml:"team_size,omitempty"`
	TeamStride int     `toml:"team_stride,omitempty"`

	// Trace is a trace's path or example:NAME. In a path, {rank} stands for the rank's number.
	Trace      string      `toml:"trace,omitempty"`
	Kernels    Kernels     `toml:"-"`
	GEMM       *GEMM       `toml:"gemm,inline,omitempty"`
	Collective *Collective `toml:"collective,inline,omitempty"`
	Put        *Put        `toml:"put,inline,omitempty"`
	Get        *Get        `toml:"get,inline,omitempty"`
	FetchAdd   *FetchAdd   `toml:"fetch_add,inline,omitempty"`
	Wait       *Wait       `toml:"wait,inline,omitempty"`
	Copy       *Copy       `toml:"copy,inline,omitempty"`
	Compute    *Compute    `toml:"compute,inline,omitempty"`

	Origin string `toml:"-"` // where the step was written, for errors
}

// Turn says when a step may use its stream.
type Turn string

// The turns. Steps wait only for those of their stream that have the same turn.
const (
	InOrder   Turn = "in-order"   // after the one that is listed before it; the default
	WhenReady Turn = "when-ready" // one at a time, as their dependencies end
	Together  Turn = "together"   // without waiting for any
)

// Kernels builds a step's commands, which are the same on every rank. It may be called more than once.
// With [kernel.Builder.Put] and [kernel.Builder.Wait], the kernels communicate.
type Kernels func(m *Memory) []kernel.Command

// GEMM is C(M×N) = A(M×K) B(K×N), with the choices of [gemm.Problem].
type GEMM struct {
	M          int             `toml:"m"`
	N          int             `toml:"n"`
	K          int             `toml:"k"`
	Batch      int             `toml:"batch,omitempty"`
	Input      gemm.Type       `toml:"dtype,omitempty"`
	Output     gemm.Type       `toml:"out,omitempty"`
	Layout     gemm.Layout     `toml:"layout,omitempty"`
	Bias       bool            `toml:"bias,omitempty"`
	Activation gemm.Activation `toml:"activation,omitempty"`
	Residual   bool            `toml:"residual,omitempty"`
	// Kernel is as [gemm.ParseConfig] reads it. With none, [gemm.Search] picks one.
	Kernel string `toml:"kernel,omitempty"`
	// Buffers are shared between steps by name. One with no name is the step's own.
	A string `toml:"a,omitempty"`
	B string `toml:"b,omitempty"`
	C string `toml:"c,omitempty"`

	// To fuse communication, the rows are cut into a block for each rank of the team, as by a put to [Each].
	// With Wait, a tile starts once that signal says that its blocks of A have come.
	Wait string `toml:"wait,omitempty"`
	// With Send, a tile leaves as soon as it is computed: block i goes to that buffer on the rank i behind, which is
	// where block i of such a put comes from, and adds to Signal there.
	Send   string `toml:"send,omitempty"`
	Signal string `toml:"signal,omitempty"`
}

// Collective is one call by every member of each team.
type Collective struct {
	Op        collective.Op `toml:"op"`
	Bytes     Bytes         `toml:"bytes,omitempty"`     // as in [collective.Benchmark]
	Algorithm string        `toml:"algorithm,omitempty"` // as in [collective.Call]
	Root      int           `toml:"root,omitempty"`      // a broadcast's, counted within the team
	Src       string        `toml:"src,omitempty"`
	Dst       string        `toml:"dst,omitempty"`
	// SMs are taken from kernels while it runs. Nil means its channels, if the library launches a kernel.
	SMs *int `toml:"sms,omitempty"`
	// Steps with the same ID are one collective, which some ranks call in one and some in another. Empty means the name.
	ID string `toml:"id,omitempty"`
}

// Put writes to other ranks, and ends when they have the data.
type Put struct {
	To    Peer   `toml:"to"`
	Bytes Bytes  `toml:"bytes,omitempty"`
	Src   string `toml:"src,omitempty"`
	Dst   string `toml:"dst,omitempty"`
	// Signal names a counter on the target, which grows by the bytes that have arrived, or by 1 for a put of none.
	Signal string `toml:"signal,omitempty"`
}

// Get reads from other ranks.
type Get struct {
	From  Peer   `toml:"from"`
	Bytes Bytes  `toml:"bytes"`
	Src   string `toml:"src,omitempty"`
	Dst   string `toml:"dst,omitempty"`
}

// FetchAdd adds 1 to a counter on other ranks, one after another, and waits for each old value.
type FetchAdd struct {
	On     Peer   `toml:"on"`
	Signal string `toml:"signal,omitempty"`
}

// Wait ends when a signal on its own rank has reached a count.
type Wait struct {
	Signal string `toml:"signal"`
	Count  Bytes  `toml:"count,omitempty"` // 0 means all that the job's puts and GEMMs add to it
}

// Copy moves bytes from the host, or to it.
type Copy struct {
	Bytes  Bytes  `toml:"bytes"`
	Buffer string `toml:"buffer,omitempty"`
	ToHost bool   `toml:"to_host,omitempty"`
}

// Compute is work whose time is known. It competes with nothing.
type Compute struct {
	Time clock.Micros `toml:"us"`
	Host bool         `toml:"host,omitempty"` // it is the CPU's, and leaves the GPU idle
}
