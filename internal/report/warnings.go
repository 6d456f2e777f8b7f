package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warpline/warpline/gpu"
)

// Warnings sums kernels' warnings, so that each is given once for a run.
type Warnings struct {
	total  gpu.Warnings
	newest int
}

// Add takes one kernel's.
func (w *Warnings) Add(r *gpu.KernelResult) {
	t, more := &w.total, r.Warnings
	t.UnknownInstructions += more.UnknownInstructions
	t.UntimedTransfers += more.UntimedTransfers
	t.NullLanes += more.NullLanes
	t.MissingBlocks += more.MissingBlocks
	t.NewerBinary += more.NewerBinary
	t.UnknownOpcodes = slices.Compact(slices.Sorted(slices.Values(append(t.UnknownOpcodes, more.UnknownOpcodes...))))
	w.newest = max(w.newest, r.Launch.BinaryVersion)
}

// Lines has a sentence for each kind.
func (w *Warnings) Lines() (lines []string) {
	t := w.total
	add := func(count int64, text string) {
		if count > 0 {
			lines = append(lines, fmt.Sprintf("warning: %s %s", grouped(count), text))
		}
	}
	add(t.UnknownInstructions, "instruction(s) with an unknown opcode were timed as integer arithmetic: "+
		strings.Join(t.UnknownOpcodes[:min(len(t.UnknownOpcodes), 20)], ", "))
	add(int64(t.NewerBinary), fmt.Sprintf("kernel(s) have a binary version, up to %d, that is newer than the model, and were read as Hopper's", w.newest))
	add(t.UntimedTransfers, "TMA transfer(s) or mbarrier wait(s) are not timed, because only version 6 of the tracer records what they need")
	add(t.NullLanes, "active lane(s) had address 0, and made no access")
	add(t.MissingBlocks, "block(s) of the grid are not in the trace and did not run; if that is a surprise, the file is cut short")
	return lines
}
