package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/sweep"
)

type sweepFlags struct {
	out     string
	cores   int
	onSlurm bool
	slurm   sweep.Slurm
}

// openSweep is a sweep with what its store has so far.
type openSweep struct {
	*sweep.Sweep
	store    *sweep.Store
	outcomes []sweep.Outcome
}

func newSweepCommand() *cobra.Command {
	var f sweepFlags
	withSweep := func(use func(*cobra.Command, openSweep) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			s, err := sweep.Load(args[0])
			if err != nil {
				return err
			}
			store, err := sweep.OpenStore(cmp.Or(f.out, strings.TrimSuffix(args[0], filepath.Ext(args[0]))+".sweep"), s.Folder)
			if err != nil {
				return err
			}
			return use(cmd, openSweep{s, store, store.Look(s.Points())})
		}
	}
	cmd := &cobra.Command{
		Use:   "sweep FILE.toml",
		Short: "Run workloads over a grid of designs, here or on Slurm",
		Long: `Run workloads over a grid of designs, here or on Slurm. A rerun does only what is missing. The file is like this:

  [[workload]]
  command = ["run", "example:saxpy"]

  [grid]
  --gpu = ["a100", "h100"]
  dram.channels = [20, 40, 80]

  [baseline]
  dram.channels = 40`,
		Example: `  warpline sweep study.toml
  warpline sweep study.toml --slurm --partition cpu --time 30 --mem 2G
  warpline sweep status study.toml
  warpline sweep collect study.toml`,
		Args: cobra.ExactArgs(1),
		RunE: withSweep(f.run),
	}
	cmd.PersistentFlags().StringVar(&f.out, "out", "", "the `FOLDER` for results (default: FILE.sweep)")
	flags := cmd.Flags()
	flags.IntVar(&f.cores, "cores", 0, "how many of this machine's cores to use (default: all)")
	flags.BoolVar(&f.onSlurm, "slurm", false, "submit the missing points as a job array, and return")
	flags.StringVar(&f.slurm.Partition, "partition", "", "Slurm's partition")
	flags.StringVar(&f.slurm.Time, "time", "", "Slurm's time limit for each task")
	flags.StringVar(&f.slurm.Memory, "mem", "", "Slurm's memory for each task")
	flags.IntVar(&f.slurm.MaxTasks, "max-tasks", 0, "the most tasks to share the points among (default: the site's limit for an array)")
	flags.StringArrayVar(&f.slurm.Options, "sbatch", nil, "another `OPTION` for sbatch, as in --sbatch=--account=mine; repeats")
	cmd.MarkFlagsMutuallyExclusive("slurm", "cores")
	cmd.AddCommand(
		&cobra.Command{Use: "status FILE.toml", Short: "Count a sweep's points by how far they have come",
			Example: "  warpline sweep status study.toml", Args: cobra.ExactArgs(1), RunE: withSweep(sweepStatus)},
		&cobra.Command{Use: "collect FILE.toml", Short: "Write the table and the page from the results that there are",
			Example: "  warpline sweep collect study.toml", Args: cobra.ExactArgs(1), RunE: withSweep(collectSweep)},
		&cobra.Command{Use: "task MANIFEST N", Hidden: true, Args: cobra.ExactArgs(2), RunE: runSweepTask},
	)
	return cmd
}

func (f *sweepFlags) run(cmd *cobra.Command, s openSweep) error {
	for _, name := range []string{"partition", "time", "mem", "max-tasks", "sbatch"} {
		if cmd.Flags().Changed(name) && !f.onSlurm {
			return usageErrorf("--%s needs --slurm", name)
		}
	}
	if min(f.cores, f.slurm.MaxTasks) < 0 {
		return usageErrorf("--cores and --max-tasks cannot be negative")
	}
	todo := sweep.Unfinished(s.outcomes)
	fmt.Fprintf(cmd.ErrOrStderr(), "%d of %d points to run\n", len(todo), len(s.outcomes))
	if f.onSlurm && len(todo) > 0 {
		job, err := s.store.Submit(cmd.Context(), todo, f.slurm)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "submitted job %s, an array of %d; follow it with 'sweep status', and then 'sweep collect'\n", job.JobID, job.Tasks)
		}
		return err
	}
	var mu sync.Mutex
	ended := 0
	show, clearProgress := progress("sweeping")
	err := s.store.Run(cmd.Context(), todo, cmp.Or(f.cores, runtime.GOMAXPROCS(0)), func(*sweep.Outcome) {
		mu.Lock()
		defer mu.Unlock()
		if ended++; show != nil {
			show(float64(ended) / float64(len(todo)))
		}
	})
	if clearProgress(); err != nil {
		return fmt.Errorf("stopped after %d point(s), which a rerun will not repeat: %w", ended, err)
	}
	return collectSweep(cmd, s)
}

// count names the first few points that failed, and counts all by state.
func (s openSweep) count(failures io.Writer) (counts [sweep.Done + 1]int) {
	const most = 10
	for _, o := range s.outcomes {
		if counts[o.State]++; o.State == sweep.Failed && counts[o.State] <= most {
			fmt.Fprintf(failures, "failed: %s: %s\n", s.Describe(o.Point), report.Printable(o.Error))
		}
	}
	return counts
}

func sweepStatus(cmd *cobra.Command, s openSweep) error {
	out := cmd.OutOrStdout()
	counts := s.count(out)
	fmt.Fprintf(out, "%d done, %d failed, %d not yet run\n", counts[sweep.Done], counts[sweep.Failed], counts[sweep.Missing])
	job, tasks, err := s.store.Queued(cmd.Context())
	switch {
	case err != nil || job == "":
	case tasks > 0:
		fmt.Fprintf(out, "job %s has %d task(s) waiting or running\n", job, tasks)
	case counts[sweep.Missing] > 0:
		fmt.Fprintf(out, "job %s has ended without them: it met a limit, or the inputs or the executable have changed. Submit again for the rest\n", job)
	default:
		fmt.Fprintf(out, "job %s has ended\n", job)
	}
	return err
}

func collectSweep(cmd *cobra.Command, s openSweep) error {
	table, out := s.Tabulate(s.outcomes), cmd.OutOrStdout()
	sheet, page, err := s.store.Save(table)
	if err != nil {
		return err
	}
	if err := table.WriteSummary(out); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nwrote %s\nwrote %s\n", sheet, page)
	if counts := s.count(cmd.ErrOrStderr()); counts[sweep.Done] < len(s.outcomes) {
		return fmt.Errorf("of %d points, %d failed and %d have not run", len(s.outcomes), counts[sweep.Failed], counts[sweep.Missing])
	}
	return nil
}

func runSweepTask(cmd *cobra.Command, args []string) error {
	task, err := strconv.Atoi(args[1])
	if err != nil {
		return usageError{err}
	}
	return sweep.RunTask(cmd.Context(), args[0], task, func(o *sweep.Outcome) {
		fmt.Fprintf(cmd.OutOrStdout(), "%q: %s\n", o.Args, cmp.Or(o.Error, "done"))
	})
}
