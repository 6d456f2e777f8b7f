package gpu_test

import (
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

func loadOne(w *kernel.Builder, address uint64) {
	w.Masked(1, func() { w.Strided("LDG.E", address, 0, 2, 2) })
}

func TestALoadTakesTheLatencyOfTheLevelThatHasIt(t *testing.T) {
	const l1, l2 = 30, 200
	const dram = 22 + 22 + 1 + 300 // open the row, read it, one burst, and the fixed part
	d := newDevice(t, testSpec(t), gpu.Options{})
	twice := func(w *kernel.Builder) {
		loadOne(w, base)
		loadOne(w, base)
	}
	cold := runOn(t, d, shape(1, 1), twice)
	wantEqual(t, "a miss in L2 and a hit in L1", cold.Cycles, 1+l1+l2+dram+l1)
	wantEqual(t, "L1's counters", cold.L1.CacheCounters, gpu.CacheCounters{ReadSectors: 2, ReadHits: 1, ReadMisses: 1})
	wantEqual(t, "sectors from DRAM", cold.DRAM.ReadSectors, 1)

	warm := runOn(t, d, shape(1, 1), twice)
	wantEqual(t, "a hit in L2, which outlasts a kernel, and one in L1", warm.Cycles, 1+l1+l2+l1)
	d.FlushCaches()
	wantEqual(t, "sectors from DRAM after a flush", runOn(t, d, shape(1, 1), twice).DRAM.ReadSectors, 1)
}

func TestAHostCopyTakesItsTimeAndFillsL2(t *testing.T) {
	d := newDevice(t, testSpec(t, "host.gb_per_second=10", "host.copy_latency_us=2"), gpu.Options{})
	d.CopyFromHost(0, kernel.Span{Address: base, Bytes: 10_000})
	r := runOn(t, d, shape(1, 1), func(w *kernel.Builder) { loadOne(w, base+9000) })
	wantEqual(t, "the kernel's start", r.Start, 2000+1000)
	wantEqual(t, "hits in L2", r.L2.ReadHits, 1)
}

func TestHalfOfASplitL2IsFarUntilItIsCopied(t *testing.T) {
	const lines = 512
	d := newDevice(t, testSpec(t, "sms=1", "l2.split=true", "l2.far_cycles=150"), gpu.Options{})
	d.WarmL2(kernel.Span{Address: base, Bytes: lines * 128})
	chase := func(w *kernel.Builder) { w.Loop(lines, func(i int) { loadOne(w, base+uint64(i)*128) }) }
	first, second := runOn(t, d, shape(1, 1), chase), runOn(t, d, shape(1, 1), chase)
	wantEqual(t, "far sectors", first.L2.FarSectors, lines/2)
	wantEqual(t, "hits", first.L2.ReadHits, lines)
	wantEqual(t, "the first lap", first.Cycles, 1+lines*230+lines/2*150)
	wantEqual(t, "the second", second.Cycles, 1+lines*230)
}

func TestCoalescing(t *testing.T) {
	for _, c := range []struct {
		opcode          string
		offset          uint64
		stride, sectors int
	}{
		{"LDG.E", 0, 4, 4}, {"LDG.E", 4, 4, 5}, {"LDG.E", 0, 0, 1}, {"LDG.E", 0, 8, 8}, {"LDG.E", 0, 128, 32}, {"LDG.E", 124, -4, 4},
		{"LDG.E.U8", 0, 1, 1}, {"LDG.E.128", 0, 16, 16}, {"LDG.E.64", 28, 64, 64}, {"LDL", 0, 0, 4}, {"LDL.64", 0, 0, 8},
	} {
		spec, first := testSpec(t), base+c.offset
		strided := run(t, spec, shape(1, 2), func(w *kernel.Builder) { w.Strided(c.opcode, first+uint64(w.Warp)<<20, int32(c.stride), 4, 2) })
		listed := run(t, spec, shape(1, 2), func(w *kernel.Builder) {
			w.Scattered(c.opcode, func(lane int) uint64 { return first + uint64(w.Warp<<20+lane*c.stride) }, 4, 2)
		})
		if strided.L1.ReadSectors != 2*int64(c.sectors) || listed.L1 != strided.L1 || listed.Cycles != strided.Cycles {
			t.Errorf("%+v: a stride reads %+v in %d cycles and a list %+v in %d", c, strided.L1, strided.Cycles, listed.L1, listed.Cycles)
		}
	}
}

func TestGenericAddressesGoToTheirWindow(t *testing.T) {
	launch := shape(1, 1)
	launch.SharedBase, launch.LocalBase = 0x7e00_0000_0000, 0x7d00_0000_0000
	r := run(t, testSpec(t), launch, func(w *kernel.Builder) {
		w.Strided("LD.E", launch.SharedBase, 4, 4, 2)
		w.Strided("LD.E", launch.LocalBase, 0, 5, 2) // each lane has its own word
		w.Strided("LD.E", base, 0, 6, 2)
	})
	wantEqual(t, "shared accesses", r.Shared.Accesses, 1)
	wantEqual(t, "sectors", r.L1.ReadSectors, 4+1)
}

func TestSharedMemoryComesOutOfL1(t *testing.T) {
	const lines = 800 // 100 KiB
	for shared, hits := range map[int]int64{0: lines, 120 << 10: 0} {
		launch := shape(1, 1)
		launch.SharedBytes = shared
		r := run(t, testSpec(t), launch, func(w *kernel.Builder) { w.Loop(2*lines, func(i int) { loadOne(w, base+uint64(i%lines)*128) }) })
		wantEqual(t, "hits on the second lap", r.L1.ReadHits, hits)
	}
}

func TestPeakBandwidths(t *testing.T) {
	const warps, loads = 32, 128
	reading := func(opcode string, bytes int) body {
		return func(w *kernel.Builder) {
			w.Loop(loads, func(i int) {
				w.Strided(opcode, base+uint64((i*4*warps*32+w.Thread)*16%bytes), 16, kernel.Reg(8+i%4*4), 2)
			})
		}
	}
	for _, c := range []struct {
		name          string
		sets          []string
		code          body
		bytesPerCycle float64
	}{
		{"L1", nil, reading("LDG.E.128", 512), 4 * 128},
		{"the SMs' ports", nil, reading("LDG.E.128.STRONG.GPU", 1<<19), 4 * 64},
		{"the slices", []string{"l2.bytes_per_cycle=16"}, reading("LDG.E.128.STRONG.GPU", 1<<19), 8 * 16},
		{"the credits", []string{"crossbar.credits=40"}, reading("LDG.E.128.STRONG.GPU", 1<<19), 4 * 40 * 32 / 202},
		{"DRAM", []string{"crossbar.credits=1024", "dram.queue=1024"}, reading("LDG.E.128", 1<<30), 4 * 32},
		{"DRAM with refresh", []string{"crossbar.credits=1024", "dram.queue=1024", "dram.refresh_share=0.2"}, reading("LDG.E.128", 1<<30), 4 * 32 * 0.8},
	} {
		d := newDevice(t, testSpec(t, c.sets...), gpu.Options{})
		d.WarmL2(kernel.Span{Address: base, Bytes: 1 << 19})
		if c.name[0] == 'D' {
			d.FlushL2()
		}
		wantNear(t, "the bandwidth of "+c.name, 4*warps*loads*512/float64(runOn(t, d, shape(4, warps), c.code).Cycles), c.bytesPerCycle, 0.05)
	}
}

func TestAtomicsOnOneWordTakeTurns(t *testing.T) {
	got := perStep(t, testSpec(t, "l2.bytes_per_cycle=32"), shape(4, 4), func(w *kernel.Builder, _ int) { w.Strided("RED.E.ADD", base, 0, none, 2, 4) })
	wantNear(t, "cycles for 512 lanes", got, 512, 0.01)
}

func TestWhatWaitsForMemory(t *testing.T) {
	const trip = 30 + 200
	copyLine := func(w *kernel.Builder) {
		w.Masked(1, func() { w.Strided("LDGSTS.E.BYPASS.128", base, 0, none, 1, 2) })
		w.Op("LDGDEPBAR", none)
	}
	for name, c := range map[string]struct {
		step body
		want float64
	}{
		"a fence after a store": {func(w *kernel.Builder) {
			w.Masked(1, func() { w.Strided("STG.E", base, 0, none, 2, 4) })
			w.Op("MEMBAR.SC.GPU", none)
		}, trip},
		"a wait for all copies":         {func(w *kernel.Builder) { copyLine(w); w.Imm("DEPBAR.LE", 0) }, trip},
		"a wait that leaves three open": {func(w *kernel.Builder) { copyLine(w); w.Imm("DEPBAR.LE", 3) }, trip / 4.0},
	} {
		wantNear(t, name, perStep(t, testSpec(t), shape(1, 1), func(w *kernel.Builder, _ int) { c.step(w) }), c.want, 0.02)
	}
}

func TestWritesReachDRAMWhenEvictedOrAtOnce(t *testing.T) {
	const l2Sectors = 1 << 20 / 32
	for _, c := range []struct {
		through       string
		written, want int64
	}{{"false", l2Sectors / 2, 0}, {"false", 2 * l2Sectors, l2Sectors}, {"true", l2Sectors / 2, l2Sectors / 2}} {
		r := run(t, testSpec(t, "l2.write_through="+c.through), shape(int(c.written/4/32), 32), func(w *kernel.Builder) {
			w.Strided("STG.E", base+uint64(w.Thread)*4, 4, none, 2, 4)
		})
		wantEqual(t, "DRAM's counters", r.DRAM, gpu.DRAMCounters{WriteSectors: c.want})
	}
}
