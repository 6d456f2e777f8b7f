package crew_test

import (
	"slices"
	"testing"
	"time"

	"github.com/warpline/warpline/internal/crew"
)

func TestEveryItemRunsOnceInEachRoundEvenIfAHelperLags(t *testing.T) {
	c := crew.Start(4, func() bool { return false })
	defer c.Stop()
	for round := range 2000 {
		runs := make([]int, round%37)
		c.Run(len(runs), func(worker, item int) {
			if runs[item]++; worker > 0 && round%500 == 100 {
				time.Sleep(time.Millisecond)
			}
		})
		if slices.ContainsFunc(runs, func(n int) bool { return n != 1 }) {
			t.Fatalf("round %d ran its items %v times", round, runs)
		}
	}
}
