package gpu

import "github.com/warpline/warpline/kernel"

// Watcher is told what a device does as time passes. Calls come from the goroutine that drives the device, in order of
// time, and are the same for any number of threads. Watching changes no result.
type Watcher interface {
	BlockEnded(BlockStay)
	WorkEnded(stream uint64, event *Event)
	// Sample is called when work ends and leaves the SMs idle, and otherwise no sooner than the cycle that it last returned.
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
	Traffic
}

type watch struct {
	watcher           Watcher
	nextSample        Cycle
	endedInstructions int64 // of the kernels that are gone
}

// Watch has a watcher told of all that happens from now on, or none if it is nil.
func (d *Device) Watch(w Watcher) { d.watch = watch{watcher: w} }

func (d *Device) watchBlock(s *sm) {
	b := s.blocks[s.endingBlock()]
	d.watcher.BlockEnded(BlockStay{b.tenant.grid.launch.Name, b.source.At, s.id, b.start, b.end})
}

func (d *Device) watchWork(w *work, event *Event) {
	if k := event.Kernel; k != nil {
		d.endedInstructions += k.WarpInstructions
	}
	// Beside other kernels, some SMs have run ahead to the end of the window, and their counts would be too high.
	if len(d.grids) == 0 {
		d.sample()
	}
	d.watcher.WorkEnded(w.stream, event)
}

func (d *Device) sample() {
	t := Totals{Now: d.now, WarpInstructions: d.endedInstructions, Traffic: d.traffic()}
	for _, s := range d.sms {
		t.ResidentWarps += s.used.warps
	}
	for _, g := range d.grids {
		warps, _ := g.issued()
		t.WarpInstructions += warps
	}
	d.nextSample = d.watcher.Sample(t)
}
