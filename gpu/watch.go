package gpu

import "github.com/warpline/warpline/kernel"

// Watcher is told what a device does as time passes. Calls come from the goroutine that drives the device, in order of
// time, and are the same for any number of threads. Watching changes no result.
type Watcher interface {
	BlockEnded(BlockStay)
	WorkEnded(stream uint64, event *Event)
	// Sample is called at the end of each kernel, and otherwise no sooner than the cycle that it last returned.
	Sample(Totals) (next Cycle)
}

// BlockStay is one block's time on an SM.
type BlockStay struct {
	Kernel     string // as its launch names it
	At         kernel.Dim
	SM         int
	Start, End Cycle
}

// Totals is what a device has done so far. The difference of two is what it did in between.
type Totals struct {
	Now              Cycle
	ResidentWarps    int // at that moment
	WarpInstructions int64
	L2Sectors        int64
	DRAM             DRAMCounters
}

type watch struct {
	watcher    Watcher
	nextSample Cycle
	ended      Totals // of the kernels that are gone
}

// Watch has a watcher told of all that happens from now on, or none if it is nil.
func (d *Device) Watch(w Watcher) { d.watch = watch{watcher: w} }

func (d *Device) watchBlock(s *sm) {
	b := s.blocks[s.endingBlock()]
	d.watcher.BlockEnded(BlockStay{b.tenant.grid.launch.Name, b.source.At, s.id, b.start, b.end})
}

func (d *Device) watchWork(w *work, event *Event) {
	if k := event.Kernel; k != nil {
		d.ended.WarpInstructions += k.WarpInstructions
		d.ended.addTraffic(k.L2, k.DRAM)
		d.sample()
	}
	d.watcher.WorkEnded(w.stream, event)
}

func (d *Device) sample() {
	t := d.ended
	t.Now = d.now
	for _, s := range d.sms {
		t.ResidentWarps += s.used.warps
	}
	addAccount := func(account uint8) {
		for _, ch := range d.channels {
			t.addTraffic(ch.accounts[account].l2, ch.accounts[account].dram)
		}
	}
	if d.accounts > 0 {
		addAccount(0) // the port's
	}
	for _, g := range d.grids {
		warps, _ := g.issued()
		t.WarpInstructions += warps
		addAccount(g.account)
	}
	d.nextSample = d.watcher.Sample(t)
}

func (t *Totals) addTraffic(l2 L2Counters, dram DRAMCounters) {
	t.L2Sectors += l2.ReadSectors + l2.WriteSectors
	t.DRAM.ReadSectors += dram.ReadSectors
	t.DRAM.WriteSectors += dram.WriteSectors
	t.DRAM.ReadRowHits += dram.ReadRowHits
}
