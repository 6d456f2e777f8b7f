package accelsim

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

// These stand where Accel-Sim's scripts look for a build, in the output and in the binary itself. They cut seven
// characters after "commit-", and the space after each keeps `strings` from running on.
const (
	accelSimBuild = "accelsim-commit-warplin_modified_0.0 "
	gpgpuSimBuild = "gpgpu-sim_git-commit-warplin_modified_0.0 "
)

// Printer writes the lines that Accel-Sim's scripts read. Most of their numbers run on from kernel to kernel.
type Printer struct {
	Out     io.Writer
	Spec    *gpu.Spec
	Started time.Time

	total    totals
	launches int
}

type totals struct {
	cycles, threads, warps, blocks, warpCycles, smCycles int64
	conflicts, dramReads, dramWrites                     int64
	l1, l2                                               gpu.CacheCounters
	busyUntil                                            gpu.Cycle
}

// Banner opens the output.
func (p *Printer) Banner() {
	fmt.Fprintf(p.Out, "Warpline, a simulator that takes Accel-Sim's options and prints its statistics. This is not Accel-Sim.\n"+
		"The next two lines are only for the scripts that look for them.\n"+
		"Accel-Sim [build %s]\n        *** GPGPU-Sim Simulator Version 4.2.0  [build %s] ***\n\n",
		strings.TrimSpace(accelSimBuild), strings.TrimSpace(gpgpuSimBuild))
}

// Note prints a warning. Scripts take anything on stderr for a crash.
func (p *Printer) Note(text string) { fmt.Fprintln(p.Out, "Warpline:", text) }

// Kernel prints one kernel's statistics.
func (p *Printer) Kernel(r *gpu.KernelResult) {
	t := &p.total
	t.add(r)
	p.launches++
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	ratio := func(a, b int64) float64 { return float64(a) / float64(max(1, b)) }
	gbPerSecond := func(sectors, cycles int64) float64 {
		return ratio(sectors*gpu.SectorBytes, cycles) * p.Spec.ClockMHz / 1000
	}

	line("kernel_name = %s", printable(r.Launch.Name))
	line("kernel_launch_uid = %d", p.launches)
	line("kernel_stream_id = %d", r.Launch.Stream)
	line("gpu_sim_cycle = %d", r.Cycles)
	line("gpu_sim_insn = %d", r.ThreadInstructions)
	line("gpu_ipc = %12.4f", ratio(r.ThreadInstructions, int64(r.Cycles)))
	line("gpu_tot_sim_cycle = %d", t.cycles)
	line("gpu_tot_sim_insn = %d", t.threads)
	line("gpu_tot_ipc = %12.4f", ratio(t.threads, t.cycles))
	line("gpu_tot_issued_cta = %d", t.blocks)
	line("gpu_occupancy = %.4f%%", 100*r.Occupancy.Achieved)
	line("gpu_tot_occupancy = %.4f%%", 100*ratio(t.warpCycles, t.smCycles*int64(p.Spec.SM.MaxWarps)))
	line("L2_BW  = %12.4f GB/Sec", gbPerSecond(r.L2.ReadSectors+r.L2.WriteSectors, int64(r.Cycles)))
	line("L2_BW_total  = %12.4f GB/Sec", gbPerSecond(t.l2.ReadSectors+t.l2.WriteSectors, t.cycles))
	cache := func(name string, c gpu.CacheCounters) {
		line("\t%s_stats_breakdown[GLOBAL_ACC_R][HIT] = %d", name, c.ReadHits)
		line("\t%s_stats_breakdown[GLOBAL_ACC_R][MSHR_HIT] = %d", name, c.ReadMerges)
		line("\t%s_stats_breakdown[GLOBAL_ACC_R][TOTAL_ACCESS] = %d", name, c.ReadSectors)
		line("\t%s_stats_breakdown[GLOBAL_ACC_W][HIT] = %d", name, c.WriteHits)
		line("\t%s_stats_breakdown[GLOBAL_ACC_W][TOTAL_ACCESS] = %d", name, c.WriteSectors)
	}
	cache("Total_core_cache", t.l1)
	line("gpgpu_n_tot_thrd_icount = %d", t.warps*kernel.WarpSize)
	line("gpgpu_n_tot_w_icount = %d", t.warps)
	line("gpgpu_n_shmem_bkconflict = %d", t.conflicts)
	line("total dram reads = %d", t.dramReads)
	line("total dram writes = %d", t.dramWrites)
	accesses, misses := t.l2.ReadSectors+t.l2.WriteSectors, t.l2.ReadMisses+t.l2.WriteSectors-t.l2.WriteHits
	line("L2_total_cache_accesses = %d", accesses)
	line("L2_total_cache_misses = %d", misses)
	line("L2_total_cache_miss_rate = %.4f", ratio(misses, accesses))
	cache("L2_cache", t.l2)

	elapsed := max(time.Since(p.Started).Seconds(), 1e-6)
	whole := max(1, int64(elapsed))
	line("gpgpu_simulation_time = %d days, %d hrs, %d min, %d sec (%d sec)", whole/86400, whole/3600%24, whole/60%60, whole%60, whole)
	line("gpgpu_simulation_rate = %.0f (inst/sec)", float64(t.threads)/elapsed)
	line("gpgpu_simulation_rate = %.0f (cycle/sec)", float64(t.cycles)/elapsed)
	line("gpgpu_silicon_slowdown = %.0fx", elapsed*p.Spec.ClockMHz*1e6/float64(max(1, t.cycles)))
	fmt.Fprintln(p.Out, b.String())
}

// add takes kernels in the order in which they end. Cycles in which several ran count once.
func (t *totals) add(r *gpu.KernelResult) {
	end := r.Start + r.Cycles
	t.cycles += int64(end - max(r.Start, t.busyUntil))
	t.busyUntil = end
	t.threads += r.ThreadInstructions
	t.warps += r.WarpInstructions
	t.blocks += r.Blocks
	t.warpCycles += r.WarpCycles
	t.smCycles += r.SMCycles
	t.conflicts += r.Shared.Conflicts
	t.dramReads += r.DRAM.ReadSectors
	t.dramWrites += r.DRAM.WriteSectors
	t.l1.Add(r.L1.CacheCounters)
	t.l2.Add(r.L2.CacheCounters)
}

// Break says that a limit has stopped the run.
func (p *Printer) Break() {
	fmt.Fprintln(p.Out, "GPGPU-Sim: ** break due to reaching the maximum cycles (or instructions) **")
}

// Exit closes the output of a good run.
func (p *Printer) Exit() {
	fmt.Fprint(p.Out, "GPGPU-Sim: *** simulation thread exiting ***\nGPGPU-Sim: *** exit detected ***\n")
}
