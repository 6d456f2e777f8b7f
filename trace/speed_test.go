package trace

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/warpline/warpline/kernel"
)

// accessKinds are loop bodies whose lines take different paths through the parser.
var accessKinds = map[string]func(w *kernel.Builder, i int){
	"arithmetic": func(w *kernel.Builder, _ int) { w.Op("MUFU.RSQ", 8, 9) },
	"strided":    func(w *kernel.Builder, i int) { w.Strided("LDG.E", 0x7f40<<32+uint64(i<<20+4*w.Thread), 4, 8, 4) },
	"tiled": func(w *kernel.Builder, i int) {
		w.Scattered("LDG.E.128", func(lane int) uint64 { return 0x7f40<<32 + uint64(i*64+w.Thread*192+lane/4*768+lane%4*16) }, 8, 4)
	},
	"scattered": func(w *kernel.Builder, i int) {
		w.Scattered("LDG.E", func(lane int) uint64 {
			h := uint64(i<<24+w.Thread+lane) * 0x9e3779b97f4a7c15
			return 0x7f40<<32 + (h^h>>31)*0xbf58476d1ce4e5b9>>42*4
		}, 8, 4)
	},
}

const benchmarkBlocks, benchmarkLoops, benchmarkInstrs = 128, 32, benchmarkBlocks * 8 * benchmarkLoops * 8

func benchmarkEntry(kind string) Entry {
	launch := kernel.Launch{Name: kind, Grid: kernel.Linear(benchmarkBlocks), Block: kernel.Linear(256), BinaryVersion: 80}
	return NewEntries([]kernel.Command{launch.Command(func(w *kernel.Builder) {
		w.Loop(benchmarkLoops, func(i int) {
			accessKinds[kind](w, i)
			for r := range kernel.Reg(7) {
				w.Op("FFMA", 10+r, 8, 9, 10+r)
			}
		})
	})})[0]
}

func eachCase(b *testing.B, run func(b *testing.B, entry Entry, format Format)) {
	for _, format := range Formats() {
		for _, kind := range slices.Sorted(maps.Keys(accessKinds)) {
			b.Run(string(format)+"/"+kind, func(b *testing.B) {
				b.ReportAllocs()
				run(b, benchmarkEntry(kind), format)
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/benchmarkInstrs, "ns/instr")
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	eachCase(b, func(b *testing.B, entry Entry, format Format) {
		path := filepath.Join(b.TempDir(), "k."+string(format))
		must(b, SaveKernel(b.Context(), path, format, entry))
		for b.Loop() {
			r, err := Open(path)
			must(b, err)
			must(b, kernel.EachBlock(r, func(*kernel.Block) error { return nil }))
			must(b, r.Close())
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	eachCase(b, func(b *testing.B, entry Entry, format Format) {
		path := filepath.Join(b.TempDir(), "k")
		for b.Loop() {
			must(b, writeKernel(b.Context(), path, format, entry))
		}
	})
}
