package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/internal/textfile"
	"github.com/warpline/warpline/trace"
)

// checkOutputs refuses, before the search, to replace a file that an earlier --emit did not write.
func (f *gemmFlags) checkOutputs() error {
	if f.emit == "" {
		return nil
	}
	const longest = 1 << 24
	old, err := textfile.Read(f.emit, longest)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (len(old) == 0 || bytes.HasPrefix(old, []byte(gemm.SourceMark))) {
		return nil
	} else if err == nil {
		err = fmt.Errorf("%s exists and was not written by --emit, so it is not overwritten", f.emit)
	}
	return err
}

func (f *gemmFlags) writeOutputs(cmd *cobra.Command, best *gemm.Plan) error {
	if f.emit != "" {
		source, err := best.Source(f.emitMain)
		if err == nil {
			err = textfile.Write(f.emit, []byte(source))
		}
		if err != nil {
			return fmt.Errorf("--emit: %w", err)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "wrote %v to %s\n", best.Config(), f.emit)
	}
	if f.trace == "" {
		return nil
	}
	err := interruptibly(cmd.Context(), func() error {
		if err := best.CheckSize(); err != nil {
			return err
		}
		return trace.Save(cmd.Context(), f.trace, trace.Text, trace.NewEntries(best.Commands(gemm.Placement{})))
	})
	if err != nil {
		return fmt.Errorf("--trace: %w", err)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "wrote %v to %s\n", best.Config(), f.trace)
	return nil
}
