package gpu

// Traffic is sectors moved.
type Traffic struct {
	L2Sectors        int64 `json:"l2_sectors"`
	DRAMReadSectors  int64 `json:"dram_read_sectors"`
	DRAMWriteSectors int64 `json:"dram_write_sectors"`
}

func trafficOf(l2 L2Counters, dram DRAMCounters) Traffic {
	return Traffic{l2.ReadSectors + l2.WriteSectors, dram.ReadSectors, dram.WriteSectors}
}

func (t Traffic) plus(other Traffic, times int64) Traffic {
	return Traffic{t.L2Sectors + times*other.L2Sectors, t.DRAMReadSectors + times*other.DRAMReadSectors, t.DRAMWriteSectors + times*other.DRAMWriteSectors}
}

// Neighbours is what other kernels and transfers did beside a kernel.
type Neighbours struct {
	// WaitCycles is how long its first block waited for room on an SM. The traffic is the others' from then on.
	WaitCycles Cycle `json:"wait_cycles"`
	Traffic
}

// traffic is all that the device has moved since cycle 0.
func (d *Device) traffic() Traffic {
	total := d.cleared
	for account := range d.accounts {
		total = total.plus(trafficOf(d.account(uint8(account))), 1)
	}
	return total
}

// arrival is when a kernel could first have had an SM, and how things stood when it got one.
type arrival struct {
	readyAt Cycle
	before  Traffic
}

func (d *Device) firstBlockSent(g *grid) {
	g.result.Neighbours.WaitCycles, g.before = d.now-g.readyAt, d.traffic()
}

func (d *Device) addNeighbours(g *grid, r *KernelResult) {
	if r.Blocks > 0 {
		r.Neighbours.Traffic = d.traffic().plus(g.before, -1).plus(trafficOf(r.L2, r.DRAM), -1)
	}
}
