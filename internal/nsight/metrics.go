package nsight

import (
	"slices"
	"strings"
)

// Metric is a quantity that both Nsight Compute and the model have.
type Metric int

// The metrics. Shares are percentages, and traffic is in sectors.
const (
	TimeUS Metric = iota
	Cycles
	ClockMHz
	WarpInstructions
	ThreadInstructions
	Occupancy
	L1HitRate
	L2HitRate
	L2Reads
	L2Writes
	DRAMReads
	DRAMWrites
	BankConflicts
	NumMetrics
)

// unit is a name that a unit has in some release, with its size in the metric's own.
type unit struct {
	name string
	size float64
}

var (
	timeUnits = []unit{{"ns", 1e-3}, {"nsecond", 1e-3}, {"us", 1}, {"µs", 1}, {"usecond", 1}, {"ms", 1e3}, {"msecond", 1e3}, {"s", 1e6}, {"second", 1e6}}
	rateUnits = []unit{{"hz", 1e-6}, {"khz", 1e-3}, {"mhz", 1}, {"ghz", 1e3},
		{"cycle/second", 1e-6}, {"cycle/msecond", 1e-3}, {"cycle/usecond", 1}, {"cycle/nsecond", 1e3},
		{"cycle/s", 1e-6}, {"cycle/ms", 1e-3}, {"cycle/us", 1}, {"cycle/ns", 1e3}}
	byteUnits  = []unit{{"byte", 1.0 / 32}, {"kbyte", 1e3 / 32}, {"mbyte", 1e6 / 32}, {"gbyte", 1e9 / 32}, {"tbyte", 1e12 / 32}}
	shareUnits = []unit{{"%", 1}, {"", 1}}
	countUnits = []unit{{"", 1}, {"cycle", 1}, {"inst", 1}, {"sector", 1}}
)

// source is a name under which an export may give a metric: its own on the raw page, or its label on the details page.
type source struct {
	name   string
	metric Metric
	units  []unit
}

// sources has the better first, where a metric has several.
var sources = []source{
	{"gpu__time_duration.sum", TimeUS, timeUnits},
	{"duration", TimeUS, timeUnits},
	{"gpc__cycles_elapsed.max", Cycles, countUnits},
	{"elapsed cycles", Cycles, countUnits},
	{"sm__cycles_elapsed.max", Cycles, countUnits},
	{"gpc__cycles_elapsed.avg", Cycles, countUnits},
	{"sm__cycles_elapsed.avg", Cycles, countUnits},
	{"gpc__cycles_elapsed.avg.per_second", ClockMHz, rateUnits},
	{"sm frequency", ClockMHz, rateUnits},
	{"smsp__inst_executed.sum", WarpInstructions, countUnits},
	{"sm__inst_executed.sum", WarpInstructions, countUnits},
	{"executed instructions", WarpInstructions, countUnits},
	{"smsp__thread_inst_executed_pred_on.sum", ThreadInstructions, countUnits},
	{"thread_inst_executed_true", ThreadInstructions, countUnits},
	{"sm__warps_active.avg.pct_of_peak_sustained_active", Occupancy, shareUnits},
	{"achieved occupancy", Occupancy, shareUnits},
	{"l1tex__t_sector_hit_rate.pct", L1HitRate, shareUnits},
	{"l1/tex hit rate", L1HitRate, shareUnits},
	{"lts__t_sector_hit_rate.pct", L2HitRate, shareUnits},
	{"l2 hit rate", L2HitRate, shareUnits},
	{"lts__t_sectors_srcunit_tex_op_read.sum", L2Reads, countUnits},
	{"lts__t_sectors_op_read.sum", L2Reads, countUnits},
	{"lts__t_sectors_srcunit_tex_op_write.sum", L2Writes, countUnits},
	{"lts__t_sectors_op_write.sum", L2Writes, countUnits},
	{"dram__sectors_read.sum", DRAMReads, countUnits},
	{"dram__bytes_read.sum", DRAMReads, byteUnits},
	{"dram__sectors_write.sum", DRAMWrites, countUnits},
	{"dram__bytes_write.sum", DRAMWrites, byteUnits},
	{"derived__memory_l1_wavefronts_shared_excessive", BankConflicts, append([]unit{{"byte", 1}}, countUnits...)},
	{"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", BankConflicts, countUnits},
}

// sourceOf takes a normalised name, or a label with the name after it in brackets. It is -1 for any other metric.
func sourceOf(name string) int {
	if _, inside, found := strings.Cut(name, " ("); found && strings.Contains(inside, "__") {
		name = strings.TrimSuffix(inside, ")")
	}
	return slices.IndexFunc(sources, func(s source) bool { return s.name == name })
}

func (s source) size(unitName string) (float64, bool) {
	i := slices.IndexFunc(s.units, func(u unit) bool { return u.name == unitName })
	if i < 0 {
		return 0, false
	}
	return s.units[i].size, true
}
