package cli

import (
	"fmt"
	"io"
	"io/fs"
	"text/tabwriter"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/shmem"
)

func newSystemsCommand() *cobra.Command {
	var overrides []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "systems [NAME|FILE.toml]",
		Short: "List the systems, libraries and providers, or show one as TOML to copy and edit",
		Example: `  warpline systems
  warpline systems alps > mine.toml
  warpline systems mine.toml --set network.routing=minimal
  warpline systems nccl`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			w := cmd.OutOrStdout()
			switch {
			case len(args) == 0 && len(overrides) > 0:
				return usageErrorf("--set needs the name of a system")
			case len(args) == 0:
				return listSystems(w, asJSON)
			case specfile.PresetText(collective.LibraryPresets(), args[0]) != nil:
				return showSystemPart(w, collective.LibraryPresets(), collective.LoadLibrary, args[0], overrides, asJSON)
			case specfile.PresetText(shmem.ProviderPresets(), args[0]) != nil:
				return showSystemPart(w, shmem.ProviderPresets(), shmem.LoadProvider, args[0], overrides, asJSON)
			}
			return showSystemPart(w, fabric.Presets(), fabric.Load, args[0], overrides, asJSON)
		},
	}
	cmd.Flags().StringArrayVar(&overrides, "set", nil, "override KEY=VALUE")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// showSystemPart prints an untouched preset as it is written, for the sake of its sources.
func showSystemPart[T any](w io.Writer, presets fs.FS, load func(string, ...string) (T, error), name string, overrides []string, asJSON bool) error {
	spec, err := load(name, overrides...)
	if err != nil {
		return err
	}
	if asJSON {
		return writeJSON(w, spec)
	}
	if text := specfile.PresetText(presets, name); text != nil && len(overrides) == 0 {
		_, err = w.Write(text)
		return err
	}
	return toml.NewEncoder(w).Encode(spec)
}

func loadSystemParts[T any](presets fs.FS, load func(string, ...string) (T, error)) ([]T, error) {
	var specs []T
	for _, name := range specfile.Names(presets) {
		spec, err := load(name)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func listSystems(w io.Writer, asJSON bool) (err error) {
	var all struct {
		Systems   []fabric.Spec        `json:"systems"`
		Libraries []collective.Library `json:"libraries"`
		Providers []shmem.Provider     `json:"providers"`
	}
	if all.Systems, err = loadSystemParts(fabric.Presets(), fabric.Load); err != nil {
		return err
	}
	if all.Libraries, err = loadSystemParts(collective.LibraryPresets(), collective.LoadLibrary); err != nil {
		return err
	}
	if all.Providers, err = loadSystemParts(shmem.ProviderPresets(), shmem.LoadProvider); err != nil {
		return err
	}
	if asJSON {
		return writeJSON(w, all)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SYSTEM\tNODES\tRANKS\tNETWORK\tPROVIDER\tLIBRARY\tDESCRIPTION")
	for _, s := range all.Systems {
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%s\t%s\n", s.Name, s.Nodes, s.Nodes*s.Node.Processors, s.Network.Topology, s.NIC.Provider, s.Library, s.Description)
	}
	fmt.Fprintln(table, "\nLIBRARY\tDESCRIPTION")
	for _, l := range all.Libraries {
		fmt.Fprintf(table, "%s\t%s\n", l.Name, l.Description)
	}
	fmt.Fprintln(table, "\nPROVIDER\tDESCRIPTION")
	for _, p := range all.Providers {
		fmt.Fprintf(table, "%s\t%s\n", p.Name, p.Description)
	}
	return table.Flush()
}
