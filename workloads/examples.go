// Package workloads holds the kernels that come with Warpline, written with [kernel.Builder] after compiled SASS.
package workloads

import (
	"fmt"
	"strings"

	"github.com/warpline/warpline/kernel"
)

// Prefix comes before an example's name where a trace's path could stand.
const Prefix = "example:"

// Example is a small program that needs no trace.
type Example struct {
	Name, Description string
	Commands          func() []kernel.Command
}

// Examples lists the built-in programs.
func Examples() []Example {
	return []Example{
		{"saxpy", "y = a*x + y over 8 million floats, bound by DRAM", saxpy},
		{"transpose", "a 2048 x 2048 transpose done three ways, each mending the last one's fault", transposes},
		{"matmul", "a 1024 x 1024 x 512 half-precision product on tensor cores, fed by asynchronous copies", matmul},
		{"histogram", "a histogram with atomics on global memory, and then on shared memory", histograms},
		{"nbody", "forces between bodies, bound by arithmetic", nbody},
	}
}

// Find returns the commands of the example with the given name.
func Find(name string) ([]kernel.Command, error) {
	var names []string
	for _, e := range Examples() {
		if strings.EqualFold(e.Name, name) {
			return e.Commands(), nil
		}
		names = append(names, e.Name)
	}
	return nil, fmt.Errorf("no example is named %q: choose from %s", name, strings.Join(names, ", "))
}

const (
	none       = kernel.RZ
	floatBytes = 4
	ampere     = 80
)

// array is the address of the n-th device array.
func array(n int) uint64 { return 0x7f00_0000_0000 + uint64(n)<<34 }

// at is the address of an element.
func at(n, index, elementBytes int) uint64 { return array(n) + uint64(index*elementBytes) }

func launch(name string, blocks, threads, registers, sharedBytes int) kernel.Launch {
	return kernel.Launch{Name: name, Grid: kernel.Linear(blocks), Block: kernel.Linear(threads), Registers: registers,
		SharedBytes: sharedBytes, BinaryVersion: ampere}
}

// threadIndex leaves the thread's index in the grid in R0.
func threadIndex(w *kernel.Builder) {
	w.Op("S2R", 0)
	w.Op("S2R", 1)
	w.Op("IMAD", 0, 0, 1)
}

// loop is [kernel.Builder.Loop] with a counter in R3 and a branch.
func loop(w *kernel.Builder, n int, body func(i int)) {
	w.Loop(n, func(i int) {
		body(i)
		w.Op("IADD3", 3, 3)
		w.Op("ISETP.LT.AND", none, 3)
		w.Op("BRA", none)
	})
}

func saxpy() []kernel.Command {
	const elements, threads, perThread = 8 << 20, 256, 4
	const vectorBytes = perThread * floatBytes
	return []kernel.Command{launch("saxpy", elements/perThread/threads, threads, 16, 0).Command(func(w *kernel.Builder) {
		threadIndex(w)
		w.Op("IMAD.WIDE", 2, 0)
		w.Op("IMAD.WIDE", 4, 0)
		w.Strided("LDG.E.128", at(0, w.Thread, vectorBytes), vectorBytes, 8, 2)
		w.Strided("LDG.E.128", at(1, w.Thread, vectorBytes), vectorBytes, 12, 4)
		for i := range kernel.Reg(perThread) {
			w.Op("FFMA", 12+i, 8+i, 12+i)
		}
		w.Strided("STG.E.128", at(1, w.Thread, vectorBytes), vectorBytes, none, 4, 12)
		w.Op("EXIT", none)
	})}
}

// nbody sums the pull of a tile of bodies, which every lane reads from shared memory at once.
func nbody() []kernel.Command {
	const bodies, threads, bodyBytes = 27648, 128, 16
	return []kernel.Command{launch("nbody", bodies/threads, threads, 32, threads*bodyBytes).Command(func(w *kernel.Builder) {
		threadIndex(w)
		w.Op("IMAD.WIDE", 4, 0)
		w.Strided("LDG.E.128", at(0, w.Thread, bodyBytes), bodyBytes, 8, 4)
		w.Strided("STS.128", uint64(w.Warp*kernel.WarpSize*bodyBytes), bodyBytes, none, 1, 8)
		w.Op("BAR.SYNC", none)
		loop(w, threads, func(other int) {
			w.Strided("LDS.128", uint64(other*bodyBytes), 0, 12, 3)
			for axis := range kernel.Reg(3) {
				w.Op("FADD", 16+axis, 12+axis, 8+axis)
				w.Op("FFMA", 19, 16+axis, 16+axis, 19)
			}
			w.Op("MUFU.RSQ", 19, 19)
			w.Op("FMUL", 20, 19, 19)
			w.Op("FMUL", 19, 19, 15)
			w.Op("FMUL", 20, 20, 19)
			for axis := range kernel.Reg(3) {
				w.Op("FFMA", 24+axis, 16+axis, 20, 24+axis)
			}
		})
		w.Strided("STG.E.128", at(1, w.Thread, bodyBytes), bodyBytes, none, 4, 24)
		w.Op("EXIT", none)
	})}
}
