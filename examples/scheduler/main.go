// Scheduler is the whole warpline tool with one more warp scheduler, which favours the oldest block:
//
//	go run ./examples/scheduler run example:matmul --set sm.scheduler=oldest-block
package main

import (
	"github.com/warpline/warpline/cli"
	"github.com/warpline/warpline/gpu/policy"
)

// oldestBlock takes the warps of the oldest block that can issue, in turn.
type oldestBlock struct {
	warps      []policy.Warp
	lastIssued [64]int64
	picks      int64
}

func (s *oldestBlock) Pick(ready policy.WarpSet) int {
	best := ready.First()
	for rest := ready.Rest(); rest != 0; rest = rest.Rest() {
		slot := rest.First()
		if mine, theirs := s.warps[slot].Block, s.warps[best].Block; mine < theirs || mine == theirs && s.lastIssued[slot] < s.lastIssued[best] {
			best = slot
		}
	}
	s.picks++
	s.lastIssued[best] = s.picks
	return best
}

func main() {
	cli.Main(policy.Policy{
		Name:          "oldest-block",
		WarpScheduler: func(warps []policy.Warp) policy.WarpScheduler { return &oldestBlock{warps: warps} },
	})
}
