package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warpline/warpline/fabric"
	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/internal/textfile"
)

// isStored reports whether --system names an earlier result.
func (f *machineFlags) isStored() bool { return specfile.IsResult(f.system) }

// source is where a part of the machine is loaded from: the stored result that --system names, or else the usual place.
func (f *machineFlags) source(part, usual string) string {
	if f.isStored() {
		return specfile.InResult(f.system, "machine", part)
	}
	return usual
}

// restorePlacement takes from a stored result whatever of its placement the command line does not change.
func (f *machineFlags) restorePlacement(changed func(flag string) bool) error {
	if !f.isStored() {
		return nil
	}
	var stored struct {
		Machine struct{ Placement fabric.Placement }
	}
	text, err := textfile.Read(f.system, specfile.MaxResultBytes)
	if err == nil {
		err = textfile.DecodeJSON(f.system, text, &stored)
	}
	p, then := &f.placement, stored.Machine.Placement
	p.PerNode = cmp.Or(p.PerNode, then.PerNode)
	if f.nodes == "" && p.Ranks == 0 {
		p.Ranks, f.nodes = then.Ranks, strings.Trim(fmt.Sprint(then.Nodes), "[]")
	}
	if !changed("placement") {
		p.Policy = then.Policy
	}
	if !changed("seed") {
		p.Seed = then.Seed
	}
	return err
}
