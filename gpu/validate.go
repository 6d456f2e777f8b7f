package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/specfile"
)

const (
	maxWays       = 16384
	maxSlices     = 4096
	maxLayoutBits = 64
	maxL1TotalKiB = 2 << 20
	// leastRate keeps the times that follow from a rate within a tick's range.
	leastRate = 0.001
)

// Validate refuses a spec that describes no possible GPU, naming the key. The spec may name the given policies besides
// the built-in ones.
func (s *Spec) Validate(policies ...policy.Policy) error {
	if err := specfile.CheckRanges(s); err != nil {
		return err
	}
	for _, op := range s.Ops.byClass() {
		if _, ok := op.unit(); !ok {
			return fmt.Errorf("ops.%s.unit is %q, but must be one of %s", op.key, op.Unit, strings.Join(unitNames, ", "))
		}
	}
	if err := s.checkShapes(); err != nil {
		return err
	}
	_, err := s.resolvePolicies(policies)
	return err
}

func (s *Spec) checkShapes() error {
	hashes := []policy.Hash{policy.Linear, policy.XOR, policy.IPoly}
	carveouts := s.Shared.CarveoutsKiB
	switch {
	case !slices.IsSorted(carveouts) || len(carveouts) > 0 && carveouts[0] < 0:
		return fmt.Errorf("shared.carveouts_kib is %v, but must rise from 0 or more", carveouts)
	case len(carveouts) > 0 && slices.Max(carveouts) > s.L1.SizeKiB:
		return fmt.Errorf("shared.carveouts_kib reaches %d, but l1.size_kib, which it comes out of, is only %d", slices.Max(carveouts), s.L1.SizeKiB)
	case len(carveouts) > 0 && slices.Max(carveouts)<<10 < s.Shared.SizeBytes:
		return fmt.Errorf("shared.size_bytes is %d, but the largest of shared.carveouts_kib is only %d KiB", s.Shared.SizeBytes, slices.Max(carveouts))
	case s.L1.SizeKiB > 0 && s.l1Ways(0) == 0, s.l1Ways(0) > maxWays:
		return fmt.Errorf("l1.sets is %d, which leaves each set %d lines of l1.size_kib, not 1 to %d", s.L1.Sets, s.l1Ways(0), maxWays)
	case s.L1.SizeKiB*s.SMs > maxL1TotalKiB:
		return fmt.Errorf("l1.size_kib times sms is over the limit of %d KiB", maxL1TotalKiB)
	case s.slices() > maxSlices:
		return fmt.Errorf("dram.channels times l2.slices_per_channel is %d, over the limit of %d", s.slices(), maxSlices)
	case s.L2.Split && s.L2.SlicesPerChannel%2 != 0:
		return fmt.Errorf("l2.slices_per_channel is %d, but must be even for l2.split", s.L2.SlicesPerChannel)
	case s.l2Sets() == 0:
		return fmt.Errorf("l2.size_kib is %d, too small for %d slices with %d l2.ways of %d bytes", s.L2.SizeKiB, s.slices(), s.L2.Ways, lineBytes)
	case s.Tensor.WarpShare > 0 && s.Tensor.WarpShare < leastRate:
		return fmt.Errorf("tensor.warp_share is %g, but must be 0 or at least %g", s.Tensor.WarpShare, leastRate)
	case s.L2.FarBytesPerCycle > 0 && s.L2.FarBytesPerCycle < leastRate:
		return fmt.Errorf("l2.far_bytes_per_cycle is %g, but must be 0 or at least %g", s.L2.FarBytesPerCycle, leastRate)
	case s.DRAM.BankGroups > s.DRAM.Banks:
		return fmt.Errorf("dram.bank_groups is %d, but there are only %d dram.banks", s.DRAM.BankGroups, s.DRAM.Banks)
	case s.Map.InterleaveBytes&(s.Map.InterleaveBytes-1) != 0:
		return fmt.Errorf("map.interleave_bytes is %d, but must be a power of two", s.Map.InterleaveBytes)
	case strings.Trim(s.Map.Layout, "RBC") != "" || len(s.Map.Layout) > maxLayoutBits:
		return fmt.Errorf("map.layout is %q, but must be at most %d of the letters R, B and C", s.Map.Layout, maxLayoutBits)
	case !slices.Contains(hashes, s.Map.SetHash):
		return fmt.Errorf("map.set_hash is %q, but must be one of %v", s.Map.SetHash, hashes)
	case !slices.Contains(hashes, s.Map.BankHash):
		return fmt.Errorf("map.bank_hash is %q, but must be one of %v", s.Map.BankHash, hashes)
	}
	return nil
}

func (s *Spec) slices() int { return s.DRAM.Channels * s.L2.SlicesPerChannel }

func (s *Spec) l2Sets() int { return s.L2.SizeKiB << 10 / lineBytes / s.L2.Ways / s.slices() }

func (s *Spec) l1Ways(carveoutBytes int) int {
	return (s.L1.SizeKiB<<10 - carveoutBytes) / lineBytes / s.L1.Sets
}

// chosenPolicies are the ones that a spec names.
type chosenPolicies struct{ scheduler, dispatch, l1, l2, addresses, dram policy.Policy }

func (s *Spec) resolvePolicies(extra []policy.Policy) (chosen chosenPolicies, err error) {
	all := slices.Concat(extra, policy.Builtin())
	find := func(key, name string, fits func(policy.Policy) bool) policy.Policy {
		var names []string
		for _, p := range all {
			if fits(p) && strings.EqualFold(p.Name, name) {
				return p
			} else if fits(p) {
				names = append(names, p.Name)
			}
		}
		if err == nil {
			err = fmt.Errorf("%s is %q, but must be one of %s", key, name, strings.Join(names, ", "))
		}
		return policy.Policy{}
	}
	replaces := func(p policy.Policy) bool { return p.Replacement != nil }
	chosen = chosenPolicies{
		find("sm.scheduler", s.SM.Scheduler, func(p policy.Policy) bool { return p.WarpScheduler != nil }),
		find("launch.dispatch", s.Launch.Dispatch, func(p policy.Policy) bool { return p.BlockDispatcher != nil }),
		find("l1.replacement", s.L1.Replacement, replaces),
		find("l2.replacement", s.L2.Replacement, replaces),
		find("map.policy", s.Map.Policy, func(p policy.Policy) bool { return p.AddressMap != nil }),
		find("dram.scheduler", s.DRAM.Scheduler, func(p policy.Policy) bool { return p.DRAMScheduler != nil }),
	}
	return chosen, err
}
