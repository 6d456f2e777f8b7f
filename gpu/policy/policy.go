// Package policy holds the decisions that researchers change: which warp issues, where a block goes, which line is
// evicted, where an address lives, and which request DRAM serves.
//
// A policy must be deterministic. Except for an [AddressMap], each value is used by one thread at a time.
package policy

// Policy is a name and the decision that it makes. Set one of the functions; a spec chooses among policies by name.
type Policy struct {
	Name string

	// WarpScheduler is called for each sub-core. The engine keeps warps up to date, by slot.
	WarpScheduler func(warps []Warp) WarpScheduler
	// BlockDispatcher is called for each GPU.
	BlockDispatcher func() BlockDispatcher
	// Replacement is called for each L1 cache and each L2 slice.
	Replacement func(sets, ways int) Replacement
	// AddressMap is called for each GPU.
	AddressMap func(Geometry) AddressMap
	// DRAMScheduler is called for each channel.
	DRAMScheduler func() DRAMScheduler
}

// Builtin lists the policies that come with Warpline.
func Builtin() []Policy {
	return []Policy{
		{Name: "lrr", WarpScheduler: func([]Warp) WarpScheduler { return &looseRoundRobin{} }},
		{Name: "gto", WarpScheduler: func(warps []Warp) WarpScheduler { return &greedy{warps: warps, seniority: 1} }},
		{Name: "gty", WarpScheduler: func(warps []Warp) WarpScheduler { return &greedy{warps: warps, seniority: -1} }},
		{Name: "round-robin", BlockDispatcher: func() BlockDispatcher { return &roundRobin{} }},
		{Name: "least-loaded", BlockDispatcher: func() BlockDispatcher { return leastLoaded{} }},
		{Name: "lru", Replacement: func(sets, ways int) Replacement { return newLRU(sets, ways) }},
		{Name: "fifo", Replacement: func(sets, ways int) Replacement { return fifo{newLRU(sets, ways)} }},
		{Name: "hash", AddressMap: newHashed},
		{Name: "linear", AddressMap: func(g Geometry) AddressMap { return newInterleaved(g, Linear) }},
		{Name: "xor", AddressMap: func(g Geometry) AddressMap { return newInterleaved(g, XOR) }},
		{Name: "ipoly", AddressMap: func(g Geometry) AddressMap { return newInterleaved(g, IPoly) }},
		{Name: "fr-fcfs", DRAMScheduler: func() DRAMScheduler { return rowHitsFirst{} }},
		{Name: "fcfs", DRAMScheduler: func() DRAMScheduler { return oldestFirst{} }},
	}
}
