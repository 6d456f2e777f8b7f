package findings_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/findings"
	"github.com/warpline/warpline/internal/whatif"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/replay"
)

const (
	none = kernel.RZ
	in   = 0x7f00_0000_0000
	out  = 0x7f10_0000_0000
	sms  = 4
)

// smallGPU has the proportions of a real one.
func smallGPU(t *testing.T) *gpu.Spec {
	t.Helper()
	spec, err := gpu.LoadSpec("a100")
	check(t, err)
	for _, set := range []string{"sms=4", "gpcs=1", "dram.channels=2", "l2.size_kib=2048", "launch.latency_cycles=100"} {
		check(t, spec.Set(set))
	}
	return spec
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func grid(blocks, threads int) kernel.Launch {
	return kernel.Launch{Name: "k", Grid: kernel.Linear(blocks), Block: kernel.Linear(threads), Registers: 32}
}

func run(t *testing.T, spec *gpu.Spec, c kernel.Command) (*gpu.KernelResult, findings.Diagnosis) {
	t.Helper()
	d, err := gpu.New(spec, gpu.Options{Threads: 1})
	check(t, err)
	var result *gpu.KernelResult
	_, err = replay.Run(t.Context(), d, []kernel.Command{c}, replay.Options{OnKernel: func(k replay.Kernel) { result = k.KernelResult }})
	check(t, err)
	check(t, d.Close())
	return result, findings.Diagnose(spec, result)
}

func lifted(t *testing.T, spec *gpu.Spec, c kernel.Command, result *gpu.KernelResult, d findings.Diagnosis) []whatif.Outcome {
	t.Helper()
	outcomes, err := whatif.Study{Spec: spec, Commands: []kernel.Command{c},
		Baseline: map[int]whatif.Launch{1: {Result: result, MeanUS: result.TimeUS, Findings: d.Findings}}}.Run(t.Context())
	check(t, err)
	for _, o := range outcomes {
		if o.Error != "" {
			t.Errorf("%s: %s", o.Lift, o.Error)
		}
	}
	return outcomes
}

func independentMath(w *kernel.Builder, n int) {
	w.Loop(n, func(i int) { w.Op("FFMA", 8+kernel.Reg(i%8), 8+kernel.Reg(i%8)) })
}

// pick is a for the faulty kernel, and b for its twin.
func pick[T any](faulty bool, a, b T) T {
	if faulty {
		return a
	}
	return b
}

// chase has each warp wait for one load after another.
func chase(l kernel.Launch) kernel.Command {
	return l.Command(func(w *kernel.Builder) {
		w.Loop(16, func(i int) { w.Strided("LDG.E", uint64(in+(w.Thread+i<<20)), 0, 8, 8) })
	})
}

var twins = []struct {
	name   string
	kind   findings.Kind
	says   string // somewhere in the finding
	pc     uint64 // of the worst place, if it has places
	kernel func(faulty bool) kernel.Command
}{
	{"a column for a row", findings.Uncoalesced, "32 sectors each; 4 would do", 0x10, func(faulty bool) kernel.Command {
		return grid(128, 256).Command(func(w *kernel.Builder) {
			w.Loop(4, func(i int) {
				tile, row := uint64(w.Block*4096), uint64(w.Warp*4+i)
				w.Op("IMAD", 4, 0)
				w.Strided("STG.E", out+tile+row*pick[uint64](faulty, 4, 128), pick[int32](faulty, 128, 4), none, 4)
			})
		})
	}},
	{"an unpadded tile", findings.BankConflicts, "32 passes each; 1 would do", 0, func(faulty bool) kernel.Command {
		return grid(64, 256).Command(func(w *kernel.Builder) {
			w.Loop(16, func(i int) { w.Strided("LDS", uint64(4*i), pick[int32](faulty, 128, 132), 8+kernel.Reg(i%4), 1) })
		})
	}},
	{"odd and even lanes part", findings.Divergence, "16.0 of 32 lanes", 0, func(faulty bool) kernel.Command {
		return grid(64, 256).Command(func(w *kernel.Builder) {
			if !faulty {
				independentMath(w, 128)
				return
			}
			w.Masked(0x5555_5555, func() { independentMath(w, 128) })
			w.Masked(0xaaaa_aaaa, func() { independentMath(w, 128) })
		})
	}},
	{"half a warp a block", findings.Divergence, "blocks of 32 threads", 0, func(faulty bool) kernel.Command {
		return grid(pick(faulty, 256, 128), pick(faulty, 16, 32)).Command(func(w *kernel.Builder) { independentMath(w, 1024) })
	}},
	{"a barrier after uneven work", findings.LongStalls, "barriers", 0x20, func(faulty bool) kernel.Command {
		return grid(sms, 256).Command(func(w *kernel.Builder) {
			w.Loop(8, func(turn int) {
				w.Loop(pick(turn == w.Warp, 512, 1), func(int) { w.Op("FFMA", 8, 8) })
				w.Op(pick(faulty, "BAR.SYNC", "NOP"), none)
				w.Op("IADD3", 3, 3)
			})
		})
	}},
	{"atomics on one word", findings.Atomics, "65,536 atomics", 0, func(faulty bool) kernel.Command {
		return grid(32, 256).Command(func(w *kernel.Builder) {
			w.Loop(8, func(int) {
				w.Strided(pick(faulty, "RED.E.ADD", "ATOMS.ADD"), pick[uint64](faulty, out, 0), pick[int32](faulty, 0, 4), none, 4, 8)
			})
		})
	}},
	{"many registers", findings.LowOccupancy, "At 128 registers a thread one more block fits: use __launch_bounds__(256, 2)", 0, func(faulty bool) kernel.Command {
		l := grid(32, 256)
		l.Registers = pick(faulty, 200, 32)
		return chase(l)
	}},
	{"much shared memory", findings.LowOccupancy, "At 82,944 bytes a block", 0, func(faulty bool) kernel.Command {
		l := grid(32, 256)
		l.SharedBytes = pick(faulty, 100<<10, 1<<10)
		return chase(l)
	}},
	{"one warp a block", findings.LowOccupancy, "at least 64 threads", 0, func(faulty bool) kernel.Command {
		return chase(grid(pick(faulty, 256, 128), pick(faulty, 32, 64)))
	}},
	{"one block too many", findings.LastWave, "1 full wave of 8, and a last one of only 1.", 0, func(faulty bool) kernel.Command {
		blocks := pick(faulty, 9, 8)
		return grid(blocks, 1024).Command(func(w *kernel.Builder) { independentMath(w, 72*8/blocks*4) })
	}},
	{"one block", findings.SmallGrid, "3 of the 4 SMs idle", 0, func(faulty bool) kernel.Command {
		return grid(pick(faulty, 1, sms), pick(faulty, 1024, 256)).Command(func(w *kernel.Builder) { independentMath(w, 512) })
	}},
}

func find(d findings.Diagnosis, kind findings.Kind) (findings.Finding, bool) {
	i := slices.IndexFunc(d.Findings, func(f findings.Finding) bool { return f.Kind == kind })
	return d.Findings[max(i, 0)], i >= 0
}

func TestEachFaultIsFoundAndItsLiftGainsWhatTheFixDoes(t *testing.T) {
	for _, c := range twins {
		t.Run(c.name, func(t *testing.T) {
			spec := smallGPU(t)
			slow, diagnosis := run(t, spec, c.kernel(true))
			fast, fixed := run(t, spec, c.kernel(false))
			f, found := find(diagnosis, c.kind)
			if still, is := find(fixed, c.kind); !found || is {
				t.Fatalf("the faulty kernel has %+v\nand its twin %+v", diagnosis.Findings, still)
			}
			text := f.Evidence + f.Suggestion
			for _, place := range f.PCs {
				text += place.Evidence
			}
			if !strings.Contains(text, c.says) || len(f.PCs) > 0 && f.PCs[0].PC != c.pc {
				t.Errorf("%+v\nshould say %q, at PC %#x", f, c.says, c.pc)
			}
			byFix := slow.TimeUS / fast.TimeUS
			if byFix < 1.2 || f.AtStake < 0.15 {
				t.Errorf("the fix gains %.2f, with %.2f thought to be at stake", byFix, f.AtStake)
			}
			for _, o := range lifted(t, spec, c.kernel(true), slow, diagnosis) {
				diagnosis.Measured(o.Lift, o.SpeedUp)
			}
			if f, _ = find(diagnosis, c.kind); f.Lift != "" && math.Abs(f.SpeedUp/byFix-1) > 0.15 && c.kind != findings.Atomics {
				t.Errorf("the lift gains %.2f, and the fix %.2f", f.SpeedUp, byFix)
			} else if c.kind == findings.Atomics && f.SpeedUp < 0.95*byFix { // free atomics bound what any fix can gain
				t.Errorf("the lift gains %.2f, which is less than the fix's %.2f", f.SpeedUp, byFix)
			}
			if !slices.IsSortedFunc(diagnosis.Findings[1:], func(a, b findings.Finding) int { return int(1000 * (b.Gain() - a.Gain())) }) {
				t.Errorf("not ranked: %+v", diagnosis.Findings)
			}
			t.Logf("at stake %.2f; lift %.2f; fix %.2f", f.AtStake, f.SpeedUp, byFix)
		})
	}
}

func TestLoadsThatAreUsedAtOnceStall(t *testing.T) {
	loads := func(together int) kernel.Command {
		return grid(sms, 256).Command(func(w *kernel.Builder) {
			w.Loop(64/together, func(round int) {
				for i := range together {
					w.Strided("LDG.E", uint64(in+(round*together+i)<<16+4*w.Thread), 4, 16+kernel.Reg(i), 4)
				}
				for i := range together {
					w.Op("FADD", 8, 16+kernel.Reg(i))
				}
			})
		})
	}
	_, single := run(t, smallGPU(t), loads(1))
	_, batched := run(t, smallGPU(t), loads(32))
	if f, found := find(single, findings.LongStalls); !found || f.Lift != findings.LiftLatency || f.PCs[0].Opcode != "FADD" || single.Limit != "latency" {
		t.Errorf("one load at a time: %+v", single)
	}
	if _, found := find(batched, findings.LongStalls); found || batched.Limit != "DRAM bandwidth" {
		t.Errorf("32 loads at a time: %+v", batched)
	}
}

func TestTheLimitIsWhatGainsMostWhenLifted(t *testing.T) {
	stream := func(opcode string, span int) kernel.Command {
		return grid(128, 256).Command(func(w *kernel.Builder) {
			w.Loop(8, func(i int) { w.Strided(opcode, uint64(in+(i*128*256+w.Thread)*16%span), 16, 8+4*kernel.Reg(i), 4) })
		})
	}
	for limit, c := range map[string]kernel.Command{
		"DRAM bandwidth": stream("LDG.E.128", 1<<30),
		"L2 bandwidth":   stream("LDG.E.128.STRONG.GPU", 1<<17),
		"FP64 units":     grid(32, 256).Command(func(w *kernel.Builder) { w.Loop(128, func(i int) { w.Op("DFMA", 8+2*kernel.Reg(i%4), 2) }) }),
		"block dispatch": grid(4096, 32).Command(func(w *kernel.Builder) { w.Op("EXIT", none) }),
		"launch":         grid(1, 32).Command(func(w *kernel.Builder) { w.Op("EXIT", none) }),
		"latency":        chase(grid(sms, 32)),
	} {
		spec := smallGPU(t)
		result, d := run(t, spec, c)
		best := slices.MaxFunc(lifted(t, spec, c, result, d), func(a, b whatif.Outcome) int { return int(1000 * (a.SpeedUp - b.SpeedUp)) })
		if d.Limit != limit || d.Findings[0].Lift != best.Lift {
			t.Errorf("want %s: got %+v, and the best lift is %+v", limit, d.Findings[0], best)
		}
	}
}

func TestAKernelIsNotBlamedForItsNeighbours(t *testing.T) {
	second := func(blocks, firstLoads int) findings.Diagnosis {
		stream := func(id uint64, loads int) kernel.Command {
			l := grid(blocks, 256)
			l.Stream = id
			return l.Command(func(w *kernel.Builder) {
				w.Loop(loads, func(i int) {
					w.Strided("LDG.E.128", in+id<<30+uint64(i*blocks*256+w.Thread)*16, 16, 8+4*kernel.Reg(i%4), 4)
				})
			})
		}
		spec := smallGPU(t)
		d, err := gpu.New(spec, gpu.Options{})
		check(t, err)
		var diagnosis findings.Diagnosis
		_, err = replay.Run(t.Context(), d, []kernel.Command{stream(1, firstLoads), stream(2, 8)}, replay.Options{OnKernel: func(k replay.Kernel) {
			if k.Number == 2 {
				diagnosis = findings.Diagnose(spec, k.KernelResult)
			}
		}})
		check(t, errors.Join(err, d.Close()))
		return diagnosis
	}
	if d := second(16, 8); d.Limit != "DRAM bandwidth" || !strings.Contains(d.Findings[0].Evidence, "together with other kernels") || len(d.Findings) > 1 {
		t.Errorf("side by side: %+v", d)
	}
	if d := second(128, 24); d.Limit != "other kernels" || len(d.Findings) > 1 {
		t.Errorf("behind a long kernel: %+v", d)
	}
}

func TestBlocksThatEndBeforeTheNextArriveMakeNoWaves(t *testing.T) {
	spec := smallGPU(t)
	check(t, spec.Set("launch.block_interval_cycles=100"))
	_, d := run(t, spec, grid(sms*spec.SM.MaxBlocks+1, 32).Command(func(w *kernel.Builder) { independentMath(w, 8) }))
	if f, found := find(d, findings.LastWave); found || d.Limit != "block dispatch" {
		t.Errorf("%s: %+v", d.Limit, f)
	}
}

func TestHarmlessPatternsAreNoFaults(t *testing.T) {
	_, d := run(t, smallGPU(t), grid(256, 256).Command(func(w *kernel.Builder) {
		w.Strided("LDG.E", uint64(in+4*w.Thread+4), 4, 8, 4) // off by one element
		w.Strided("LDG.E", in, 0, 9, 4)                      // one word for all
		w.Strided("LDS.128", 0, 16, 12, 1)                   // four passes, all needed
		w.Masked(0, func() {
			for range 4 {
				w.Op("BRA", none) // never taken
			}
		})
	}))
	for _, kind := range []findings.Kind{findings.Uncoalesced, findings.BankConflicts, findings.Divergence} {
		if f, found := find(d, kind); found {
			t.Errorf("%+v", f)
		}
	}
}
