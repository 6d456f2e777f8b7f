package accelsim

import (
	"slices"
	"strings"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/gpu/policy"
)

// cacheOption is a value such as "S:64:128:16,L:B:m:L:P,A:192:4,32:0,32".
type cacheOption struct {
	sets, lines   int
	replacement   string
	writeThrough  bool
	writeAllocate bool
	setHash       policy.Hash
	misses        gpu.MissSpec
}

func (t *translator) cache(name string) (c cacheOption, given bool) {
	text, given := t.text(name)
	if !given || strings.EqualFold(text, "none") {
		return c, given
	}
	var groups [][]string
	for group := range strings.SplitSeq(strings.ToUpper(text), ",") {
		groups = append(groups, list(group))
	}
	if len(groups[0]) == 4 {
		groups[0] = groups[0][1:] // whether it is sectored; here every cache is
	}
	if len(groups) < 3 || len(groups[0]) != 3 || len(groups[1]) < 4 || len(groups[2]) != 3 {
		t.failf(name, "must be like S:64:128:16,L:B:m:L:P,A:192:4,32")
		return c, false
	}
	const most = 1 << 20
	number := func(group, i int) int { return int(t.whole(name, groups[group][i], most)) }
	letter := func(i int, what, allowed string) string {
		if i >= len(groups[1]) {
			return "L"
		}
		if len(groups[1][i]) != 1 || !strings.Contains(allowed, groups[1][i]) {
			t.failf(name, "has %q for its %s, not one of the letters %s", groups[1][i], what, allowed)
		}
		return groups[1][i]
	}
	c = cacheOption{
		sets: number(0, 0), lines: number(0, 0) * number(0, 1) / policy.LineBytes * number(0, 2),
		replacement:  map[string]string{"L": "lru", "F": "fifo"}[letter(0, "replacement", "LF")],
		writeThrough: strings.Contains("TE", letter(1, "write policy", "RBTEL")), writeAllocate: letter(3, "write allocation", "NWFL") != "N",
		setHash: map[string]policy.Hash{"L": policy.Linear, "H": policy.XOR, "X": policy.XOR, "P": policy.IPoly}[letter(4, "set index", "LHXP")],
		misses:  gpu.MissSpec{MSHRs: max(number(2, 1), policy.LineBytes/gpu.SectorBytes), MSHRMerges: number(2, 2)},
	}
	if letter(2, "allocation", "MFS") == "S" { // a streaming cache can have every sector on its way
		c.misses = gpu.MissSpec{MSHRs: c.lines * policy.LineBytes / gpu.SectorBytes, MSHRMerges: t.spec.SM.MaxWarps}
	}
	if c.sets == 0 || c.lines < c.sets {
		t.failf(name, "leaves a set no room for a line of %d bytes", policy.LineBytes)
	}
	return c, t.err == nil
}

func kib(lines int) int { return (lines*policy.LineBytes + 1023) >> 10 }

func (t *translator) sharedAndL1() {
	shared, l1 := &t.spec.Shared, &t.spec.L1
	t.ints("gpgpu_shmem_size", &shared.SizeBytes)
	t.ints("gpgpu_shmem_num_banks", &shared.Banks)
	if t.ints("gpgpu_smem_latency", &shared.LatencyCycles) {
		shared.LatencyCycles += unitStages
	}
	if t.ints("gpgpu_l1_latency", &l1.LatencyCycles) {
		l1.LatencyCycles += l1Stages
	}
	if banks := 0; t.ints("gpgpu_l1_banks", &banks) {
		l1.BytesPerCycle = min(banks*gpu.SectorBytes, policy.LineBytes)
	}
	l1.CachesGlobal = !t.flag("gpgpu_gmem_skip_L1D", !l1.CachesGlobal)
	l1.KeepsAcrossKernels = !t.flag("gpgpu_flush_l1_cache", !l1.KeepsAcrossKernels)

	unified := l1.SizeKiB
	c, given := t.cache("gpgpu_cache:dl1")
	if given {
		l1.SizeKiB = kib(c.lines)
	}
	if c.lines > 0 {
		l1.Sets, l1.Replacement, l1.WriteAllocate, l1.MissSpec = c.sets, c.replacement, c.writeAllocate, c.misses
	}
	if !t.flag("gpgpu_adaptive_cache_config", len(shared.CarveoutsKiB) > 0) || l1.SizeKiB == 0 {
		shared.CarveoutsKiB = nil
		return
	}
	l1.SizeKiB = t.intOr("gpgpu_unified_l1d_size", unified)
	if text, given := t.text("gpgpu_shmem_option"); given {
		shared.CarveoutsKiB = nil
		for _, field := range list(text) {
			shared.CarveoutsKiB = append(shared.CarveoutsKiB, int(t.whole("gpgpu_shmem_option", field, largest)))
		}
		slices.Sort(shared.CarveoutsKiB)
	}
}

// l2 keeps the size of a slice, as Accel-Sim does, when their number changes.
func (t *translator) l2() {
	s, l2 := t.spec, &t.spec.L2
	sliceLines := l2.SizeKiB << 10 / policy.LineBytes / max(1, s.DRAM.Channels*l2.SlicesPerChannel)
	t.ints("gpgpu_n_mem", &s.DRAM.Channels)
	t.ints("gpgpu_n_sub_partition_per_mchannel", &l2.SlicesPerChannel)
	if t.ints("gpgpu_l2_rop_latency", &l2.InputCycles) {
		l2.LatencyCycles = l2.InputCycles + crossbarStages
	}
	s.Host.CopiesFillL2 = t.flag("gpgpu_perf_sim_memcpy", s.Host.CopiesFillL2)
	t.ints("gpgpu_dram_partition_queues", &l2.InputQueue, &l2.MissQueue)
	if c, given := t.cache("gpgpu_cache:dl2"); given && c.lines == 0 {
		t.failf("gpgpu_cache:dl2", "cannot be modelled: there is always an L2")
	} else if given {
		sliceLines, l2.Ways, l2.Replacement, l2.WriteThrough = c.lines, c.lines/c.sets, c.replacement, c.writeThrough
		l2.MissSpec, s.Map.SetHash = c.misses, c.setHash
	}
	l2.SizeKiB = kib(min(sliceLines, largest) * min(s.DRAM.Channels, 1<<12) * min(l2.SlicesPerChannel, 1<<12))
}

func (t *translator) dram() {
	d := &t.spec.DRAM
	const unlimited = 1e6
	if t.ints("dram_latency", &d.LatencyCycles) {
		d.LatencyCycles += dramStages
	}
	if t.ints("gpgpu_frfcfs_dram_sched_queue_size", &d.Queue) {
		returns := t.intOr("gpgpu_dram_return_queue_size", 0)
		if d.MaxInFlight = d.Queue + returns; d.Queue == 0 || returns == 0 {
			d.MaxInFlight = unlimited
		}
		if d.Queue == 0 {
			d.Queue = unlimited
		}
	}
	if choose(&t.values, "gpgpu_dram_scheduler", &d.Scheduler, "fcfs", "fr-fcfs") && d.Scheduler == "fcfs" {
		d.Queue = 1 // in strict order, an access whose bank is busy holds up all behind it
	}
	choose(&t.values, "dram_bnkgrp_indexing_policy", &d.GroupsByHigh, true, false)

	transfers, burst := t.positive("dram_data_command_freq_ratio", 2), t.positive("gpgpu_dram_burst_length", 4)
	if width := 0; t.ints("gpgpu_dram_buswidth", &width) {
		width *= t.positive("gpgpu_n_mem_per_ctrlr", 1)
		// A burst that is longer than a sector is wasted beyond it.
		d.BytesPerClock = min(float64(width)*float64(transfers), gpu.SectorBytes*float64(transfers)/float64(burst))
	}
	t.dramTiming(float64(burst) / float64(transfers))
	if t.flag("dram_elimnate_rw_turnaround", false) {
		d.Timing.ReadToWrite, d.Timing.WriteToRead = 0, 0
	}
}

// timingKeys are in the order of the option's older form, which has no names.
var timingKeys = []string{"NBK", "CCD", "RRD", "RCD", "RAS", "RP", "RC", "CL", "WL", "CDLR", "WR", "NBKGRP", "CCDL", "RTPL"}

func (t *translator) dramTiming(burstClocks float64) {
	const name = "gpgpu_dram_timing_opt"
	text, given := t.text(name)
	if !given {
		return
	}
	clocks := map[string]float64{"NBKGRP": 1}
	for i, field := range list(strings.ToUpper(text)) {
		key, value, named := strings.Cut(field, "=")
		if !named && i < len(timingKeys) {
			key, value = timingKeys[i], field
		}
		if !slices.Contains(timingKeys, key) {
			t.failf(name, "has %.40q, which is none of %s", field, strings.Join(timingKeys, ", "))
			return
		}
		clocks[key] = float64(t.whole(name, value, largest))
	}
	d := &t.spec.DRAM
	d.Banks, d.BankGroups = int(clocks["NBK"]), int(clocks["NBKGRP"])
	d.Timing = gpu.DRAMTiming{
		CCD: clocks["CCD"], CCDL: clocks["CCDL"], RRD: clocks["RRD"], RC: clocks["RC"], RCD: clocks["RCD"], RAS: clocks["RAS"],
		RP: clocks["RP"], CL: clocks["CL"], WL: clocks["WL"], WR: clocks["WR"], RTP: clocks["RTPL"],
		ReadToWrite: max(0, clocks["CL"]+burstClocks+2-clocks["WL"]), WriteToRead: clocks["WL"] + burstClocks + clocks["CDLR"],
	}
}

func (t *translator) addressMap() {
	m := &t.spec.Map
	choose(&t.values, "gpgpu_memory_partition_indexing", &m.Policy, "linear", "xor", "ipoly", "hash", "hash", "linear", "hash")
	choose(&t.values, "dram_bnk_indexing_policy", &m.BankHash, policy.Linear, policy.XOR, policy.IPoly)

	const name, addressBits = "gpgpu_mem_addr_mapping", 64
	text, given := t.text(name)
	if !given {
		return
	}
	start, pattern, hasStart := strings.Cut(strings.ToUpper(text), ";")
	if !hasStart {
		pattern = start
	}
	pattern = strings.NewReplacer(".", "", "|", "", " ", "", "S", "C", "0", "R").Replace(pattern)
	channelBit := len(pattern) - 1 - strings.LastIndex(pattern, "D")
	if hasStart {
		channelBit = int(t.whole(name, strings.TrimPrefix(start, "DRAMID@"), addressBits))
	}
	layout := strings.ReplaceAll(pattern, "D", "")
	if len(pattern) != addressBits || strings.Trim(layout, "RBC") != "" || channelBit > 30 {
		t.failf(name, "must say where the channel bits start, and label %d bits with 0, R, B, C, S or D", addressBits)
		return
	}
	m.InterleaveBytes, m.Layout = max(1<<channelBit, policy.LineBytes), strings.TrimLeft(layout, "R")
}
