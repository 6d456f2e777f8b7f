package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/internal/inspect"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/kernel"
)

type inspectFlags struct {
	json, headers bool
	kernels       string
}

func newInspectCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect WORKLOAD",
		Short: "List a trace's launches, instruction mix and footprint",
		Long: "List a trace's launches, instruction mix and memory footprint, without simulating it. Every line is read,\n" +
			"so this also checks that a trace is whole.\n\n" + workloadHelp(),
		Example: `  warpline inspect example:transpose
  warpline inspect traces/ --headers
  warpline inspect traces/ --kernels 5-9,gemm --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.inspect(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.BoolVar(&f.headers, "headers", false, "list the launches at once, without reading their instructions")
	flags.StringVar(&f.kernels, "kernels", "", selectionHelp)
	return cmd
}

func (f *inspectFlags) inspect(cmd *cobra.Command, workload string) error {
	entries, err := loadSelection(workload, f.kernels)
	if err != nil {
		return err
	}
	result, names := report.Inspection{Workload: workload}, report.Names{}
	var launches []kernel.Command
	for _, e := range entries {
		if e.Open == nil {
			result.Copies, result.CopiedBytes = result.Copies+1, result.CopiedBytes+e.Copy.Bytes
			continue
		}
		launches = append(launches, e.Command)
		result.Kernels = append(result.Kernels, report.InspectedKernel{
			Launch: names.Describe(e.number, e.Launch), File: e.Origin, BinaryVersion: e.Launch.BinaryVersion, TracerVersion: e.Header.TracerVersion,
		})
	}
	if !f.headers {
		if err := interruptibly(cmd.Context(), func() error { return summarise(cmd, &result, launches) }); err != nil {
			return err
		}
	}
	if f.json {
		return writeJSON(cmd.OutOrStdout(), result)
	}
	return result.WriteText(cmd.OutOrStdout())
}

func summarise(cmd *cobra.Command, result *report.Inspection, launches []kernel.Command) error {
	each, all, err := inspect.Launches(cmd.Context(), launches)
	if err != nil {
		return err
	}
	result.Total = &all
	missing := -all.Blocks
	for i := range each {
		result.Kernels[i].Summary = &each[i]
		missing += int64(launches[i].Launch.Grid.Size())
	}
	if missing > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: %d block(s) of the grid are not in the trace; if that is a surprise, the file is cut short\n", missing)
	}
	return nil
}
