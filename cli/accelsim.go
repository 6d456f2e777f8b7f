package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/accelsim"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/replay"
	"github.com/warpline/warpline/trace"
)

const accelSimHelp = `Warpline, standing in for Accel-Sim: it takes Accel-Sim's options and prints its statistics.

Usage:
  accel-sim.out -trace LIST -config FILE... [-OPTION VALUE]...

The last value of an option wins. The same line works with warpline in place of accel-sim.out.

Examples:
  accel-sim.out -trace traces/kernelslist.g -config gpgpusim.config -config trace.config
  accel-sim.out -trace traces/kernelslist.g -config gpgpusim.config -gpgpu_n_clusters 40 -gpgpu_max_cycle 100000
`

// standsInForAccelSim reports whether a command line is Accel-Sim's.
func standsInForAccelSim(program string, args []string) bool {
	return strings.HasPrefix(filepath.Base(program), "accel-sim") || len(args) > 0 && accelsim.IsOption(args[0])
}

// runAsAccelSim takes Accel-Sim's options and prints its statistics. A good run writes nothing to stderr.
func runAsAccelSim(ctx context.Context, args []string, policies []policy.Policy) error {
	if len(args) == 1 && slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
		_, err := fmt.Print(accelSimHelp)
		return err
	}
	started := time.Now()
	var options accelsim.Options
	if err := options.ReadArgs(args); err != nil {
		return err
	}
	spec, err := options.Spec(nil)
	if err != nil {
		return err
	}
	var run replay.Options
	if err := errors.Join(spec.Validate(policies...), options.Apply(&run)); err != nil {
		return err
	}
	entries, err := trace.Load(options.Trace())
	if err != nil {
		return err
	}
	commands := trace.Commands(entries)
	if err := replay.Check(spec, commands, run); err != nil {
		return err
	}

	return onDevice(ctx, spec, gpu.Options{Policies: policies}, func(d *gpu.Device) error {
		out := bufio.NewWriter(os.Stdout) // keeps the first fault for the last Flush
		printer := accelsim.Printer{Out: out, Spec: spec, Started: started}
		printer.Banner()
		if ignored := options.WithoutEffect(); len(ignored) > 0 {
			printer.Note("these options have no effect: " + strings.Join(ignored, " "))
		}
		var warnings report.Warnings
		run.OnKernel = func(k replay.Kernel) {
			printer.Kernel(k.KernelResult)
			warnings.Add(k.KernelResult)
			_ = out.Flush()
		}
		summary, err := replay.Run(ctx, d, commands, run)
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		for _, line := range warnings.Lines() {
			printer.Note(line)
		}
		if summary.Limited {
			printer.Break()
		}
		printer.Exit()
		return out.Flush()
	})
}
