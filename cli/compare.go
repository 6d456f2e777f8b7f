package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/internal/compare"
)

func newCompareCommand() *cobra.Command {
	var views viewFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compare A.json B.json",
		Short: "Compare two runs, or a run with Nsight Compute's measurements",
		Long: `Compare two results of 'warpline run --json': each kernel's speed-up in B, and the counters that moved most.

With a CSV export of Nsight Compute (its details or raw page) in place of either, show the model's error and
correlation against the hardware.`,
		Example: `  warpline run traces/ --gpu a100 --json > a100.json
  warpline run traces/ --gpu h100 --json > h100.json
  warpline compare a100.json h100.json

  ncu --csv --page raw --set full --clock-control none --cache-control none ./app > measured.csv
  warpline compare a100.json measured.csv --html accuracy.html`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := views.checkViews(); err != nil {
				return err
			}
			var result compare.Comparison
			if err := interruptibly(cmd.Context(), func() (err error) {
				result, err = compare.Files(args[0], args[1])
				return err
			}); err != nil {
				return err
			}
			saveErr := views.saveViews(result.Page, cmd.ErrOrStderr())
			if asJSON {
				return errors.Join(writeJSON(cmd.OutOrStdout(), result), saveErr)
			}
			return errors.Join(result.WriteText(cmd.OutOrStdout()), saveErr)
		},
	}
	views.registerHTML(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
