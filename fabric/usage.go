package fabric

import (
	"fmt"
	"slices"
	"sort"

	"github.com/warpline/warpline/clock"
)

// LinkUse is what one direction of a link has carried.
type LinkUse struct {
	Name  string
	Bytes int        // without packet headers
	Busy  clock.Time // with them
}

// Busiest returns up to n links that have carried something, the busiest first.
func (f *Fabric) Busiest(n int) []LinkUse {
	var top []LinkUse
	offer := func(l *link, name func() string) {
		if l.busy == 0 {
			return
		}
		if i := sort.Search(len(top), func(i int) bool { return top[i].Busy < l.busy }); i < n {
			top = slices.Insert(top, i, LinkUse{name(), l.bytes, l.busy})
			top = top[:min(n, len(top))]
		}
	}
	both := func(out *port, in *link, name func() string) {
		offer(&out.link, func() string { return name() + " out" })
		offer(in, func() string { return name() + " in" })
	}
	for i := range f.nics {
		n := &f.nics[i]
		both(&n.out, &n.in, func() string { return fmt.Sprintf("node %d NIC %d", n.attachment.node, n.attachment.position) })
	}
	for rank := range f.endpoints {
		e := &f.endpoints[rank]
		both(&e.nvlinkOut, &e.nvlinkIn.link, func() string { return fmt.Sprintf("rank %d NVLink", rank) })
		both(&e.pcieOut, &e.pcieIn, func() string { return fmt.Sprintf("rank %d PCIe", rank) })
		for slot := range e.direct {
			offer(&e.direct[slot].link, func() string { return fmt.Sprintf("node %d NVLink, GPU %d to GPU %d", e.node, e.slot, slot) })
		}
	}
	for i := range f.switched {
		offer(&f.switched[i], func() string { return f.network.linkName(i) })
	}
	return top
}
