package gpu

import (
	"fmt"

	"github.com/warpline/warpline/kernel"
)

// footprint is what blocks take of an SM.
type footprint struct{ warps, registers, sharedBytes int }

func (f footprint) plus(other footprint, times int) footprint {
	return footprint{f.warps + times*other.warps, f.registers + times*other.registers, f.sharedBytes + times*other.sharedBytes}
}

func (s *Spec) footprint(l kernel.Launch) footprint {
	warps := l.WarpsPerBlock()
	return footprint{
		warps:       warps,
		registers:   warps * kernel.WarpSize * roundUp(l.Registers, s.SM.RegisterGranularity),
		sharedBytes: roundUp(l.SharedBytes+s.Shared.ReservedBytes, s.Shared.GranularityBytes),
	}
}

// Occupancy says how many of a launch's blocks one SM holds, and what stops it holding more. It fails if that is none.
func (s *Spec) Occupancy(l kernel.Launch) (Occupancy, error) {
	if min(l.Grid.X, l.Grid.Y, l.Grid.Z, l.Block.X, l.Block.Y, l.Block.Z) < 1 || min(l.Registers, l.SharedBytes) < 0 {
		return Occupancy{}, fmt.Errorf("a grid of (%v) blocks of (%v) threads is no launch", l.Grid, l.Block)
	}
	if err := s.checkCluster(l); err != nil {
		return Occupancy{}, err
	}
	needs := s.footprint(l)
	o := Occupancy{BlocksPerSM: s.SM.MaxBlocks, Limit: "blocks"}
	for _, r := range []struct {
		limit, what, key string
		need, have       int
	}{
		{"shared", "bytes of shared memory", "shared.size_bytes", needs.sharedBytes, s.Shared.SizeBytes},
		{"registers", "registers", "sm.registers", needs.registers, s.SM.Registers},
		{"warps", "warps", "sm.max_warps", needs.warps, s.SM.MaxWarps},
	} {
		if r.need > r.have {
			return Occupancy{}, fmt.Errorf("a block fits no SM: it needs %d %s, but %s is %d", r.need, r.what, r.key, r.have)
		}
		if r.need > 0 && r.have/r.need <= o.BlocksPerSM {
			o.BlocksPerSM, o.Limit = r.have/r.need, r.limit
		}
	}
	o.Theoretical = float64(o.BlocksPerSM*needs.warps) / float64(s.SM.MaxWarps)
	return o, nil
}

// gpcOf deals SMs out in pairs, as hardware has them.
func (s *Spec) gpcOf(sm int) int { return sm / min(2, ceilDiv(s.SMs, s.GPCs)) % s.GPCs }

func (s *Spec) checkCluster(l kernel.Launch) error {
	c, largest := l.Cluster, 0
	if c == (kernel.Dim{}) || c == kernel.Linear(1) {
		return nil
	}
	for sm := range s.SMs {
		if s.gpcOf(sm) == 0 {
			largest++
		}
	}
	if min(c.X, c.Y, c.Z) < 1 || max(c.X, c.Y, c.Z) > largest || c.Size() > largest {
		return fmt.Errorf("a cluster of (%v) blocks fits no GPC: with sms at %d and gpcs at %d, the largest has %d SMs", c, s.SMs, s.GPCs, largest)
	}
	return nil
}

// split divides an SM's memory as the driver does: the least shared memory that holds the blocks, and the rest as L1.
func (s *Spec) split(sharedBytes int) (carveout, l1Ways int) {
	for _, kib := range s.Shared.CarveoutsKiB {
		if kib<<10 >= sharedBytes {
			return min(kib<<10, s.Shared.SizeBytes), s.l1Ways(kib << 10)
		}
	}
	return s.Shared.SizeBytes, s.l1Ways(0)
}
