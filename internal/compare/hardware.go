package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/warpline/warpline/internal/nsight"
	"github.com/warpline/warpline/internal/report"
)

// quantity is how the model gives one of Nsight Compute's metrics. It is NaN where that means nothing.
type quantity struct {
	metric     nsight.Metric
	key, label string
	isShare    bool // a percentage, whose error is in points
	of         func(*storedKernel) float64
}

func percentage(part, whole int64) float64 { return 100 * float64(part) / float64(whole) }

var quantities = []quantity{
	{nsight.TimeUS, "time_us", "time µs", false, (*storedKernel).timeUS},
	{nsight.Cycles, "cycles", "cycles", false, func(k *storedKernel) float64 { return float64(k.Cycles) }},
	{nsight.WarpInstructions, "warp_instructions", "warp instructions", false, func(k *storedKernel) float64 { return float64(k.WarpInstructions) }},
	{nsight.ThreadInstructions, "thread_instructions", "thread instructions", false, func(k *storedKernel) float64 { return float64(k.ThreadInstructions) }},
	{nsight.Occupancy, "occupancy_percent", "occupancy %", true, func(k *storedKernel) float64 { return 100 * k.Occupancy.Achieved }},
	// Its hit rates take in writes, and every write to L2 is a hit.
	{nsight.L1HitRate, "l1_hit_percent", "L1 hits %", true, func(k *storedKernel) float64 {
		c := &k.L1
		return percentage(c.ReadHits+c.ReadMerges+c.WriteHits, c.ReadSectors+c.WriteSectors+c.BypassReadSectors+c.BypassWriteSectors+c.AtomicSectors)
	}},
	{nsight.L2HitRate, "l2_hit_percent", "L2 hits %", true, func(k *storedKernel) float64 {
		return percentage(k.L2.ReadHits+k.L2.ReadMerges+k.L2.WriteSectors, k.L2.ReadSectors+k.L2.WriteSectors)
	}},
	{nsight.L2Reads, "l2_read_sectors", "L2 sectors read", false, func(k *storedKernel) float64 { return float64(k.L2.ReadSectors - k.L2.AtomicSectors) }},
	{nsight.L2Writes, "l2_write_sectors", "L2 sectors written", false, func(k *storedKernel) float64 { return float64(k.L2.WriteSectors) }},
	{nsight.DRAMReads, "dram_read_sectors", "DRAM sectors read", false, func(k *storedKernel) float64 { return float64(k.DRAM.ReadSectors) }},
	{nsight.DRAMWrites, "dram_write_sectors", "DRAM sectors written", false, func(k *storedKernel) float64 { return float64(k.DRAM.WriteSectors) }},
	{nsight.BankConflicts, "bank_conflicts", "bank conflicts", false, func(k *storedKernel) float64 { return float64(k.Shared.Conflicts) }},
}

// hardware is a comparison of a run with measurements.
type hardware struct {
	report.Stamp
	Model    side          `json:"model"`
	Hardware side          `json:"hardware"`
	Metrics  []agreement   `json:"metrics"`
	Kernels  []measuredRun `json:"kernels"`
	Notes    []string      `json:"notes"`
}

// agreement sums up one quantity over the launches that have it. An error is the model's excess over the hardware: in
// percent of it, or in points if the quantity is a percentage. Those that cannot be had are nil.
type agreement struct {
	Metric      string   `json:"metric"`
	Launches    int      `json:"launches"`
	ErrorUnit   string   `json:"error_unit"`
	MeanAbs     *float64 `json:"mean_absolute_error"`
	Bias        *float64 `json:"mean_error"`
	Worst       *float64 `json:"worst_error"`
	Correlation *float64 `json:"correlation"`
	quantity
}

type measuredRun struct {
	launch
	Values []reading `json:"values"`
}

type reading struct {
	Metric   string   `json:"metric"`
	Model    float64  `json:"model"`
	Hardware float64  `json:"hardware"`
	Error    *float64 `json:"error"`
}

func (q quantity) read(model, measured float64) reading {
	r := reading{Metric: q.key, Model: model, Hardware: measured}
	switch {
	case q.isShare || model == measured:
		r.Error = new(model - measured)
	case measured > 0:
		r.Error = new(100 * (model/measured - 1))
	}
	return r
}

func compareWithHardware(model, measured input) (Comparison, error) {
	kernels, launches := model.run.Kernels, measured.measured
	type key struct {
		name            string
		blocks, threads int
	}
	sized := !slices.ContainsFunc(launches, func(l nsight.Launch) bool { return l.Blocks == 0 || l.Threads == 0 })
	keyOf := func(name string, blocks, threads int) key {
		if !sized {
			blocks, threads = 0, 0
		}
		return key{functionName(name), blocks, threads}
	}
	ofModel := func(i int) key { k := &kernels[i]; return keyOf(k.MangledName, k.Grid.Size(), k.Block.Size()) }
	ofHardware := func(i int) key { l := &launches[i]; return keyOf(l.Name, l.Blocks, l.Threads) }
	pairs := pairByKey(len(kernels), len(launches), ofModel, ofHardware)
	if len(pairs) == 0 {
		first := func(k key) string {
			if !sized {
				return fmt.Sprintf("%.80q", k.name)
			}
			return fmt.Sprintf("%.80q, with %d blocks of %d threads", k.name, k.blocks, k.threads)
		}
		return nil, fmt.Errorf("no launch is in both files: %s starts with %s, and %s with %s", model.path, first(ofModel(0)), measured.path, first(ofHardware(0)))
	}
	c := &hardware{
		Stamp: report.NewStamp(), Metrics: []agreement{}, Kernels: make([]measuredRun, len(pairs)), Notes: []string{},
		Model:    side{File: model.path, Workload: model.run.Workload, GPU: model.run.GPU, Unpaired: len(kernels) - len(pairs)},
		Hardware: side{File: measured.path, Unpaired: len(launches) - len(pairs)},
	}
	for i, p := range pairs {
		c.Kernels[i] = measuredRun{launchOf(&kernels[p.a]), []reading{}}
	}
	for _, q := range quantities {
		var readings []reading
		for i, p := range pairs {
			if ours, theirs := q.of(&kernels[p.a]), launches[p.b].Values[q.metric]; !math.IsNaN(ours+theirs) && !math.IsInf(ours+theirs, 0) {
				r := q.read(ours, theirs)
				readings, c.Kernels[i].Values = append(readings, r), append(c.Kernels[i].Values, r)
				if q.metric == nsight.TimeUS {
					c.Model.TimeUS, c.Hardware.TimeUS = c.Model.TimeUS+ours, c.Hardware.TimeUS+theirs
				}
			}
		}
		if len(readings) > 0 {
			c.Metrics = append(c.Metrics, q.agree(readings))
		}
	}
	if len(c.Metrics) == 0 {
		return nil, fmt.Errorf("%s has no metric that the model has too, for the launches that are in both files", measured.path)
	}
	c.addNotes(model.run.ClockMHz, launches)
	return c, nil
}

func (c *hardware) addNotes(clockMHz float64, launches []nsight.Launch) {
	if c.Model.Unpaired+c.Hardware.Unpaired > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("Launches with no partner are left out: %d simulated and %d measured.", c.Model.Unpaired, c.Hardware.Unpaired))
	}
	// It finds a clock by dividing cycles by time, which is truest of the longest launch.
	var longest nsight.Launch
	for _, l := range launches {
		if l.Values[nsight.TimeUS] > longest.Values[nsight.TimeUS] {
			longest = l
		}
	}
	const tolerance = 0.03
	if measured := longest.Values[nsight.ClockMHz]; measured > 0 && math.Abs(measured/clockMHz-1) > tolerance {
		c.Notes = append(c.Notes, fmt.Sprintf("The hardware ran at %.0f MHz and the model at %.0f: profile with --clock-control none, or run with --set clock_mhz=%.0f.",
			measured, clockMHz, measured))
	}
}

func (q quantity) agree(readings []reading) agreement {
	a := agreement{Metric: q.key, Launches: len(readings), ErrorUnit: "%", Correlation: correlation(readings), quantity: q}
	if q.isShare {
		a.ErrorUnit = "points"
	}
	var n, sum, sumAbs float64
	for _, r := range readings {
		if r.Error == nil {
			continue
		}
		if n, sum, sumAbs = n+1, sum+*r.Error, sumAbs+math.Abs(*r.Error); a.Worst == nil || math.Abs(*r.Error) > math.Abs(*a.Worst) {
			a.Worst = r.Error
		}
	}
	if n > 0 {
		a.MeanAbs, a.Bias = new(sumAbs/n), new(sum/n)
	}
	return a
}

// correlation is Pearson's. It is nil for fewer than three launches, or if either side does not vary.
func correlation(readings []reading) *float64 {
	var meanX, meanY, xx, yy, xy float64
	for i, r := range readings {
		dx, dy := r.Hardware-meanX, r.Model-meanY
		meanX, meanY = meanX+dx/float64(i+1), meanY+dy/float64(i+1)
		xx, yy, xy = xx+dx*(r.Hardware-meanX), yy+dy*(r.Model-meanY), xy+dx*(r.Model-meanY)
	}
	r := xy / math.Sqrt(xx*yy)
	if len(readings) < 3 || math.IsNaN(r) || math.IsInf(r, 0) {
		return nil
	}
	return &r
}
