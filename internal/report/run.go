// Package report writes results for people and for their scripts.
package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/findings"
	"github.com/warpline/warpline/internal/whatif"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

// Run is the result of `warpline run`.
type Run struct {
	Stamp
	Workload string        `json:"workload"`
	GPU      string        `json:"gpu"`
	ClockMHz float64       `json:"clock_mhz"`
	Kernels  []Kernel      `json:"kernels"`
	Timing   replay.Timing `json:"timing"`
	// Stopped says why the run ended early, if it did.
	Stopped string           `json:"stopped,omitempty"`
	WhatIf  []whatif.Outcome `json:"what_if,omitempty"`
	Options Options          `json:"options"`
	Spec    *gpu.Spec        `json:"spec"`
	Host    Host             `json:"host"`
}

// Options is what a run was asked to do, besides its spec and its repeats.
type Options struct {
	Kernels     string `json:"kernels,omitempty"`
	WarmSkipped bool   `json:"warm_skipped,omitempty"`
	FlushL2     bool   `json:"flush_l2,omitempty"`
	replay.Limits
}

// Host is what the simulation itself took. It is the only part of a result that differs from run to run.
type Host struct {
	Seconds float64 `json:"seconds"`
}

// Launch describes a kernel as it was launched.
type Launch struct {
	Number      int        `json:"number"`
	Name        string     `json:"name"`
	MangledName string     `json:"mangled_name"`
	Stream      uint64     `json:"stream"`
	Grid        kernel.Dim `json:"grid"`
	Block       kernel.Dim `json:"block"`
	Registers   int        `json:"registers"`
	SharedBytes int        `json:"shared_bytes"`
	// Short is the name for a table.
	Short string `json:"-"`
}

// Kernel is one launch and its result.
type Kernel struct {
	Launch
	Cut    bool          `json:"cut,omitempty"`
	Timing replay.Spread `json:"timing"`
	*gpu.KernelResult
	findings.Diagnosis
	WhatIf []Gain `json:"what_if,omitempty"`
}

// Gain is what lifting one limit does for one launch.
type Gain struct {
	Lift    findings.Lift `json:"lift"`
	SpeedUp float64       `json:"speed_up"`
}

// AddWhatIf takes in what was measured, for the run and for each launch, with the largest gains first.
func (r *Run) AddWhatIf(outcomes []whatif.Outcome) {
	r.WhatIf = slices.SortedStableFunc(slices.Values(outcomes), func(a, b whatif.Outcome) int { return cmp.Compare(b.SpeedUp, a.SpeedUp) })
	for i := range r.Kernels {
		k := &r.Kernels[i]
		for _, o := range outcomes {
			if speedUp, ok := o.ByLaunch[k.Number]; ok {
				k.WhatIf = append(k.WhatIf, Gain{o.Lift, speedUp})
				k.Measured(o.Lift, speedUp)
			}
		}
		slices.SortStableFunc(k.WhatIf, func(a, b Gain) int { return cmp.Compare(b.SpeedUp, a.SpeedUp) })
	}
}

// Names demangles each name once: a program launches the same few kernels again and again.
type Names map[string]struct{ full, short string }

// maxNameBits caps a demangled name at 64 KiB, since substitutions can make it grow exponentially.
const maxNameBits = 16

// Describe names a launch.
func (n Names) Describe(number int, l kernel.Launch) Launch {
	name, known := n[l.Name]
	if !known {
		name.full, name.short = demangle.Filter(l.Name, demangle.MaxLength(maxNameBits)), ShortName(l.Name)
		n[l.Name] = name
	}
	return Launch{number, name.full, l.Name, l.Stream, l.Grid, l.Block, l.Registers, l.SharedBytes, name.short}
}

// NewKernel diagnoses a result. It keeps the given number of instructions, those that stalled longest, or all if that
// is negative.
func NewKernel(spec *gpu.Spec, k replay.Kernel, names Names, pcs int) Kernel {
	result := *k.KernelResult
	if pcs >= 0 {
		order, stalled := make([]int, len(k.PCs)), make([]int64, len(k.PCs))
		for i := range k.PCs {
			order[i], stalled[i] = i, k.PCs[i].Stalls.Total()
		}
		slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(stalled[b], stalled[a]), a-b) })
		result.PCs = make([]gpu.PCResult, min(pcs, len(order)))
		for i := range result.PCs {
			result.PCs[i] = k.PCs[order[i]]
		}
	}
	return Kernel{Launch: names.Describe(k.Number, k.Launch), Cut: k.Cut, Timing: k.Timing, KernelResult: &result,
		Diagnosis: findings.Diagnose(spec, k.KernelResult)}
}

// ShortName drops a function's parameters and template arguments, which can run to thousands of characters.
func ShortName(mangled string) string {
	const most = 48
	name := demangle.Filter(mangled, demangle.NoParams, demangle.NoTemplateParams, demangle.MaxLength(maxNameBits))
	name = Printable(strings.ReplaceAll(name, "(anonymous namespace)::", ""))
	if runes := []rune(name); len(runes) > most {
		return "…" + string(runes[len(runes)-most+1:])
	}
	return name
}
