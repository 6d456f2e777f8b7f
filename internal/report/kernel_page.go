package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/findings"
	"github.com/warpline/warpline/internal/page"
	"github.com/warpline/warpline/kernel"
)

const maxPagePCs = 40

// sections show one launch.
func (k *Kernel) sections() []page.Section {
	figures := page.Figures{
		{Value: TimeText(k.TimeUS), Label: grouped(k.Cycles) + " cycles"},
		{Value: dimText(k.Grid), Label: "grid"}, {Value: dimText(k.Block), Label: "block"},
		{Value: fmt.Sprint(k.Registers), Label: "registers"}, {Value: bytesText(int64(k.SharedBytes)), Label: "shared memory"},
		{Value: fmt.Sprintf("%.0f%%", 100*k.Occupancy.Achieved), Label: fmt.Sprintf("occupancy, of %.0f%% possible", 100*k.Occupancy.Theoretical)},
		{Value: grouped(k.WarpInstructions), Label: "instructions, " + percent(k.ThreadInstructions, kernel.WarpSize*k.WarpInstructions) + " of lanes active"},
	}
	var notes page.Notes
	for _, f := range k.Findings {
		notes = append(notes, noteOf(f, worth(f)))
	}
	top := page.Section{Content: page.Stacked(figures, notes)}
	if len(k.WhatIf) > 0 {
		top.Content = page.Stacked(figures, notes, page.Remark("If lifted: "+k.gains()))
	}
	return []page.Section{
		top,
		{Title: "Use of resources, once it has started", Half: true, Content: k.usageTable()},
		{Title: "Why warps wait", Half: true, Content: k.stallTable()},
		{Title: "Memory traffic", Half: true, Content: k.trafficTable()},
		{Title: "Hot instructions", Half: true, Content: k.instructionTable()},
	}
}

func noteOf(f findings.Finding, worth string) page.Note {
	note := page.Note{Title: f.Title, Badge: worth, Text: f.Evidence, Advice: f.Suggestion, Warns: f.Kind != findings.Limit}
	for _, place := range f.PCs {
		note.Places = append(note.Places, place.String())
	}
	return note
}

func bytesCell(n int64) page.Cell { return page.Number(float64(n), bytesText(n)) }

var stallLegend = sync.OnceValue(func() (legend page.Legend) {
	for name := range (gpu.Stalls{}).All() {
		legend = append(legend, strings.ReplaceAll(name, "_", " "))
	}
	return legend
})

func stallCell(stalls gpu.Stalls) page.Cell {
	var parts []float64
	for _, cycles := range stalls.All() {
		parts = append(parts, float64(cycles))
	}
	return page.Stack(stallLegend(), parts)
}

// maxBars keeps a breakdown to the parts that matter.
const maxBars = 5

func (k *Kernel) usageTable() page.Table {
	table := page.Table{Headings: []string{"Resource", "Share of its peak"}}
	for _, u := range k.Usage[:min(len(k.Usage), maxBars)] {
		table.Add(page.Text(u.Resource), page.Share(u.Busy))
	}
	return table
}

func (k *Kernel) stallTable() page.Table {
	type cause struct {
		colour int
		cycles int64
	}
	var causes []cause
	for _, cycles := range k.Stalls.All() {
		causes = append(causes, cause{len(causes), cycles})
	}
	slices.SortStableFunc(causes, func(a, b cause) int { return cmp.Compare(b.cycles, a.cycles) })
	table, legend := page.Table{Headings: []string{"Cause", "Cycles per instruction", "Share of stalls"}}, stallLegend()
	for _, c := range causes[:maxBars] {
		if c.cycles > k.Stalls.Total()/200 {
			table.Add(page.Key(c.colour, legend[c.colour]), page.Fixed(shareOf(c.cycles, k.WarpInstructions), 1), page.Share(shareOf(c.cycles, k.Stalls.Total())))
		}
	}
	return table
}

func (k *Kernel) trafficTable() page.Table {
	table := page.Table{Headings: []string{"Level", "Read", "Written", "Read hits", "GB/s", "In all"}}
	l1Read, l1Written := k.L1.ReadSectors+k.L1.BypassReadSectors+k.L1.AtomicSectors, k.L1.WriteSectors+k.L1.BypassWriteSectors
	most := max(l1Read+l1Written, k.L2.ReadSectors+k.L2.WriteSectors, k.DRAM.ReadSectors+k.DRAM.WriteSectors)
	add := func(level string, read, written int64, hits float64) {
		bytes := (read + written) * gpu.SectorBytes
		table.Add(page.Text(level), bytesCell(read*gpu.SectorBytes), bytesCell(written*gpu.SectorBytes), page.Percent(hits),
			page.Fixed(float64(bytes)/k.TimeUS/1000, 1), page.Bar(shareOf(read+written, most), bytesText(bytes)))
	}
	add("L1", l1Read, l1Written, shareOf(k.L1.ReadHits, l1Read))
	add("L2", k.L2.ReadSectors, k.L2.WriteSectors, shareOf(k.L2.ReadHits, k.L2.ReadSectors))
	add("DRAM", k.DRAM.ReadSectors, k.DRAM.WriteSectors, math.NaN())
	return table
}

func (k *Kernel) instructionTable() page.Content {
	if len(k.PCs) == 0 {
		return nil
	}
	table := page.Table{Headings: []string{"PC", "Instruction", "Runs", "Stalls", "Waiting for"}}
	hottest := slices.SortedStableFunc(slices.Values(k.PCs), func(a, b gpu.PCResult) int { return cmp.Compare(b.Stalls.Total(), a.Stalls.Total()) })
	for _, pc := range hottest[:min(len(hottest), maxPagePCs)] {
		place := fmt.Sprintf("%04x", pc.PC)
		if pc.Line > 0 {
			place += fmt.Sprintf(", line %d", pc.Line)
		}
		table.Add(page.Number(float64(pc.PC), place), page.Name(pc.Opcode, pc.Opcode), page.Count(pc.WarpInstructions),
			page.Share(shareOf(pc.Stalls.Total(), k.Stalls.Total())), stallCell(pc.Stalls))
	}
	return table
}
