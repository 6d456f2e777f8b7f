package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/warpline/warpline/gpu"
)

// WriteText prints a row for each kernel, and then each kernel's counters if details is set.
func (r *Run) WriteText(out io.Writer, details bool) error {
	w := bufio.NewWriter(out) // keeps the first fault for Flush
	fmt.Fprintf(w, "%s on %s at %g MHz\n\n", printable(r.Workload), printable(r.GPU), r.ClockMHz)
	table := Table{{"#", "<kernel", "grid", "block", "cycles", "time µs", "IPC", "occupancy", "L1 hit", "L2 hit", "DRAM GB/s", "<main stall"}}
	var cycles gpu.Cycle
	var instructions int64
	for _, k := range r.Kernels {
		cycles, instructions = cycles+k.Cycles, instructions+k.WarpInstructions
		name := k.shortName()
		if k.Cut {
			name += " (cut)"
		}
		table.Add(fmt.Sprint(k.Number), name, dimText(k.Grid), dimText(k.Block), grouped(k.Cycles), fmt.Sprintf("%.2f", k.TimeUS),
			fmt.Sprintf("%.2f", float64(k.WarpInstructions)/float64(max(1, k.SMCycles))), fmt.Sprintf("%.0f%%", 100*k.Occupancy.Achieved),
			percent(k.L1.ReadHits, k.L1.ReadSectors), percent(k.L2.ReadHits, k.L2.ReadSectors),
			fmt.Sprintf("%.0f", gbPerSecond(k.DRAM.ReadSectors+k.DRAM.WriteSectors, k.TimeUS)), mainStalls(k.Stalls, 1))
	}
	if len(r.Kernels) > 1 {
		table.Add("", "all", "", "", grouped(cycles), fmt.Sprintf("%.2f", float64(cycles)/r.ClockMHz))
	}
	_ = table.Write(w, "")
	for _, k := range r.Kernels {
		if details {
			k.writeDetails(w)
		}
	}
	fmt.Fprintf(w, "\n%s warp instructions, simulated in %.2f s\n", grouped(instructions), r.Host.Seconds)
	return w.Flush()
}

func gbPerSecond(sectors int64, us float64) float64 {
	if us == 0 {
		return 0
	}
	return float64(sectors*gpu.SectorBytes) / us / 1000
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
	fmt.Fprintf(w, "\nKernel %d: %s\n", k.Number, printable(k.Name))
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
	if len(k.PCs) == 0 {
		return
	}
	fmt.Fprintln(w)
	table := Table{{"PC", "line", "<instruction", "runs", "of stalls", "<waiting for"}}
	for _, pc := range k.PCs {
		table.Add(fmt.Sprintf("%04x", pc.PC), cmp.Or(strings.TrimPrefix(fmt.Sprint(pc.Line), "0"), "-"), pc.Opcode, grouped(pc.WarpInstructions),
			percent(pc.Stalls.Total(), k.Stalls.Total()), mainStalls(pc.Stalls, 2))
	}
	_ = table.Write(w, "  ")
}
