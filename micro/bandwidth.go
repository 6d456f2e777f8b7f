package micro

import (
	"context"

	"github.com/warpline/warpline/kernel"
)

const (
	vectorBytes = 16
	warpBytes   = vectorBytes * kernel.WarpSize
	unrolled    = 4 // loads that a warp has in flight
)

// Bandwidth measures L1, L2, and DRAM under the four loops of the STREAM benchmark's kind.
func (b Bench) Bandwidth(ctx context.Context) ([]Rate, error) {
	type test struct {
		name    string
		peak    float64
		measure func(bed) (float64, error)
	}
	stream := func(reads, writes int) func(bed) (float64, error) {
		return func(b bed) (float64, error) { return b.stream(reads, writes) }
	}
	spec, pins := b.Spec, b.Spec.PeakDRAMGBPerSecond()
	return each(ctx, b, []test{
		{"l1", spec.PeakL1GBPerSecond(), func(b bed) (float64, error) { return b.reread("LDG.E.128", spec.L1.SizeKiB<<10/16) }},
		{"l2", spec.PeakL2GBPerSecond(), func(b bed) (float64, error) { return b.reread("LDG.E.128.STRONG.GPU", spec.L2.SizeKiB<<10/8) }},
		{"dram read", pins, stream(1, 0)}, {"dram write", pins, stream(0, 1)}, {"dram scale", pins, stream(1, 1)}, {"dram triad", pins, stream(2, 1)},
	}, func(b bed, t test) (Rate, error) {
		achieved, err := t.measure(b)
		return Rate{t.name, achieved, t.peak, "GB/s"}, err
	})
}

// reread has every SM read one buffer again and again, each from its own place in it.
func (b bed) reread(load string, bytes int) (float64, error) {
	const steps = 12
	spec := b.Spec()
	warps, pieces := min(spec.SM.MaxWarps, 16), max(1, bytes/warpBytes)
	all := spec.SMs * warps * unrolled
	reading := func(steps int) kernel.Command {
		return b.launch("reread", spec.SMs, warps, 32).Command(func(w *kernel.Builder) {
			w.Loop(steps, func(step int) {
				for i := range unrolled {
					piece := (w.Thread/kernel.WarpSize*pieces/(spec.SMs*warps) + w.Warp + step*unrolled + i) % pieces
					w.Strided(load, array(0)+uint64(piece*warpBytes), vectorBytes, kernel.Reg(4+4*i), 2)
				}
			})
		})
	}
	for side := range 2 { // both halves of a split L2 get their copies
		if err := b.WarmL2With(b.ctx, kernel.Build(b.launch("fill", 2, 1, 32), func(w *kernel.Builder) {
			if w.Block == side {
				w.Loop(pieces, func(piece int) { w.Strided(load, array(0)+uint64(piece*warpBytes), vectorBytes, 4, 2) })
			}
		})); err != nil {
			return 0, err
		}
	}
	return b.perSecond(float64(2*steps*all*warpBytes), reading(steps), reading(3*steps))
}

// stream reads some arrays and writes one or none, with no reuse. As in gpu-benches, a thread takes one double of each.
func (b bed) stream(reads, writes int) (float64, error) {
	const elementBytes, timedBytes = 8, 48 << 20
	spec, arrays := b.Spec(), 0
	warps := max(1, min(spec.SM.MaxWarps/2, 32))
	blockBytes := warps * kernel.WarpSize * elementBytes
	streaming := func(bytes int) kernel.Command {
		first := arrays
		arrays += reads + writes
		return b.launch("stream", max(1, bytes/blockBytes), warps, 16).Command(func(w *kernel.Builder) {
			offset := uint64(w.Thread * elementBytes)
			w.Op("S2R", 0)
			w.Op("S2R", 1)
			w.Op("IMAD", 0, 0, 1)
			w.Op("ISETP.GE.AND", none, 0)
			w.Op("IMAD.WIDE", 2, 0)
			for i := range reads {
				w.Strided("LDG.E.64", array(first+i)+offset, elementBytes, kernel.Reg(4+4*i), 2)
			}
			w.Op("DFMA", 4, 4, 8)
			for range writes {
				w.Strided("STG.E.64", array(first+reads)+offset, elementBytes, none, 2, 4)
			}
			w.Op("EXIT", none)
		})
	}
	each := timedBytes / (reads + writes) / blockBytes * blockBytes
	if writes > 0 { // writes reach DRAM only once L2 is full of them
		if _, err := b.run(streaming(spec.L2.SizeKiB << 10 * 5 / 4 / (reads + writes))); err != nil {
			return 0, err
		}
	}
	return b.perSecond(float64(each*(reads+writes)), streaming(each/4), streaming(each/4+each))
}
