package gpu

import (
	"context"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// WarmL2 puts a range in L2 at once, untimed and uncounted, as a host copy leaves it.
func (d *Device) WarmL2(span kernel.Span) {
	// Anything before this much from the end would be evicted by what follows it.
	enough := 2 * uint64(d.spec.L2.SizeKiB) << 10
	end := min(span.Address+span.Bytes, localMemory)
	start := max(span.Address, end-min(end, enough))
	for line := start &^ (lineBytes - 1); line < end && start < end; line += lineBytes {
		d.warmSlice(d.addresses.Slice(line), line, pieceOfRange(line, start, end).sectors)
	}
}

// warmLine leaves a line where an access from one half of the GPU would.
func (d *Device) warmLine(line uint64, filled sectors, side int, reads bool) {
	home := d.addresses.Slice(line)
	if d.warmSlice(home, line, filled); d.spec.L2.Split && reads && home&1 != side {
		d.warmSlice(home^1, line, filled)
	}
}

func (d *Device) warmSlice(id int, line uint64, filled sectors) {
	perChannel := d.spec.L2.SlicesPerChannel
	c := &d.channels[id/perChannel].slices[id%perChannel].cache
	var uncounted CacheCounters
	c.write(d.addresses.Set(line), line, filled, filled, true, &uncounted)
	c.victim = 0
}

// WarmL2With puts in L2 what a kernel's global accesses touch, block by block, untimed and uncounted.
func (d *Device) WarmL2With(ctx context.Context, k kernel.Kernel) error {
	var ops []sass.Op
	var c coalescer
	launch, side := k.Launch(), 0
	touch := func(e kernel.Executed) {
		if op := &ops[e.Index]; e.Access != nil && e.Mask != 0 && launch.SpaceOf(op.Space, e.Access.First()) == sass.Global {
			base, pieces := c.global(e.Access, e.Mask, op.Bytes, op.Effect, new(int64))
			for _, p := range pieces {
				d.warmLine(base+p.line, p.sectors, side, op.Effect != sass.Store && op.Effect != sass.Atomic)
			}
		} else if e.Bulk != nil && e.Mask != 0 && op.Transfer != sass.NoEffect {
			for _, p := range bulkPieces(nil, e.Bulk) {
				d.warmLine(p.line, p.sectors, side, op.Transfer == sass.Load)
			}
		}
	}
	return kernel.EachBlock(k, func(b *kernel.Block) error {
		for _, in := range b.Code[len(ops):] {
			ops = append(ops, sass.Decode(in.Opcode))
		}
		side = launch.Grid.Index(b.At) % d.spec.SMs & 1
		for warp := range b.Warps {
			if err := b.Each(warp, touch); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
}

// FlushL2 empties L2 at once, dirty lines included. A slice that waits for a fill is left as it is, so call it between kernels.
func (d *Device) FlushL2() {
	d.cachedCode = nil
	for _, ch := range d.channels {
		for i := range ch.slices {
			if c := &ch.slices[i].cache; c.freeMSHRs == d.spec.L2.MSHRs {
				c.clear()
			}
		}
	}
}

// FlushCaches empties L2 and every L1, between kernels.
func (d *Device) FlushCaches() {
	d.FlushL2()
	for _, s := range d.sms {
		if s.cores != nil && len(s.blocks) == 0 {
			s.lsu.l1.clear()
		}
	}
}
