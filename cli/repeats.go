package cli

import (
	"github.com/spf13/cobra"

	"github.com/warpline/warpline/replay"
)

// registerRepeats adds the flags of the timing facility.
func registerRepeats(cmd *cobra.Command, repeats *replay.Repeats) {
	flags := cmd.Flags()
	flags.IntVar(&repeats.Warmup, "warmup", 0, "run `N` times first, and drop those runs")
	flags.IntVar(&repeats.Repeat, "repeat", 1, "time `N` runs, and report their mean, minimum and maximum")
	flags.BoolVar(&repeats.Cold, "cold", false, "empty the caches before each run")
}
