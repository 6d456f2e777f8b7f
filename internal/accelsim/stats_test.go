package accelsim

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
)

func TestStatisticsRunOnWhereScriptsExpectIt(t *testing.T) {
	var out strings.Builder
	p := Printer{Out: &out, Spec: &gpu.Spec{ClockMHz: 1000}, Started: time.Now()}
	r := gpu.KernelResult{Launch: kernel.Launch{Name: "k\x1b"}, Cycles: 1000, ThreadInstructions: 4000, WarpInstructions: 200, Blocks: 3}
	r.Occupancy.Achieved, r.Shared.Conflicts, r.DRAM = 0.25, 5, gpu.DRAMCounters{ReadSectors: 6, WriteSectors: 7}
	r.L1.CacheCounters = gpu.CacheCounters{ReadSectors: 90, ReadHits: 40, ReadMerges: 10, WriteSectors: 60, WriteHits: 1}
	r.L2.CacheCounters = gpu.CacheCounters{ReadSectors: 40, ReadHits: 34, WriteSectors: 60, WriteHits: 2}
	p.Kernel(&r)
	r.Start = 500 // it overlaps the first
	p.Kernel(&r)
	r.Start, r.Cycles = 9000, 1<<32 // and this comes after a copy
	p.Kernel(&r)

	for name, want := range map[string]string{
		"kernel_name": "k? k? k?", "kernel_launch_uid": "1 2 3", "gpu_sim_cycle": "1000 1000 4294967296", "gpu_tot_sim_cycle": "1000 1500 4294968796",
		"gpu_tot_sim_insn": "4000 8000 12000", "gpgpu_n_tot_w_icount": "200 400 600", "gpu_tot_issued_cta": "3 6 9",
		"gpu_ipc": "4.0000 4.0000 0.0000", "gpu_tot_ipc": "4.0000 5.3333 0.0000", "gpu_occupancy": "25.0000% 25.0000% 25.0000%",
		"L2_BW": "3.2000 3.2000 0.0000", "gpgpu_n_shmem_bkconflict": "5 10 15", "total dram reads": "6 12 18", "total dram writes": "7 14 21",
		"\tTotal_core_cache_stats_breakdown[GLOBAL_ACC_R][HIT]":          "40 80 120",
		"\tTotal_core_cache_stats_breakdown[GLOBAL_ACC_R][MSHR_HIT]":     "10 20 30",
		"\tTotal_core_cache_stats_breakdown[GLOBAL_ACC_W][TOTAL_ACCESS]": "60 120 180",
		"\tL2_cache_stats_breakdown[GLOBAL_ACC_R][TOTAL_ACCESS]":         "40 80 120",
		"\tL2_cache_stats_breakdown[GLOBAL_ACC_W][HIT]":                  "2 4 6",
		"gpgpu_n_l1cache_bkconflict":                                     "", // not modelled
	} {
		var got []string
		for _, match := range regexp.MustCompile(regexp.QuoteMeta(name)+` *= *(\S+)`).FindAllStringSubmatch(out.String(), -1) {
			got = append(got, match[1])
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s is %v, want %s", name, got, want)
		}
	}
}
