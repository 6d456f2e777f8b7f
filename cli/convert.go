package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/trace"
)

type convertFlags struct {
	format  string
	kernels string
}

func newConvertCommand() *cobra.Command {
	var f convertFlags
	cmd := &cobra.Command{
		Use:   "convert WORKLOAD OUTPUT",
		Short: "Write a trace in another format",
		Long: "Write a trace of any dialect as grouped kernel files, which Accel-Sim reads too.\n\n" +
			"OUTPUT is a new or empty folder, which gets a command list and a file for each launch. For a single launch it may\n" +
			"be a file whose extension names the format. Nothing is overwritten, and a failure leaves nothing behind.\n\n" + workloadHelp(),
		Example: `  warpline convert raw/ grouped/
  warpline convert traces/ small/ --format tracez
  warpline convert traces/ gemms/ --kernels gemm --format traceg.zst
  warpline convert traces/kernel-3.tracez kernel-3.traceg`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return f.convert(cmd, args[0], args[1]) },
	}
	cmd.Flags().StringVar(&f.format, "format", "", "one of "+formatNames()+" (default: OUTPUT's extension, or traceg)")
	cmd.Flags().StringVar(&f.kernels, "kernels", "", selectionHelp)
	return cmd
}

func formatNames() string {
	var names []string
	for _, format := range trace.Formats() {
		names = append(names, string(format))
	}
	return strings.Join(names, ", ")
}

// formatFor settles the format, and whether the output is one file.
func (f *convertFlags) formatFor(output string) (format trace.Format, isFile bool, err error) {
	format, isFile = trace.FormatOf(output)
	if !isFile && trace.Stem(output) != output {
		return "", false, usageErrorf("%s names no format that can be written: %s", output, formatNames())
	}
	if f.format == "" {
		if !isFile {
			format = trace.Text
		}
		return format, isFile, nil
	}
	name := strings.TrimPrefix(f.format, ".")
	asked, known := trace.FormatOf("." + name)
	if !known { // "xz" is short for "traceg.xz"
		asked, known = trace.FormatOf("." + string(trace.Text) + "." + name)
	}
	switch {
	case !known:
		return "", false, usageErrorf("--format is %q, but must be one of %s", f.format, formatNames())
	case isFile && asked != format:
		return "", false, usageErrorf("--format is %s, but %s is named as %s", asked, output, format)
	}
	return asked, isFile, nil
}

func (f *convertFlags) convert(cmd *cobra.Command, workload, output string) error {
	format, isFile, err := f.formatFor(output)
	if err != nil {
		return err
	}
	picked, err := loadSelection(workload, f.kernels)
	if err != nil {
		return err
	}
	var entries, launches []trace.Entry
	for _, e := range picked {
		if entries = append(entries, e.Entry); e.Open != nil {
			launches = append(launches, e.Entry)
		}
	}
	if isFile && len(launches) > 1 {
		return fmt.Errorf("%s can hold one launch, not %d: name a folder, or pick one with --kernels", output, len(launches))
	}
	err = interruptibly(cmd.Context(), func() error {
		if isFile {
			return trace.SaveKernel(cmd.Context(), output, format, launches[0])
		}
		return trace.Save(cmd.Context(), output, format, entries)
	})
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "wrote %d launch(es) to %s as .%s\n", len(launches), output, format)
	}
	return err
}
