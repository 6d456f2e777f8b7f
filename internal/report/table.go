package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/replay"
)

// WriteText prints a row for each kernel, and then each kernel's counters if details is set.
func (r *Run) WriteText(out io.Writer, details bool) error {
	w := bufio.NewWriter(out) // keeps the first fault for Flush
	fmt.Fprintf(w, "%s on %s at %g MHz\n\n", Printable(r.Workload), Printable(r.GPU), r.ClockMHz)
	table := Table{{"#", "<kernel", "grid", "block", "cycles", "time µs", "IPC", "occupancy", "L1 hit", "L2 hit", "DRAM GB/s", "<limit"}}
	var cycles gpu.Cycle
	var instructions int64
	for _, k := range r.Kernels {
		cycles, instructions = cycles+k.Cycles, instructions+k.WarpInstructions
		name := k.Short
		if k.Cut {
			name += " (cut)"
		}
		table.Add(fmt.Sprint(k.Number), name, dimText(k.Grid), dimText(k.Block), grouped(k.Cycles), fmt.Sprintf("%.2f", k.TimeUS),
			fmt.Sprintf("%.2f", float64(k.WarpInstructions)/float64(max(1, k.SMCycles))), fmt.Sprintf("%.0f%%", 100*k.Occupancy.Achieved),
			percent(k.L1.ReadHits, k.L1.ReadSectors), percent(k.L2.ReadHits, k.L2.ReadSectors),
			fmt.Sprintf("%.0f", k.Rates.DRAM.Achieved), k.Limit)
	}
	if len(r.Kernels) > 1 {
		table.Add("", "all", "", "", grouped(cycles), fmt.Sprintf("%.2f", float64(cycles)/r.ClockMHz))
	}
	_ = table.Write(w, "")
	r.writeTiming(w)
	for _, k := range r.Kernels {
		if details {
			k.writeDetails(w)
		}
	}
	if !details {
		r.writeLeads(w)
	}
	r.writeWhatIf(w)
	fmt.Fprintf(w, "\n%s warp instructions, simulated in %.2f s\n", grouped(instructions), r.Host.Seconds)
	return w.Flush()
}

func (r *Run) writeTiming(w io.Writer) {
	t := r.Timing
	if t.Device.Runs == 1 {
		fmt.Fprintf(w, "\ndevice time %.2f µs; with launch gaps and copies, the host sees %.2f µs\n", t.Device.MeanUS, t.Host.MeanUS)
	}
	if t.Device.Runs <= 1 {
		return
	}
	fmt.Fprintf(w, "\nThat was the last of %d runs, after %d to warm up. Over those runs:\n\n", t.Device.Runs, t.Warmup)
	table := Table{{"#", "<kernel", "mean µs", "min µs", "max µs"}}
	add := func(number, name string, s replay.Spread) {
		table.Add(number, name, fmt.Sprintf("%.2f", s.MeanUS), fmt.Sprintf("%.2f", s.MinUS), fmt.Sprintf("%.2f", s.MaxUS))
	}
	for _, k := range r.Kernels {
		add(fmt.Sprint(k.Number), k.Short, k.Timing)
	}
	add("", "device time", t.Device)
	add("", "host time, with launch gaps and copies", t.Host)
	_ = table.Write(w, "")
}

// achieved writes the rates that reach a noticeable part of their peaks.
func achieved(rates gpu.Rates) string {
	var parts []string
	add := func(name string, r gpu.Rate, unit string) {
		if r.Achieved > r.Peak/200 {
			parts = append(parts, fmt.Sprintf("%s %s of %s %s", name, grouped(int64(r.Achieved)), grouped(int64(r.Peak)), unit))
		}
	}
	add("tensor", rates.Tensor, "GFLOP/s")
	add("FP16", rates.FP16, "GFLOP/s")
	add("FP32", rates.FP32, "GFLOP/s")
	add("FP64", rates.FP64, "GFLOP/s")
	add("L2", rates.L2, "GB/s")
	add("DRAM", rates.DRAM, "GB/s")
	return cmp.Or(strings.Join(parts, ", "), "under 1% of any peak")
}

// share is a named part of a total.
type share struct {
	name string
	n    int64
}

// largestShares writes the biggest parts as "name 60%, name 30%".
func largestShares(shares []share, most int) string {
	var total int64
	for _, s := range shares {
		total += s.n
	}
	slices.SortFunc(shares, func(a, b share) int { return cmp.Or(cmp.Compare(b.n, a.n), cmp.Compare(a.name, b.name)) })
	var parts []string
	for _, s := range shares[:min(most, len(shares))] {
		if s.n*200 >= total && s.n > 0 {
			parts = append(parts, s.name+" "+percent(s.n, total))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

func mainStalls(stalls gpu.Stalls, most int) string {
	var shares []share
	for name, cycles := range stalls.All() {
		shares = append(shares, share{name, cycles})
	}
	return largestShares(shares, most)
}

func (k *Kernel) writeDetails(w io.Writer) {
	fmt.Fprintf(w, "\nKernel %d: %s\n", k.Number, Printable(k.Name))
	u, o := k.Units, k.Occupancy
	line := func(label, format string, args ...any) {
		fmt.Fprintf(w, "  %-13s %s\n", label, fmt.Sprintf(format, args...))
	}
	sectors := func(n int64) string { return bytesText(n * gpu.SectorBytes) }
	line("instructions", "%s, with %s of lanes active: %s", grouped(k.WarpInstructions), percent(k.ThreadInstructions, 32*k.WarpInstructions),
		largestShares([]share{{"alu", u.ALU}, {"fma", u.FMA}, {"fp64", u.FP64}, {"sfu", u.SFU}, {"tensor", u.Tensor}, {"uniform", u.Uniform},
			{"branch", u.Branch}, {"texture", u.Texture}, {"misc", u.Misc}, {"lsu", u.LSU}}, 6))
	line("occupancy", "%.0f%% of a possible %.0f%%: %d blocks an SM, limited by %s", 100*o.Achieved, 100*o.Theoretical, o.BlocksPerSM, o.Limit)
	line("stalls", "%s", mainStalls(k.Stalls, 6))
	if k.Shared.Accesses > 0 {
		line("shared", "%s accesses in %s passes, %s of them for bank conflicts",
			grouped(k.Shared.Accesses), grouped(k.Shared.Passes), percent(k.Shared.Conflicts, k.Shared.Passes))
	}
	line("L1", "%s read (%s hit), %s written, %s past it", sectors(k.L1.ReadSectors), percent(k.L1.ReadHits, k.L1.ReadSectors),
		sectors(k.L1.WriteSectors), sectors(k.L1.BypassReadSectors+k.L1.BypassWriteSectors+k.L1.AtomicSectors))
	line("L2", "%s read (%s hit), %s written", sectors(k.L2.ReadSectors), percent(k.L2.ReadHits, k.L2.ReadSectors), sectors(k.L2.WriteSectors))
	line("DRAM", "%s read (%s from an open row), %s written", sectors(k.DRAM.ReadSectors), percent(k.DRAM.ReadRowHits, k.DRAM.ReadSectors),
		sectors(k.DRAM.WriteSectors))
	line("achieved", "%s", achieved(k.Rates))
	if len(k.WhatIf) > 0 {
		line("what if", "%s", k.gains())
	}
	k.writeHotInstructions(w)
	for _, f := range k.Findings {
		writeFinding(w, f, worth(f))
	}
}

func (k *Kernel) writeHotInstructions(w io.Writer) {
	if len(k.PCs) == 0 {
		return
	}
	fmt.Fprintln(w)
	table := Table{{"PC", "line", "<instruction", "runs", "of stalls", "<waiting for"}}
	for _, pc := range k.PCs {
		table.Add(fmt.Sprintf("%04x", pc.PC), cmp.Or(strings.TrimPrefix(fmt.Sprint(pc.Line), "0"), "-"), Printable(pc.Opcode), grouped(pc.WarpInstructions),
			percent(pc.Stalls.Total(), k.Stalls.Total()), mainStalls(pc.Stalls, 2))
	}
	_ = table.Write(w, "  ")
}
