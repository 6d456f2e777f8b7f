package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/job"
)

type jobFlags struct {
	machineFlags
	viewFlags
	gpu                string
	options            job.Options
	policies           []policy.Policy
	json, print, spans bool
}

// maxJobFlows bounds a timeline's size.
const maxJobFlows = 20_000

func newJobCommand(policies []policy.Policy) *cobra.Command {
	f := jobFlags{policies: policies}
	cmd := &cobra.Command{
		Use:   "job JOB",
		Short: "Run kernels and communication on many GPUs, on one clock",
		Long:  "Run a graph of kernels and communication on many GPUs, where they compete for SMs, L2 and DRAM.\n\n" + jobHelp(),
		Example: `  warpline job example:moe-overlapped --system dgx-h100
  warpline job example:moe-fused --system alps --ranks 256 --set example.tokens=512
  warpline job example:moe --html moe.html --timeline moe.json
  warpline job example:mlp --print > mlp.toml
  warpline job mlp.toml --set gpu.l2.size_kib=25600 --json
  warpline job traces/llama.0.et --system perlmutter`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	f.registerViews(cmd)
	registerRepeats(cmd, &f.options.Repeats)
	flags := cmd.Flags()
	flags.Lookup("set").Usage = "override KEY=VALUE of the system, or after gpu., example., library., provider. or node_provider. of that"
	flags.Lookup("library").Usage = "nccl, nvshmem, ucc, sos, raw, or a TOML file (default: the job's, or else the system's)"
	flags.Lookup("ranks").Usage = "the size of the job (default: the job's own, or what --nodes holds, or one node's worth)"
	flags.StringVar(&f.gpu, "gpu", "", "a preset or a `FILE.toml` (default: the system's)")
	flags.IntVar(&f.options.Simulate, "simulate", 0, "simulate about `N` GPUs in full, to stand for the rest (default: all of up to 8, or else 4)")
	flags.IntVar(&f.options.Threads, "threads", 0, "threads to simulate on; results do not depend on it (default: one a core)")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.BoolVar(&f.spans, "spans", false, "add to the JSON each step's span on each rank, and the transfers between ranks")
	flags.BoolVar(&f.print, "print", false, "print the job as a TOML file, and do not run it")
	cmd.MarkFlagsMutuallyExclusive("json", "print")
	return cmd
}

// takeOverrides removes those with a prefix from --set, and returns them without it.
func (f *jobFlags) takeOverrides(prefix string) (taken []string) {
	var others []string
	for _, assignment := range f.overrides {
		if part, rest, _ := strings.Cut(strings.TrimSpace(assignment), "."); strings.EqualFold(part, prefix) {
			taken = append(taken, rest)
		} else {
			others = append(others, assignment)
		}
	}
	f.overrides = others
	return taken
}

// resolve reads the job and the machine, each of which has defaults for the other.
func (f *jobFlags) resolve(name string, notes io.Writer) (j *job.Job, m machine, spec *gpu.Spec, err error) {
	gpuChanges := f.takeOverrides("gpu")
	source, err := openJob(name, f.takeOverrides("example"), notes)
	if err != nil {
		return nil, m, nil, err
	}
	f.placement.Ranks = cmp.Or(f.placement.Ranks, source.ranks)
	if m, err = f.load(); err != nil {
		return nil, m, nil, err
	}
	if j, err = source.build(m.Placement.Ranks); err != nil {
		return nil, m, nil, err
	}
	if f.library == "" && j.Library != "" && !f.isStored() {
		f.library = j.Library
		m, err = f.load()
	}
	if f.isStored() && m.System.Processor.GPU != "" {
		f.gpu = cmp.Or(f.gpu, f.system)
	}
	if preset := cmp.Or(f.gpu, m.System.Processor.GPU); err == nil && (preset != "" || len(gpuChanges) > 0) {
		spec, err = (&gpuFlags{name: preset, sets: gpuChanges, policies: f.policies}).spec(preset, notes)
	}
	return j, m, spec, err
}

func (f *jobFlags) run(cmd *cobra.Command, name string) error {
	started, options := time.Now(), f.options
	if min(options.Simulate, options.Threads, f.placement.Ranks) < 0 {
		return usageErrorf("--simulate, --threads and --ranks cannot be negative")
	}
	if err := options.Repeats.Validate(); err != nil {
		return usageError{err}
	}
	if err := cmp.Or(f.checkViews(), f.restorePlacement(cmd.Flags().Changed)); err != nil {
		return err
	}
	j, m, spec, err := f.resolve(name, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if f.print {
		return j.WriteTOML(cmd.OutOrStdout())
	}
	if f.spans {
		options.Spans, options.MaxFlows = true, maxJobFlows
	}
	f.askForViews(&options, spec)
	var result *job.Result
	var clearProgress func()
	options.OnProgress, clearProgress = progress("simulating")
	err = interruptibly(cmd.Context(), func() (err error) {
		result, err = job.Run(cmd.Context(), j, job.Machine{
			System: m.System, Placement: m.Placement, Library: &m.Library, Provider: &m.Provider, NodeProvider: &m.NodeProvider,
			GPU: spec, Policies: f.policies,
		}, options)
		return err
	})
	if clearProgress(); err != nil {
		return err
	}
	r := &jobResult{Stamp: report.NewStamp(), Result: result, Repeats: options.Repeats, Machine: m, GPU: spec}
	for _, line := range r.warnings() {
		fmt.Fprintln(cmd.ErrOrStderr(), line)
	}
	err = f.saveJobViews(r, cmd.ErrOrStderr())
	if r.Host.Seconds = time.Since(started).Seconds(); f.json {
		return cmp.Or(writeJSON(cmd.OutOrStdout(), r.withoutPCs()), err)
	}
	return cmp.Or(r.writeText(cmd.OutOrStdout()), err)
}
