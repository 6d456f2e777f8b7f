package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/internal/quantity"
	"github.com/warpline/warpline/shmem"
)

// machineFlags name a system, the software on it and a job's place in it.
type machineFlags struct {
	system, library, nodes string
	overrides              []string
	placement              fabric.Placement
}

// machine is what machineFlags resolve to.
type machine struct {
	System       fabric.Spec        `json:"system"`
	Placement    fabric.Placement   `json:"placement"`
	Library      collective.Library `json:"library"`
	Provider     shmem.Provider     `json:"provider"`
	NodeProvider shmem.Provider     `json:"node_provider"`
}

func (f *machineFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.system, "system", "dgx-h100", "a preset from 'warpline systems', a TOML file, or an earlier result's JSON")
	flags.StringVar(&f.library, "library", "", "nccl, nvshmem, ucc, sos, raw, or a TOML file (default: the system's)")
	flags.StringArrayVar(&f.overrides, "set", nil, "override KEY=VALUE of the system, or after library., provider. or node_provider. of that")
	flags.IntVar(&f.placement.Ranks, "ranks", 0, "the size of the job (default: what --nodes holds, or one node's worth and at least 2)")
	flags.IntVar(&f.placement.PerNode, "ranks-per-node", 0, "ranks on each node (default: one for each processor)")
	flags.StringVar((*string)(&f.placement.Policy), "placement", string(fabric.Block), "how ranks go to nodes: block, cyclic, spread or random")
	flags.StringVar(&f.nodes, "nodes", "", "the nodes to use, in order, such as 0-3,128-131 (default: as --placement has it)")
	flags.Uint64Var(&f.placement.Seed, "seed", 1, "for whatever is random")
}

func (f *machineFlags) load() (m machine, err error) {
	var system, library, provider, nodeProvider []string
	for _, assignment := range f.overrides {
		switch part, rest, _ := strings.Cut(strings.TrimSpace(assignment), "."); strings.ToLower(part) {
		case "library":
			library = append(library, rest)
		case "provider":
			provider = append(provider, rest)
		case "node_provider":
			nodeProvider = append(nodeProvider, rest)
		default:
			system = append(system, assignment)
		}
	}
	if m.System, err = fabric.Load(f.source("system", f.system), system...); err != nil {
		return m, err
	}
	if m.Library, err = collective.LoadLibrary(cmp.Or(f.library, f.source("library", m.System.Library), "raw"), library...); err != nil {
		return m, fmt.Errorf("library: %w", err)
	}
	if m.Provider, err = shmem.LoadProvider(f.source("provider", m.System.NIC.Provider), provider...); err != nil {
		return m, fmt.Errorf("nic.provider: %w", err)
	}
	if m.NodeProvider, err = shmem.LoadProvider(f.source("node_provider", m.System.Node.Provider), nodeProvider...); err != nil {
		return m, fmt.Errorf("node.provider: %w", err)
	}
	p := f.placement
	if p.Nodes, err = quantity.List(f.nodes, "node", fabric.MaxRanks); err != nil {
		return m, usageErrorf("--nodes: %w", err)
	}
	p.Policy = fabric.Policy(strings.ToLower(string(p.Policy)))
	p.PerNode = cmp.Or(p.PerNode, m.System.Node.Processors)
	p.Ranks = cmp.Or(p.Ranks, p.PerNode*len(p.Nodes), max(2, p.PerNode))
	m.Placement = p
	return m, nil
}
