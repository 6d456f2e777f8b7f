package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
)

type commFlags struct {
	machineFlags
	viewFlags
	timelineEnd clock.Time
	sizes       string
	algorithms  []string
	links       int
	check       bool
	seeds       int
	json        bool
}

const maxCommSeeds = 100_000

func newCommCommand() *cobra.Command {
	var f commFlags
	cmd := &cobra.Command{
		Use:   "comm OP",
		Short: "Time a collective or a one-sided operation on a system",
		Long:  commHelp(),
		Example: `  warpline comm allreduce --system dgx-h100 --bytes 8:1GiB
  warpline comm alltoall --system perlmutter --ranks 256 --library ucc --algo all --bytes 1MiB --links 5
  warpline comm alltoall --system alps --ranks 16 --algo onesided-unfenced --bytes 4KiB --check
  warpline comm allreduce --system alps --ranks 64 --algo ring,tree --html allreduce.html
  warpline comm put --system slingshot-hosts --bytes 8:1KiB --set provider.inline_bytes=192`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: commOps(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(f.checkViews(), f.restorePlacement(cmd.Flags().Changed)); err != nil {
				return err
			}
			result, err := f.run(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			err = f.saveViews(result.page, cmd.ErrOrStderr())
			if f.json {
				return errors.Join(writeJSON(cmd.OutOrStdout(), result), err)
			}
			return errors.Join(result.writeTable(cmd.OutOrStdout()), err)
		},
	}
	f.register(cmd)
	f.registerViews(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.sizes, "bytes", "", "a rank's whole buffer: sizes, and ranges FROM:TO[:FACTOR] (default 1KiB:1GiB:4)")
	flags.StringSliceVar(&f.algorithms, "algo", nil, "algorithms to compare, each NAME, NAME/PROTOCOL or auto; or all (default auto: the library's choice)")
	flags.IntVar(&f.links, "links", 0, "show this many of the busiest links")
	flags.BoolVar(&f.check, "check", false, "also move real data under the checker, and verify it")
	flags.IntVar(&f.seeds, "seeds", 4, "how many shuffled orders of delivery --check tries, from --seed on")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	return cmd
}

func commOps() []string {
	var names []string
	for _, op := range slices.Concat(collective.PointOps(), collective.Ops()) {
		names = append(names, string(op))
	}
	return names
}

func parseCommOp(name string) (collective.Op, error) {
	op, err := collective.ParseOp(name, slices.Concat(collective.PointOps(), collective.Ops()))
	if err != nil {
		return "", usageError{err}
	}
	return op, nil
}

func commHelp() string {
	help := "Time a collective or a one-sided operation on a system, as nccl-tests does.\n\nOperations and their algorithms:\n" +
		"  put, get, fetch_add  from the first rank to the last, on neighbouring nodes unless placed otherwise"
	for _, op := range collective.Ops() {
		help += fmt.Sprintf("\n  %-20s %s", op, strings.Join(collective.Algorithms(op), ", "))
	}
	return help
}

func (f *commFlags) run(ctx context.Context, opName string) (*commResult, error) {
	op, err := parseCommOp(opName)
	if err != nil {
		return nil, err
	}
	if f.links < 0 || f.seeds < 0 || f.seeds > maxCommSeeds {
		return nil, usageErrorf("--links cannot be negative, and --seeds must be from 0 to %d", maxCommSeeds)
	}
	sizes, err := parseSizes(cmp.Or(f.sizes, f.defaultSizes(op)))
	if err != nil {
		return nil, usageErrorf("--bytes: %w", err)
	}
	if slices.Contains(collective.PointOps(), op) {
		f.library, f.placement.Ranks = cmp.Or(f.library, f.source("library", "raw")), cmp.Or(f.placement.Ranks, 2)
		f.placement.PerNode = cmp.Or(f.placement.PerNode, 1)
	}
	m, err := f.load()
	if err != nil {
		return nil, err
	}
	base := collective.Benchmark{
		System: m.System, Placement: m.Placement, Library: &m.Library, Node: &m.NodeProvider, Network: &m.Provider,
		Op: op, Links: f.links,
	}
	algorithms, err := f.chosenAlgorithms(base)
	if err != nil {
		return nil, err
	}
	var cases []collective.Benchmark
	for _, base.Bytes = range sizes {
		for _, base.Algorithm = range algorithms {
			if err := base.Validate(f.check); err != nil {
				return nil, err
			}
			cases = append(cases, base)
		}
	}
	result := newCommResult(op, m, algorithms)
	if f.check {
		result.Checked = &commCheck{f.seeds}
	}
	result.Rows, err = f.measure(ctx, cases)
	return result, err
}

func (f *commFlags) defaultSizes(op collective.Op) string {
	switch {
	case op == collective.Barrier:
		return "0"
	case op == collective.FetchAdd:
		return "8"
	case f.check:
		return "1KiB:256KiB:16"
	case op == collective.Put || op == collective.Get:
		return "8:16MiB:8"
	}
	return "1KiB:1GiB:4"
}

// chosenAlgorithms has the empty name for the library's choice.
func (f *commFlags) chosenAlgorithms(b collective.Benchmark) ([]string, error) {
	if len(f.algorithms) == 0 {
		return []string{""}, nil
	}
	if slices.Contains(collective.PointOps(), b.Op) {
		return nil, usageErrorf("--algo is for collectives, not for %s", b.Op)
	}
	var names []string
	for _, name := range f.algorithms {
		switch name = strings.ToLower(strings.TrimSpace(name)); name {
		case "all":
			names = append(names, b.Algorithms()...)
		case "auto":
			names = append(names, "")
		default:
			if err := collective.CheckAlgorithm(b.Op, name); err != nil {
				return nil, usageErrorf("--algo: %w", err)
			}
			names = append(names, name)
		}
	}
	return names, nil
}

// atOnce is how many cases may run side by side, in about the memory that the largest run may take alone.
func (f *commFlags) atOnce(cases []collective.Benchmark) int {
	const timedRanks = 2048
	if f.timelinePath != "" {
		return 1
	}
	ranks := cases[0].Placement.Ranks
	n := min(runtime.GOMAXPROCS(0), timedRanks/ranks)
	if f.check {
		for _, b := range cases {
			n = min(n, collective.MaxVerifiedRanks/ranks, collective.MaxVerifiedBytes/max(1, b.Bytes*ranks))
		}
	}
	return max(1, n)
}

// measure runs the cases side by side. Of several that fail, it reports the first in order, whichever ended first.
func (f *commFlags) measure(ctx context.Context, cases []collective.Benchmark) ([]commRow, error) {
	rows, errs := make([]commRow, len(cases)), make([]error, len(cases))
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(f.atOnce(cases))
	report, clearBar := progress("simulating")
	defer clearBar()
	var done atomic.Int64
	for i, b := range cases {
		if failed.Err() != nil {
			break
		}
		group.Go(func() error {
			rows[i], errs[i] = f.measureOne(ctx, b)
			if report != nil {
				report(float64(done.Add(1)) / float64(len(cases)))
			}
			return errs[i]
		})
	}
	_ = group.Wait() // errs has it
	return rows, cmp.Or(cmp.Or(errs...), ctx.Err())
}

func (f *commFlags) measureOne(ctx context.Context, b collective.Benchmark) (commRow, error) {
	m, err := f.observed(ctx, b)
	if err != nil {
		return commRow{}, err
	}
	for i := 0; f.check && i <= f.seeds; i++ {
		seed, order := uint64(0), "in the fabric's own order"
		if i > 0 {
			seed = b.Placement.Seed + uint64(i-1)
			order = fmt.Sprintf("with --seed %d", seed)
		}
		if err := b.Verify(ctx, seed); err != nil {
			return commRow{}, fmt.Errorf("%s of %d bytes fails the check %s:\n%w", strings.TrimSpace(m.Algorithm+" "+string(b.Op)), b.Bytes, order, err)
		}
	}
	return newCommRow(b, m), nil
}
