// Package cli is the warpline command. A program that calls [Main] is the whole tool.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/report"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// Main runs the command line of this process and exits. Specs may name the given policies besides the built-in ones.
func Main(policies ...policy.Policy) {
	prepareHeap()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills the process at once
	if !standsInForAccelSim(os.Args[0], os.Args[1:]) {
		os.Exit(execute(ctx, os.Args[1:], policies...))
	}
	if err := runAsAccelSim(ctx, os.Args[1:], policies); err != nil {
		fmt.Fprintln(os.Stderr, "warpline:", err)
		os.Exit(exitFailed)
	}
	os.Exit(0)
}

func execute(ctx context.Context, args []string, policies ...policy.Policy) int {
	root := &cobra.Command{
		Use:   "warpline",
		Short: "Predict how long work takes on NVIDIA GPUs, and why",
		Example: `  warpline run example:transpose
  warpline gemm 4096 4096 4096 --gpu h100
  warpline comm allreduce --system alps --ranks 256`,
		Version:       report.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(args)
	root.AddCommand(newRunCommand(policies), newGPUsCommand(policies), newMicroCommand(policies))
	root.AddCommand(newInspectCommand(), newConvertCommand())
	root.AddCommand(newCompareCommand())
	root.AddCommand(newSweepCommand())
	root.AddCommand(newGEMMCommand(policies))
	root.AddCommand(newCommCommand(), newSystemsCommand())
	root.AddCommand(newJobCommand(policies))

	// Whatever cobra rejects before a command starts is a fault of usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "warpline:", err)
	if !started || errors.As(err, new(usageError)) {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// usageError is a mistake in the command line itself, found after its flags were parsed.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// writeJSON prints the one object that --json promises.
func writeJSON[T any](w io.Writer, result T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(result)
}
