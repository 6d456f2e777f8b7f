// Package findings reads a kernel's counters and says what holds it back, where, and what to try.
package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warpline/warpline/gpu"
)

// Kind names a finding for scripts.
type Kind string

// The kinds. Every kernel has one Limit, and the rest are faults.
const (
	Limit         Kind = "limit"
	Uncoalesced   Kind = "uncoalesced"
	BankConflicts Kind = "bank_conflicts"
	Divergence    Kind = "divergence"
	LongStalls    Kind = "long_stalls"
	Atomics       Kind = "atomics"
	LowOccupancy  Kind = "low_occupancy"
	LastWave      Kind = "last_wave"
	SmallGrid     Kind = "small_grid"
)

// Lift names an experiment that takes one limit away.
type Lift string

// The lifts of the GPU's limits, and of the code's.
const (
	LiftDRAM       Lift = "dram_bandwidth"
	LiftL2         Lift = "l2_bandwidth"
	LiftLatency    Lift = "memory_latency"
	LiftArithmetic Lift = "arithmetic"
	LiftLaunch     Lift = "launch"

	LiftCoalescing Lift = "coalescing"
	LiftConflicts  Lift = "bank_conflicts"
	LiftDivergence Lift = "divergence"
	LiftBarriers   Lift = "barriers"
	LiftAtomics    Lift = "atomics"
	LiftOccupancy  Lift = "occupancy"
	LiftLastWave   Lift = "last_wave"
)

// Finding is one thing to know about a kernel.
type Finding struct {
	Kind       Kind    `json:"kind"`
	Title      string  `json:"title"`
	Evidence   string  `json:"evidence"`
	Suggestion string  `json:"suggestion"`
	PCs        []Place `json:"pcs,omitempty"` // the worst few
	// AtStake is a guess, from the counters alone, at the share of the kernel's time that mending a fault would save.
	AtStake float64 `json:"at_stake,omitempty"`
	// Lift is the experiment that measures the gain, if there is one, and SpeedUp its outcome once it has been run.
	Lift    Lift    `json:"lift,omitempty"`
	SpeedUp float64 `json:"speed_up,omitempty"`
	// Faulty is every PC that has the fault.
	Faulty []uint64 `json:"-"`
}

// Gain is the share of the kernel's time that the finding is worth: as measured, or else as guessed.
func (f Finding) Gain() float64 {
	if f.SpeedUp > 0 {
		return 1 - 1/f.SpeedUp
	}
	return f.AtStake
}

// Place is an instruction that has a fault.
type Place struct {
	PC       uint64 `json:"pc"`
	Line     int    `json:"line,omitempty"`
	Opcode   string `json:"opcode"`
	Evidence string `json:"evidence"`
}

func (p Place) String() string {
	line := ""
	if p.Line > 0 {
		line = fmt.Sprintf(" (line %d)", p.Line)
	}
	return fmt.Sprintf("%04x%s %s: %s", p.PC, line, p.Opcode, p.Evidence)
}

// Diagnosis is all that was found in one launch.
type Diagnosis struct {
	// Limit is a resource, "launch", "other kernels" or "latency".
	Limit    string    `json:"limit"`
	Findings []Finding `json:"findings"` // the limit, and then the faults from the costliest
	Usage    []Use     `json:"usage"`    // from the busiest
}

// Diagnose needs a result that has all its instructions.
func Diagnose(spec *gpu.Spec, result *gpu.KernelResult) Diagnosis {
	k := newSubject(spec, result)
	d := Diagnosis{Usage: k.usage}
	var limit Finding
	d.Limit, limit = k.limit()
	d.Findings = []Finding{limit}
	for _, find := range [...]func() *Finding{k.uncoalesced, k.bankConflicts, k.divergence, k.atomics, k.longStalls, k.lowOccupancy, k.lastWave, k.smallGrid} {
		if f := find(); f != nil {
			f.AtStake = rounded(min(1, f.AtStake) * k.workShare)
			d.Findings = append(d.Findings, *f)
		}
	}
	d.rank()
	return d
}

// Measured records a lift's speed-up on the findings that it tests, and ranks them again.
func (d *Diagnosis) Measured(lift Lift, speedUp float64) {
	for i := range d.Findings {
		if d.Findings[i].Lift == lift {
			d.Findings[i].SpeedUp = speedUp
		}
	}
	d.rank()
}

func (d *Diagnosis) rank() {
	slices.SortStableFunc(d.Findings[1:], func(a, b Finding) int { return cmp.Compare(b.Gain(), a.Gain()) })
}
