package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/accelsim"
)

// gpuFlags are the flags that choose a GPU and how it is simulated.
type gpuFlags struct {
	name     string
	configs  []string
	sets     []string
	threads  int
	policies []policy.Policy

	accelSim accelsim.Options
}

func (f *gpuFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "gpu", "", "a preset ("+strings.Join(gpu.Presets(), ", ")+"), a `FILE.toml`, or an earlier result's JSON")
	flags.IntVar(&f.threads, "threads", 0, "threads to simulate on; results do not depend on it (default: one a core, up to 16)")
	f.registerLayers(cmd)
}

// registerLayers adds the flags that change a GPU.
func (f *gpuFlags) registerLayers(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.configs, "config", nil, "an Accel-Sim configuration `FILE`; repeats, and later ones win")
	flags.StringArrayVar(&f.sets, "set", nil, "change one `KEY=VALUE` of the spec; repeats")
}

// spec lays the preset, the configuration files and the overrides on each other, in that order.
// With neither of the first two, it takes the fallback preset.
func (f *gpuFlags) spec(fallback string, notes io.Writer) (spec *gpu.Spec, err error) {
	if f.threads < 0 {
		return nil, usageErrorf("--threads is %d, but cannot be negative", f.threads)
	}
	if f.name != "" || len(f.configs) == 0 {
		if spec, err = gpu.LoadSpec(cmp.Or(f.name, fallback)); err != nil {
			return nil, err
		}
	}
	for _, path := range f.configs {
		if err := f.accelSim.ReadFile(path); err != nil {
			return nil, err
		}
	}
	if len(f.configs) > 0 {
		if spec, err = f.accelSim.Spec(spec); err != nil {
			return nil, err
		}
	}
	for _, assignment := range f.sets {
		if err := spec.Set(assignment); err != nil {
			return nil, fmt.Errorf("--set: %w", err)
		}
	}
	if err := spec.Validate(f.policies...); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(f.name, "the spec"), err)
	}
	if ignored := f.accelSim.WithoutEffect(); len(ignored) > 0 {
		fmt.Fprintln(notes, "note: these options have no effect:", strings.Join(ignored, " "))
	}
	return spec, nil
}

func (f *gpuFlags) options() gpu.Options {
	return gpu.Options{Threads: f.threads, Policies: f.policies}
}
