package gpu_test

import (
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// builtKernel gives out blocks that were built beforehand, so that a benchmark times only the model.
type builtKernel struct {
	kernel.Kernel
	blocks []*kernel.Block
}

func (k *builtKernel) NextBlock() (*kernel.Block, error) {
	if len(k.blocks) == 0 {
		return k.Kernel.NextBlock()
	}
	b := k.blocks[0]
	k.blocks = k.blocks[1:]
	return b, nil
}

// BenchmarkModel times each part of the model, for one warp instruction.
func BenchmarkModel(b *testing.B) {
	const steps = 256
	load := func(opcode string, bytes int) func(*kernel.Builder, int) {
		return func(w *kernel.Builder, i int) {
			w.Strided(opcode, base+uint64((i<<12+w.Thread)*4%bytes), 4, kernel.Reg(8+i%4), 2)
		}
	}
	for _, c := range []struct {
		name string
		step func(*kernel.Builder, int)
	}{
		{"arithmetic", func(w *kernel.Builder, i int) { w.Op("FFMA", kernel.Reg(8+i%4), 1, 2) }},
		{"shared", load("LDS", 128)}, {"l1", load("LDG.E", 1<<14)}, {"l2", load("LDG.E.STRONG.GPU", 1<<19)}, {"dram", load("LDG.E", 1<<30)},
	} {
		built := builtKernel{Kernel: kernel.Build(shape(4, 32), func(w *kernel.Builder) { w.Loop(steps, func(i int) { c.step(w, i) }) })}
		check(b, kernel.EachBlock(built.Kernel, func(block *kernel.Block) error {
			built.blocks = append(built.blocks, block)
			return nil
		}))
		d := newDevice(b, testSpec(b, "sm.scheduler=lrr"), gpu.Options{Threads: 1})
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				_, err := d.Launch(new(built))
				check(b, err)
				_, err = drain(d)
				check(b, err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*4*32*steps), "ns/instr")
		})
	}
}
