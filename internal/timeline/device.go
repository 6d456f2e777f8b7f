package timeline

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/gpu"
)

// device records one GPU. It shares nothing with the rest, so GPUs may run side by side.
type device struct {
	rank, among     int
	spec            *gpu.Spec
	work, blocks    spans
	samples         []gpu.Totals
	start, interval gpu.Cycle
}

// firstInterval is about a round trip to L2, below which counters say little.
const firstInterval = 128

// Watch returns what records a rank's GPU from a given cycle on: its kernels, its SMs' blocks and its counters. It
// replaces any earlier record of that GPU. Those that are watched share the room, so it must know among how many this is.
func (t *Timeline) Watch(spec *gpu.Spec, rank, among int, start gpu.Cycle) gpu.Watcher {
	d := &device{rank: rank, among: among, spec: spec, start: start, interval: firstInterval}
	t.devices = append(slices.DeleteFunc(t.devices, func(other *device) bool { return other.rank == rank }), d)
	return d
}

func (d *device) time(c gpu.Cycle) clock.Time {
	return clock.Micros(d.spec.Microseconds(max(0, c-d.start))).Time()
}

func (d *device) BlockEnded(b gpu.BlockStay) {
	d.blocks.add(track{group{d.rank, blocksPart}, "SM " + strconv.Itoa(b.SM)}, Span{b.Kernel, d.time(b.Start), d.time(b.End), "block " + b.At.String()}, maxBlocks/d.among)
}

func (d *device) WorkEnded(stream uint64, e *gpu.Event) {
	s := Span{Name: "copy", Start: d.time(e.Start), End: d.time(e.End)}
	if k := e.Kernel; k != nil {
		s.Name, s.Detail = k.Launch.Name, fmt.Sprintf("grid %v, block %v, %d cycles", k.Launch.Grid, k.Launch.Block, k.Cycles)
	}
	if d.rank == OnlyGPU {
		d.work.add(track{group{d.rank, workPart}, fmt.Sprint("stream ", stream)}, s, maxSpans)
	} else if e.Kernel != nil { // a job names its own streams, and its other work
		d.work.add(track{group{d.rank, workPart}, "kernels on the GPU"}, s, maxSpans/d.among)
	}
}

// Sample keeps totals, so that dropping some makes the rates coarser and leaves them true.
func (d *device) Sample(t gpu.Totals) gpu.Cycle {
	if n := len(d.samples); n > 0 && d.samples[n-1].Now == t.Now {
		d.samples = d.samples[:n-1]
	}
	for most := max(maxSamples/d.among, 100); len(d.samples) >= most; {
		d.interval *= 2
		kept := d.samples[:1]
		for _, s := range d.samples[1:] {
			if s.Now-kept[len(kept)-1].Now >= d.interval {
				kept = append(kept, s)
			}
		}
		d.samples = kept
	}
	d.samples = append(d.samples, t)
	return t.Now + d.interval
}

// reading is a counter's value from some time on.
type reading struct {
	name, unit string
	value      float64
}

// readings are the rates from the i-th sample to the next, or none but zeros after the last.
func (d *device) readings(i int) [5]reading {
	from, to := d.samples[i], d.samples[min(i+1, len(d.samples)-1)]
	cycles := max(1, to.Now-from.Now)
	rate := func(sectors int64) float64 {
		return float64(sectors*gpu.SectorBytes) / d.spec.Microseconds(cycles) / 1000
	}
	return [...]reading{
		{"IPC", "per SM", float64(to.WarpInstructions-from.WarpInstructions) / float64(cycles) / float64(d.spec.SMs)},
		{"occupancy", "%", 100 * float64(from.ResidentWarps) / float64(d.spec.SMs*d.spec.SM.MaxWarps)},
		{"L2", "GB/s", rate(to.L2Sectors - from.L2Sectors)},
		{"DRAM read", "GB/s", rate(to.DRAMReadSectors - from.DRAMReadSectors)},
		{"DRAM write", "GB/s", rate(to.DRAMWriteSectors - from.DRAMWriteSectors)},
	}
}
