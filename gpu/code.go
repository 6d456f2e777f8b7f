package gpu

import "github.com/warpline/warpline/kernel"

// CodeFetchCycles is how long a kernel waits for instructions that are in no cache. The first blocks run through them
// together, a trip to DRAM for each stretch that the prefetcher covers, so all the waits are put before the first block.
func (s *Spec) CodeFetchCycles(l kernel.Launch) Cycle {
	if s.Launch.CodePrefetchBytes == 0 || l.CodeBytes <= 0 {
		return 0
	}
	trips := float64(l.CodeBytes) / float64(s.Launch.CodePrefetchBytes)
	return Cycle(min(trips*float64(s.L2.LatencyCycles+s.DRAM.LatencyCycles), float64(lastCycle/2)))
}

// fetchCode charges a kernel's first launch, and its first after L2 has been emptied.
func (d *Device) fetchCode(l kernel.Launch) Cycle {
	if l.CodeBytes == 0 || d.cachedCode[l.Name] {
		return 0
	}
	if d.cachedCode == nil {
		d.cachedCode = map[string]bool{}
	}
	d.cachedCode[l.Name] = true
	return d.spec.CodeFetchCycles(l)
}
