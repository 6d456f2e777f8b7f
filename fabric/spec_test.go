package fabric_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/internal/specfile"
)

func TestEveryPresetJoinsItsFirstAndLastNodes(t *testing.T) {
	for _, name := range specfile.Names(fabric.Presets()) {
		spec, err := fabric.Load(name)
		if err != nil || spec.Name != name {
			t.Fatalf("%s is named %q: %v", name, spec.Name, err)
		}
		f := build(t, name, fabric.Placement{Ranks: 2, PerNode: 1, Nodes: []int{0, spec.Nodes - 1}})
		if took := last(f, fabric.Transfer{To: 1, Bytes: 8}); took < clock.Microsecond || took > 3*clock.Microsecond {
			t.Errorf("%s: 8 bytes take %v", name, took)
		}
	}
}

func TestAFileFindsTheFilesThatItNamesBesideIt(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "mine.toml")
	if err := os.WriteFile(path, []byte("extends = 'alps'\r\n[nic]\r\ngbps = 50\r\nprovider = 'nic.toml'\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := fabric.Load(path, "node.provider=here.toml")
	if err != nil {
		t.Fatal(err)
	}
	if s.NIC.Rate != 50 || s.NIC.Provider != filepath.Join(dir, "nic.toml") || s.Node.Provider != "here.toml" || s.Library != "nccl" {
		t.Errorf("loaded %+v", s)
	}
}

func TestImpossibleMachinesAreRefused(t *testing.T) {
	for override, want := range map[string]string{
		"nic.gbps=0":                      "nic.gbps is 0",
		"nic.gbps=nan":                    "nic.gbps is NaN",
		"nic.gpbs=5":                      "the nearest is nic.gbps",
		"network.topology=torus":          `"torus"`,
		"node.nics=5":                     "at most node.processors",
		"node.switch_reduce_gbps=100":     "unless node.wiring",
		"network.switches_per_group=4096": "links between switches",
	} {
		if _, err := fabric.Load("perlmutter", override); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", override, err, want)
		}
	}
}

func nodesOf(f *fabric.Fabric) (nodes []int) {
	for rank := range f.Ranks() {
		nodes = append(nodes, f.Node(rank))
	}
	return nodes
}

func TestPlacements(t *testing.T) {
	for _, c := range []struct {
		placement fabric.Placement
		want      []int
	}{
		{fabric.Placement{Ranks: 6}, []int{0, 0, 0, 0, 1, 1}},
		{fabric.Placement{Ranks: 5, PerNode: 2, Policy: fabric.Cyclic}, []int{0, 1, 2, 0, 1}},
		{fabric.Placement{Ranks: 4, PerNode: 2, Policy: fabric.Spread}, []int{0, 0, 280, 280}},
		{fabric.Placement{Ranks: 3, PerNode: 2, Nodes: []int{9, 4, 5}}, []int{9, 9, 4}},
	} {
		if got := nodesOf(build(t, "polaris", c.placement)); !slices.Equal(got, c.want) {
			t.Errorf("%+v gives nodes %v, want %v", c.placement, got, c.want)
		}
	}
	drawn := func(seed uint64) []int {
		return nodesOf(build(t, "polaris", fabric.Placement{Ranks: 100, PerNode: 1, Policy: fabric.Random, Seed: seed}))
	}
	if !slices.Equal(drawn(1), drawn(1)) || slices.Equal(drawn(1), drawn(2)) || len(slices.Compact(slices.Sorted(slices.Values(drawn(1))))) != 100 {
		t.Errorf("seeds 1 and 2 draw %v and %v", drawn(1), drawn(2))
	}
}

func TestImpossiblePlacementsAreRefused(t *testing.T) {
	spec, err := fabric.Load("polaris")
	if err != nil {
		t.Fatal(err)
	}
	for want, p := range map[string]fabric.Placement{
		"ranks, not 0":      {},
		"ranks, not 5":      {Ranks: 8, PerNode: 5},
		"need 561 nodes":    {Ranks: 2241},
		`"snake"`:           {Ranks: 2, Policy: "snake"},
		"the list has 1":    {Ranks: 8, Nodes: []int{3}},
		"no node 560":       {Ranks: 8, Nodes: []int{0, 560}},
		"3 is listed twice": {Ranks: 8, Nodes: []int{3, 3}},
		"its own nodes":     {Ranks: 4, Nodes: []int{3}, Policy: fabric.Random},
	} {
		if _, err := fabric.New(new(clock.Clock), spec, p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", p, err, want)
		}
	}
}
