package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/micro"
)

type microFlags struct {
	gpuFlags
	json bool
	kib  []int
}

// microResult is one benchmark's rows, as --json prints them.
type microResult[Row any] struct {
	GPU  string `json:"gpu"`
	Rows []Row  `json:"rows"`
}

func newMicroCommand(policies []policy.Policy) *cobra.Command {
	f := &microFlags{gpuFlags: gpuFlags{policies: policies}}
	cmd := &cobra.Command{
		Use:   "micro",
		Short: "Run microbenchmarks through the engine, to hold against a real card's",
		Example: `  warpline micro latency --gpu h100 --kib 16,512,65536
  warpline micro bandwidth --gpu a100 --set dram.channels=48
  warpline micro math --gpu rtx4090 --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageErrorf("name a benchmark: latency, bandwidth, math or launch")
		},
	}
	fixed := func(digits int, x float64) string { return fmt.Sprintf("%.*f", digits, x) }
	rate := func(r micro.Rate, digits int) []string {
		return []string{r.Name, fixed(digits, r.Achieved), fixed(digits, r.Peak), fixed(0, 100*r.Achieved/r.Peak) + "%"}
	}
	latency := microCommand(f, "latency", "Load latency by working set, from one thread that chases pointers",
		func(b micro.Bench, ctx context.Context) ([]micro.Latency, error) { return b.Latency(ctx, f.kib) },
		[]string{"KiB", "cycles", "ns"},
		func(r micro.Latency) []string { return []string{fmt.Sprint(r.KiB), fixed(1, r.Cycles), fixed(1, r.NS)} })
	latency.Flags().IntSliceVar(&f.kib, "kib", []int{16, 64, 512, 2 << 10, 8 << 10, 32 << 10, 128 << 10}, "the working sets, in KiB")
	cmd.AddCommand(latency,
		microCommand(f, "bandwidth", "Bandwidth of L1, L2 and DRAM", micro.Bench.Bandwidth,
			[]string{"<level", "GB/s", "peak", "of peak"}, func(r micro.Rate) []string { return rate(r, 0) }),
		microCommand(f, "math", "Throughput and latency of arithmetic and tensor instructions", micro.Bench.Math,
			[]string{"<type", "TFLOP/s", "peak", "of peak", "latency", "<instruction"},
			func(r micro.Math) []string { return append(rate(r.Rate, 1), fixed(1, r.LatencyCycles), r.Opcode) }),
		microCommand(f, "launch", "The cost of an empty kernel", micro.Bench.Launch,
			[]string{"blocks", "device µs", "back to back µs"},
			func(r micro.Launch) []string {
				return []string{fmt.Sprint(r.Blocks), fixed(2, r.DeviceUS), fixed(2, r.HostUS)}
			}))
	return cmd
}

func microCommand[Row any](f *microFlags, name, short string, measure func(micro.Bench, context.Context) ([]Row, error),
	heading []string, cells func(Row) []string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: "  warpline micro " + name + " --gpu h100", Args: cobra.NoArgs}
	f.register(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		spec, err := f.spec("a100", cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		rows, err := measure(micro.Bench{Spec: spec, Options: f.options()}, cmd.Context())
		if err != nil {
			return err
		}
		if f.json {
			return writeJSON(cmd.OutOrStdout(), microResult[Row]{spec.Name, rows})
		}
		table := report.Table{heading}
		for _, row := range rows {
			table.Add(cells(row)...)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s at %g MHz\n\n", report.Printable(spec.Name), spec.ClockMHz)
		return table.Write(cmd.OutOrStdout(), "")
	}
	return cmd
}
