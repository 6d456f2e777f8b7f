package gpu

import (
	"iter"

	"github.com/warpline/warpline/kernel"
)

// KernelResult is what one launch took and did. docs/counters.md defines each number.
type KernelResult struct {
	Launch kernel.Launch `json:"-"`

	Start              Cycle   `json:"start_cycle"`
	Cycles             Cycle   `json:"cycles"`
	TimeUS             float64 `json:"time_us"`
	Blocks             int64   `json:"blocks"`
	WarpInstructions   int64   `json:"warp_instructions"`
	ThreadInstructions int64   `json:"thread_instructions"`
	WarpCycles         int64   `json:"warp_cycles"`
	SMCycles           int64   `json:"sm_cycles"`

	Occupancy  Occupancy      `json:"occupancy"`
	Units      UnitCounters   `json:"units"`
	UnitCycles UnitCounters   `json:"unit_cycles"`
	Rates      Rates          `json:"rates"`
	Stalls     Stalls         `json:"stalls"`
	Shared     SharedCounters `json:"shared"`
	L1         L1Counters     `json:"l1"`
	L2         L2Counters     `json:"l2"`
	DRAM       DRAMCounters   `json:"dram"`
	Neighbours Neighbours     `json:"neighbours"`
	Warnings   Warnings       `json:"warnings"`
	// PCs has every instruction that ran, in order of address.
	PCs []PCResult `json:"pcs"`
}

// Occupancy is how full the SMs could be and were.
type Occupancy struct {
	BlocksPerSM int     `json:"blocks_per_sm"`
	Limit       string  `json:"limit"` // warps, blocks, registers or shared
	Theoretical float64 `json:"theoretical"`
	Achieved    float64 `json:"achieved"`
}

// UnitCounters has a count for each kind of unit.
type UnitCounters struct {
	ALU     int64 `json:"alu"`
	FMA     int64 `json:"fma"`
	FP64    int64 `json:"fp64"`
	SFU     int64 `json:"sfu"`
	Tensor  int64 `json:"tensor"`
	Uniform int64 `json:"uniform"`
	Branch  int64 `json:"branch"`
	Texture int64 `json:"texture"`
	Misc    int64 `json:"misc"`
	LSU     int64 `json:"lsu"`
}

func (u *UnitCounters) of(unit unit) *int64 {
	return [numUnits]*int64{&u.ALU, &u.FMA, &u.FP64, &u.SFU, &u.Tensor, &u.Uniform, &u.Branch, &u.Texture, &u.Misc, &u.LSU}[unit]
}

// Stalls is the cycles in which resident warps did not issue, by cause.
type Stalls struct {
	Dependency  int64 `json:"dependency"`
	Shared      int64 `json:"shared"`
	Memory      int64 `json:"memory"`
	Barrier     int64 `json:"barrier"`
	Copies      int64 `json:"copies"`
	Fence       int64 `json:"fence"`
	UnitBusy    int64 `json:"unit_busy"`
	MemoryQueue int64 `json:"memory_queue"`
	NotSelected int64 `json:"not_selected"`
	Drain       int64 `json:"drain"`
}

var stallNames = [...]string{"dependency", "shared", "memory", "barrier", "copies", "fence", "unit_busy", "memory_queue", "not_selected", "drain"}

func (s *Stalls) fields() [len(stallNames)]*int64 {
	return [...]*int64{&s.Dependency, &s.Shared, &s.Memory, &s.Barrier, &s.Copies, &s.Fence, &s.UnitBusy, &s.MemoryQueue, &s.NotSelected, &s.Drain}
}

// All yields each cause's name and cycles.
func (s Stalls) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for i, cycles := range s.fields() {
			if !yield(stallNames[i], *cycles) {
				return
			}
		}
	}
}

// Total sums the causes.
func (s Stalls) Total() (total int64) {
	for _, cycles := range s.fields() {
		total += *cycles
	}
	return total
}

func (s *Stalls) add(other Stalls) {
	theirs := other.fields()
	for i, cycles := range s.fields() {
		*cycles += *theirs[i]
	}
}

// SharedCounters is the use of shared memory.
type SharedCounters struct {
	Accesses  int64 `json:"accesses"`
	Passes    int64 `json:"passes"`
	Conflicts int64 `json:"conflicts"`
}

// CacheCounters is the sectors that a cache was asked for.
type CacheCounters struct {
	ReadSectors  int64 `json:"read_sectors"`
	ReadHits     int64 `json:"read_hits"`
	ReadMerges   int64 `json:"read_merges"`
	ReadMisses   int64 `json:"read_misses"`
	WriteSectors int64 `json:"write_sectors"`
	WriteHits    int64 `json:"write_hits"`
}

// Add sums two sets of counters.
func (c *CacheCounters) Add(o CacheCounters) {
	*c = CacheCounters{c.ReadSectors + o.ReadSectors, c.ReadHits + o.ReadHits, c.ReadMerges + o.ReadMerges,
		c.ReadMisses + o.ReadMisses, c.WriteSectors + o.WriteSectors, c.WriteHits + o.WriteHits}
}

// L1Counters is the traffic of all SMs' data caches.
type L1Counters struct {
	CacheCounters
	BypassReadSectors  int64 `json:"bypass_read_sectors"`
	BypassWriteSectors int64 `json:"bypass_write_sectors"`
	AtomicSectors      int64 `json:"atomic_sectors"`
}

func (c *L1Counters) add(o L1Counters) {
	c.Add(o.CacheCounters)
	c.BypassReadSectors += o.BypassReadSectors
	c.BypassWriteSectors += o.BypassWriteSectors
	c.AtomicSectors += o.AtomicSectors
}

// L2Counters is the traffic of all L2 slices. An atomic counts as a read too.
type L2Counters struct {
	CacheCounters
	AtomicSectors int64 `json:"atomic_sectors"`
	FarSectors    int64 `json:"far_sectors"`
}

// DRAMCounters is the traffic of all channels.
type DRAMCounters struct {
	ReadSectors  int64 `json:"read_sectors"`
	WriteSectors int64 `json:"write_sectors"`
	ReadRowHits  int64 `json:"read_row_hits"`
}

// Warnings counts what the trace holds that the model can only guess at.
type Warnings struct {
	UnknownInstructions int64    `json:"unknown_instructions"`
	UnknownOpcodes      []string `json:"unknown_opcodes,omitempty"`
	UntimedTransfers    int64    `json:"untimed_transfers"`
	NullLanes           int64    `json:"null_lanes"`
	MissingBlocks       int64    `json:"missing_blocks"`
	NewerBinary         int      `json:"newer_binary"`
}

// PCResult is one static instruction's share of a kernel.
type PCResult struct {
	PC                 uint64 `json:"pc"`
	Line               int    `json:"line,omitempty"`
	Opcode             string `json:"opcode"`
	WarpInstructions   int64  `json:"warp_instructions"`
	ThreadInstructions int64  `json:"thread_instructions"`
	Sectors            int64  `json:"sectors,omitempty"`
	L1Cycles           int64  `json:"l1_cycles,omitempty"` // at least one for each line
	SharedPasses       int64  `json:"shared_passes,omitempty"`
	SharedConflicts    int64  `json:"shared_conflicts,omitempty"`
	Stalls             Stalls `json:"stalls"`
}
