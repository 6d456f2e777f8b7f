package gpu_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomSpec has odd counts and tight queues, so that every kind of back-pressure occurs.
func randomSpec(t *testing.T, r *rand.Rand) *gpu.Spec {
	sets := []string{"l2.size_kib=256", "l2.split=" + oneOf(r, "true", "false"), "crossbar.head_of_line_blocking=" + oneOf(r, "true", "false"),
		"sm.scheduler=" + oneOf(r, "lrr", "gto", "gty"), "launch.dispatch=" + oneOf(r, "round-robin", "least-loaded"),
		"l1.replacement=" + oneOf(r, "lru", "fifo"), "dram.scheduler=" + oneOf(r, "fr-fcfs", "fcfs"),
		"map.policy=" + oneOf(r, "hash", "linear", "xor", "ipoly"), "l2.write_through=" + oneOf(r, "true", "false", "false")}
	for _, c := range []struct {
		key     string
		choices []int
	}{
		{"sms", []int{1, 3, 7}}, {"sm.sub_cores", []int{1, 3, 4}}, {"sm.memory_queue", []int{1, 5}}, {"sm.max_blocks", []int{1, 3, 32}},
		{"dram.channels", []int{1, 3, 8}}, {"l2.ways", []int{1, 2, 16}}, {"l1.sets", []int{4, 1536}}, {"l1.mshrs", []int{4, 1024}},
		{"l1.mshr_merges", []int{1, 64}}, {"l2.mshrs", []int{4, 512}}, {"l2.mshr_merges", []int{1, 4, 128}}, {"l2.miss_queue", []int{1, 256}},
		{"l2.input_queue", []int{0, 8}}, {"l2.input_cycles", []int{0, 150}}, {"crossbar.credits", []int{4, 512}}, {"dram.queue", []int{1, 128}},
		{"dram.max_in_flight", []int{1, 1024}}, {"ops.special.interval_cycles", []int{8, 90}},
	} {
		sets = append(sets, fmt.Sprint(c.key, "=", oneOf(r, c.choices...)))
	}
	return testSpec(t, sets...)
}

// randomCode gives all warps the same opcodes, so that barriers match, but their own masks and addresses.
func randomCode(seed uint64, instructions int) body {
	return func(w *kernel.Builder) {
		code, own := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, uint64(w.Thread)+2))
		for range instructions {
			dest, source := kernel.Reg(code.IntN(6)*4), kernel.Reg(code.IntN(6)*4)
			address, mask := base+own.Uint64N(oneOf[uint64](code, 1<<9, 1<<20))&^15, oneOf(own, kernel.AllLanes, kernel.AllLanes, own.Uint32(), 0)
			switch opcode := oneOf(code, "FFMA", "MUFU", "HMMA.16816.F32", "BRA", "BAR.SYNC", "MEMBAR", "LDGDEPBAR", "DEPBAR.LE", "UTMALDG", "UTMASTG",
				"LDG.E", "LDG.E.128", "LDG.E.STRONG.GPU", "STG.E", "STG.E.128", "ATOMG.E.ADD", "LDS.64", "STS", "LDL", "STL", "LDGSTS.E.128"); opcode {
			case "FFMA", "MUFU", "HMMA.16816.F32":
				w.Masked(mask, func() { w.Op(opcode, dest, source) })
			case "BRA", "BAR.SYNC", "MEMBAR", "LDGDEPBAR", "DEPBAR.LE":
				w.Imm(opcode, int64(code.IntN(2)))
			case "UTMALDG", "UTMASTG":
				w.Transfer(opcode, tile(address, own.IntN(4)), 0, 0)
			default:
				w.Masked(mask, func() { w.Strided(opcode, address, oneOf[int32](own, 0, 4, 16, 48, 256), dest, source) })
			}
		}
	}
}

func TestRandomKernelsConserveEverythingOnAnyThreads(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			spec, blocks, warps, instructions := randomSpec(t, random), 1+random.IntN(12), 1+random.IntN(8), 1+random.IntN(40)
			code := randomCode(seed, instructions)
			r := run(t, spec, shape(blocks, warps), code)

			wantEqual(t, "blocks", r.Blocks, int64(blocks))
			wantEqual(t, "warp instructions", r.WarpInstructions, int64(blocks*warps*instructions))
			checkSums(t, r)
			if again := runOn(t, newDevice(t, spec, gpu.Options{Threads: 3}), shape(blocks, warps), code); !reflect.DeepEqual(again, r) {
				t.Errorf("three threads give\n%+v\nbut one gives\n%+v", again, r)
			}
		})
	}
}

// checkSums holds a result to the identities of docs/counters.md.
func checkSums(t *testing.T, r *gpu.KernelResult) {
	t.Helper()
	var byPC, stalled, sectors int64
	for _, pc := range r.PCs {
		byPC, stalled, sectors = byPC+pc.WarpInstructions, stalled+pc.Stalls.Total(), sectors+pc.Sectors
		for cause, cycles := range pc.Stalls.All() {
			if cycles < 0 {
				t.Errorf("%s stalls at %#x are %d", cause, pc.PC, cycles)
			}
		}
	}
	u, l1, l2 := r.Units, r.L1, r.L2
	wantEqual(t, "instructions by PC", byPC, r.WarpInstructions)
	wantEqual(t, "instructions by unit", u.ALU+u.FMA+u.FP64+u.SFU+u.Tensor+u.Uniform+u.Branch+u.Texture+u.Misc+u.LSU, r.WarpInstructions)
	wantEqual(t, "stalls by PC", stalled, r.Stalls.Total())
	wantEqual(t, "issues and stalls", r.WarpInstructions+r.Stalls.Total(), r.WarpCycles)
	wantEqual(t, "sectors by PC", sectors, l1.ReadSectors+l1.WriteSectors+l1.BypassReadSectors+l1.BypassWriteSectors+l1.AtomicSectors)
	wantEqual(t, "L1's reads by outcome", l1.ReadHits+l1.ReadMerges+l1.ReadMisses, l1.ReadSectors)
	wantEqual(t, "L2's reads by outcome", l2.ReadHits+l2.ReadMerges+l2.ReadMisses, l2.ReadSectors)
	wantEqual(t, "reads into L2", l2.ReadSectors, l1.ReadMisses+l1.BypassReadSectors+l1.AtomicSectors)
	wantEqual(t, "writes into L2", l2.WriteSectors, l1.WriteSectors+l1.BypassWriteSectors)
	wantEqual(t, "atomics in L2", l2.AtomicSectors, l1.AtomicSectors)
	wantEqual(t, "reads from DRAM", r.DRAM.ReadSectors, l2.ReadMisses)
}

func TestHalvingTheWindowMovesNoResultByOnePercent(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		spec, code := randomSpec(t, random), randomCode(seed, 60)
		whole := run(t, spec, shape(24, 4), code)
		half := runOn(t, newDevice(t, spec, gpu.Options{Window: gpu.Cycle(spec.L2.LatencyCycles / 2)}), shape(24, 4), code)
		wantNear(t, fmt.Sprint("cycles with seed ", seed), float64(half.Cycles), float64(whole.Cycles), 0.01)
	}
}
