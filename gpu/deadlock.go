package gpu

import (
	"errors"
	"fmt"
	"slices"
)

var (
	errNoSM     = errors.New("work waits for SMs that are reserved")
	errNoSignal = errors.New("a kernel waits for a signal from another GPU, which only a job can send")
)

// deadlock explains why nothing can happen although work is left.
func (d *Device) deadlock() error {
	if slices.ContainsFunc(d.sms, (*sm).awaitsSignal) {
		return errNoSignal
	}
	for _, s := range d.sms {
		for _, b := range s.blocks {
			if w, what := b.stuck(); w != nil {
				g := b.tenant.grid
				return g.errorf("deadlock: warp %d of block %v waits at PC %#04x on %s", w.index, b.source.At, g.instrs[w.steps[w.at-1].Instr()].PC, what)
			}
		}
	}
	return errNoSM
}

// stuck returns a warp that waits, if there is one, and what for.
func (b *block) stuck() (*warp, string) {
	for _, m := range b.mbarriers {
		if m.gate.first != nil && m.offset == clusterBarrier {
			return m.gate.first, fmt.Sprintf("the cluster's barrier, where %d of %d blocks have arrived", m.expected-m.pending, m.expected)
		} else if m.gate.first != nil {
			return m.gate.first, fmt.Sprintf("the mbarrier at %#x, which lacks %d of %d arrivals and %d bytes", m.offset, m.pending, m.expected, m.bytes)
		}
	}
	for _, bar := range b.barriers {
		name := fmt.Sprint("barrier ", bar.id)
		if bar.id >= namedBarriers {
			name = fmt.Sprintf("the barrier for %d warps", bar.warps)
		}
		if bar.gate.first != nil {
			return bar.gate.first, fmt.Sprintf("%s, where %d of %d warps have arrived", name, bar.arrived, bar.needed(b))
		}
	}
	return nil, ""
}
