package cli

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/gpu/policy"
)

const defaultGEMMGPU = "a100"

type gemmFlags struct {
	gpuFlags
	columns         map[string]*string // the flags that a row of --shapes can override
	groups, kernels []string
	timing          gemm.Options
	all, json, csv  bool
	top             int
	shapes          string
	emit, trace     string
	emitMain        bool
}

func newGEMMCommand(policies []policy.Policy) *cobra.Command {
	f := gemmFlags{gpuFlags: gpuFlags{policies: policies}, columns: map[string]*string{}}
	cmd := &cobra.Command{
		Use:   "gemm M N K",
		Short: "Find the fastest CUTLASS kernel for a matrix product",
		Long: `Time CUTLASS kernels for C(M×N) = A(M×K) B(K×N), and rank them. C is row-major.
A time includes the launch, and starts with the operands outside L2.

A kernel is its block tile, stages and warps: 128x128x32/s3/w2x2, or /w4 to leave the grid of warps open.
On Hopper, 128x256x64/s4/c2x1/cooperative (or pingpong) loads with TMA, in clusters of that shape.
Add /splitk4 or /streamk to divide K among blocks.`,
		Example: `  warpline gemm 4096 4096 4096 --gpu h100
  warpline gemm 16 11008 4096 --gpu a100 --dtype bf16 --epilogue bias,gelu --emit mlp.cu --main
  warpline gemm 1024 1024 1024 --kernel 128x128x32/s3/w2x2 --kernel 64x64x64/s5/w4 --exact
  warpline gemm --group 300x4096x2048 --group 212x4096x2048 --gpu h100
  warpline gemm --shapes layers.csv --gpu rtx4090 --csv`,
		RunE: f.run,
	}
	f.register(cmd)
	registerRepeats(cmd, &f.timing.Repeats)
	flags := cmd.Flags()
	for _, c := range problemColumns {
		f.columns[c.name] = flags.String(c.name, "", c.help)
	}
	flags.StringArrayVar(&f.groups, "group", nil, "one `MxNxK` of a grouped product, in place of M N K; repeats")
	flags.StringArrayVar(&f.kernels, "kernel", nil, "time this `SPEC` and do not search; repeats")
	flags.BoolVar(&f.all, "all", false, "time every candidate, and prune none")
	flags.BoolVar(&f.timing.Exact, "exact", false, "simulate every instruction on the whole GPU, as --warmup and --repeat do too")
	flags.BoolVar(&f.timing.Warm, "warm", false, "start with what an earlier run leaves in L2")
	flags.IntVar(&f.top, "top", 0, "print only the `N` fastest kernels")
	flags.StringVar(&f.shapes, "shapes", "", "tune each row of a `FILE.csv` with the columns m, n and k")
	flags.StringVar(&f.emit, "emit", "", "write the fastest kernel as CUTLASS C++ to `FILE.cu`")
	flags.BoolVar(&f.emitMain, "main", false, "give that file a main function that times the kernel")
	flags.StringVar(&f.trace, "trace", "", "write the fastest kernel as an Accel-Sim trace to a new `DIR`")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.BoolVar(&f.csv, "csv", false, "print a CSV row for each kernel, or for each shape")
	for _, pair := range [][]string{{"json", "csv"}, {"warm", "cold"}, {"all", "kernel"}, {"shapes", "group"}, {"shapes", "emit"}, {"shapes", "trace"}} {
		cmd.MarkFlagsMutuallyExclusive(pair...)
	}
	return cmd
}

func (f *gemmFlags) run(cmd *cobra.Command, args []string) error {
	problem, err := f.problem(args)
	if err == nil && f.emitMain && f.emit == "" {
		err = errors.New("--main needs --emit")
	}
	configs := make([]gemm.Config, len(f.kernels))
	for i := 0; err == nil && i < len(configs); i++ {
		configs[i], err = gemm.ParseConfig(f.kernels[i])
	}
	if err = cmp.Or(err, f.timing.Repeats.Validate()); err != nil {
		return usageError{err}
	}
	spec, err := f.spec(defaultGEMMGPU, cmd.ErrOrStderr())
	if err = cmp.Or(err, f.checkOutputs()); err != nil {
		return err
	}
	if f.name == "" && len(f.configs) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "note: using --gpu", defaultGEMMGPU)
	}
	f.timing.Device = f.options()
	tuner := gemmTuner{spec: spec, configs: configs, names: f.kernels, all: f.all}
	if f.shapes != "" {
		return f.tuneShapes(cmd, &tuner, problem)
	}

	var result *gemmResult
	var clearProgress func()
	f.timing.OnProgress, clearProgress = progress("timing")
	err = interruptibly(cmd.Context(), func() (err error) {
		result, err = tuner.tune(cmd.Context(), problem, f.timing)
		return err
	})
	if clearProgress(); err != nil {
		return err
	}
	if f.top > 0 {
		result.Candidates = result.Candidates[:min(f.top, len(result.Candidates))]
	}
	if err := f.print(cmd, result); err != nil {
		return err
	}
	if len(result.Candidates) == 0 {
		return errors.New("no kernel can run")
	}
	return f.writeOutputs(cmd, result.best)
}

// gemmPrinter is a result in each of its forms.
type gemmPrinter interface {
	text() string
	rows() [][]string
}

func (f *gemmFlags) print(cmd *cobra.Command, result gemmPrinter) error {
	switch out := cmd.OutOrStdout(); {
	case f.json:
		return writeJSON(out, result)
	case f.csv:
		return csv.NewWriter(out).WriteAll(result.rows())
	default:
		_, err := io.WriteString(out, result.text())
		return err
	}
}

// problem is what the command line asks for. With --shapes it has no shape yet.
func (f *gemmFlags) problem(args []string) (p gemm.Problem, err error) {
	for _, c := range problemColumns {
		if err := c.apply(&p, *f.columns[c.name]); err != nil {
			return p, fmt.Errorf("--%s: %w", c.name, err)
		}
	}
	for _, text := range f.groups {
		shape, err := gemm.ParseShape(text)
		if err != nil {
			return p, fmt.Errorf("--group: %w", err)
		}
		p.Groups = append(p.Groups, shape)
	}
	switch listed := f.shapes != "" || len(f.groups) > 0; {
	case listed && len(args) > 0:
		return p, errors.New("--shapes and --group take the place of M N K")
	case f.shapes != "":
		return p, nil
	case listed:
	case len(args) == 1:
		p.Shape, err = gemm.ParseShape(args[0])
	case len(args) == len(shapeColumns):
		for i, c := range shapeColumns {
			if bad := c.apply(&p, args[i]); bad != nil && err == nil {
				err = fmt.Errorf("%s: %w", strings.ToUpper(c.name), bad)
			}
		}
	default:
		err = fmt.Errorf("gemm takes M, N and K, but got %d arguments", len(args))
	}
	if err != nil {
		return p, err
	}
	return p.Resolved()
}
