package cli

import (
	"fmt"
	"io"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/sass"
)

func newGPUsCommand(policies []policy.Policy) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "gpus",
		Short: "List the built-in GPUs",
		Example: `  warpline gpus
  warpline gpus show h100 > mine.toml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return listGPUs(cmd.OutOrStdout(), asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.AddCommand(newShowGPUCommand(policies))
	return cmd
}

type gpuSummary struct {
	Name              string  `json:"name"`
	Description       string  `json:"description"`
	ComputeCapability int     `json:"compute_capability"`
	SMs               int     `json:"sms"`
	ClockMHz          float64 `json:"clock_mhz"`
	L2KiB             int     `json:"l2_kib"`
	DRAMGBPerSecond   float64 `json:"dram_gb_per_s"`
	FP32GFLOPS        float64 `json:"fp32_gflops"`
	TensorGFLOPS      float64 `json:"tensor_f16_gflops"`
}

func listGPUs(w io.Writer, asJSON bool) error {
	var all struct {
		GPUs []gpuSummary `json:"gpus"`
	}
	table := report.Table{{"<name", "sm", "SMs", "MHz", "L2 MiB", "DRAM GB/s", "FP32 TFLOP/s", "tensor f16", "<description"}}
	for _, name := range gpu.Presets() {
		s, err := gpu.LoadSpec(name)
		if err != nil {
			return err
		}
		g := gpuSummary{s.Name, s.Description, s.ComputeCapability, s.SMs, s.ClockMHz, s.L2.SizeKiB, s.PeakDRAMGBPerSecond(),
			s.PeakGFLOPS(sass.Decode("FFMA")), s.PeakGFLOPS(sass.Decode("HMMA.16816.F32"))}
		all.GPUs = append(all.GPUs, g)
		table.Add(g.Name, fmt.Sprint(g.ComputeCapability), fmt.Sprint(g.SMs), fmt.Sprint(g.ClockMHz), fmt.Sprint(float64(g.L2KiB)/1024),
			fmt.Sprintf("%.0f", g.DRAMGBPerSecond), fmt.Sprintf("%.1f", g.FP32GFLOPS/1000), fmt.Sprintf("%.0f", g.TensorGFLOPS/1000), g.Description)
	}
	if asJSON {
		return writeJSON(w, all)
	}
	return table.Write(w, "")
}

func newShowGPUCommand(policies []policy.Policy) *cobra.Command {
	f, sources := gpuFlags{policies: policies}, false
	cmd := &cobra.Command{
		Use:   "show [NAME|FILE.toml]",
		Short: "Print every number of a GPU as TOML, to edit and give to --gpu",
		Example: `  warpline gpus show h100 > mine.toml
  warpline gpus show h100 --sources
  warpline gpus show --config gpgpusim.config --config trace.config`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: gpu.Presets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && len(f.configs) == 0 {
				return usageErrorf("name a preset or a file, or give --config")
			}
			if len(args) > 0 {
				f.name = args[0]
			}
			spec, err := f.spec("", cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if !sources {
				spec.Extends = ""
				return toml.NewEncoder(cmd.OutOrStdout()).Encode(spec)
			}
			text := gpu.PresetText(f.name)
			if text == nil {
				return usageErrorf("--sources needs the name of a preset")
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
	f.registerLayers(cmd)
	cmd.Flags().BoolVar(&sources, "sources", false, "print the preset as it is written, with the source of each number")
	cmd.MarkFlagsMutuallyExclusive("sources", "set")
	cmd.MarkFlagsMutuallyExclusive("sources", "config")
	return cmd
}
