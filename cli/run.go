package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/whatif"
	"github.com/warpline/warpline/replay"
	"github.com/warpline/warpline/trace"
)

const defaultPCs = 8

type runFlags struct {
	gpuFlags
	viewFlags
	json, csv, details  bool
	pcs                 int
	kernels             string
	warmSkipped, whatIf bool
	repeats             replay.Repeats
}

func newRunCommand(policies []policy.Policy) *cobra.Command {
	f := runFlags{gpuFlags: gpuFlags{policies: policies}}
	cmd := &cobra.Command{
		Use:   "run WORKLOAD",
		Short: "Replay a trace cycle by cycle",
		Long:  "Replay a trace cycle by cycle, and report each kernel's time, its counters and what holds it back.\n\n" + workloadHelp(),
		Example: `  warpline run example:transpose
  warpline run traces/ --gpu a100 --set l2.size_kib=20480 --json
  warpline run traces/kernelslist.g --config gpgpusim.config --config trace.config
  warpline run traces/ --kernels 5-9,gemm --warm-skipped
  warpline run example:transpose --what-if --html report.html --timeline trace.json
  warpline run traces/ --gpu earlier-result.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	f.registerViews(cmd)
	registerRepeats(cmd, &f.repeats)
	flags := cmd.Flags()
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.BoolVar(&f.csv, "csv", false, "print a CSV row for each kernel")
	flags.BoolVar(&f.details, "details", false, "print each kernel's counters under the table, as is done for a lone kernel")
	flags.IntVar(&f.pcs, "pcs", defaultPCs, "list the `N` instructions of each kernel that stall longest; -1 lists all, by address")
	flags.StringVar(&f.kernels, "kernels", "", selectionHelp)
	flags.BoolVar(&f.warmSkipped, "warm-skipped", false, "let the launches that --kernels skips warm L2, untimed")
	flags.BoolVar(&f.whatIf, "what-if", false, "run again with one limit lifted at a time, and report each speed-up")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, workload string) error {
	started, stderr := time.Now(), cmd.ErrOrStderr()
	if err := f.repeats.Validate(); err != nil {
		return usageError{err}
	}
	if err := f.checkViews(); err != nil {
		return err
	}
	entries, err := loadWorkload(workload)
	if err != nil {
		return err
	}
	binaryVersion := 0
	for _, e := range entries {
		binaryVersion = max(binaryVersion, e.Launch.BinaryVersion)
	}
	spec, err := f.spec(gpu.PresetFor(binaryVersion), stderr)
	if err != nil {
		return err
	}
	commands, options := trace.Commands(entries), replay.Options{WarmSkipped: f.warmSkipped}
	if options.Select, err = parseSelection(f.kernels, entries); err != nil {
		return err
	}
	if err := f.accelSim.Apply(&options); err != nil {
		return err
	}
	if err := replay.Check(spec, commands, options); err != nil {
		return err
	}
	if f.name == "" && len(f.configs) == 0 {
		fmt.Fprintf(stderr, "note: using --gpu %s, the preset nearest binary version %d\n", spec.Name, binaryVersion)
	}

	s := simulation{Study: whatif.Study{Spec: spec, Device: f.options(), Commands: commands, Options: options, Repeats: f.repeats}, pcs: f.pcs}
	result, err := s.run(cmd.Context(), f.watch(spec), stderr)
	if result == nil {
		return err
	}
	if err != nil {
		f.timelinePath = "" // the interrupted device may still be adding to it
	} else if f.whatIf {
		err = s.addWhatIf(cmd.Context(), result)
	}
	result.Workload, result.Options.Kernels, result.Host.Seconds = workload, f.kernels, time.Since(started).Seconds()
	return errors.Join(f.saveViews(result.Page, stderr), f.write(cmd, result), err)
}

func (f *runFlags) write(cmd *cobra.Command, result *report.Run) error {
	switch out := cmd.OutOrStdout(); {
	case f.json:
		return writeJSON(out, result)
	case f.csv:
		return result.WriteCSV(out)
	default:
		return result.WriteText(out, f.details || len(result.Kernels) == 1)
	}
}
