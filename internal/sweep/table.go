package sweep

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/textfile"
)

// Table is a sweep's times beside the baseline's.
type Table struct {
	*Sweep
	rows []row
}

// row is one measurement, or a point that has none.
type row struct {
	*Outcome
	measurement
	speedup float64 // NaN if either time is lacking
}

// Tabulate takes the outcomes of all of the sweep's points.
func (s *Sweep) Tabulate(outcomes []Outcome) *Table {
	t := &Table{Sweep: s}
	for i := range outcomes {
		o, baseline := &outcomes[i], outcomes[outcomes[i].Workload*len(s.Designs)+s.Baseline].cases
		if o.State != Done {
			t.rows = append(t.rows, row{o, measurement{timeUS: math.NaN()}, math.NaN()})
		}
		for _, m := range o.cases {
			r := row{o, m, math.NaN()}
			if same := slices.IndexFunc(baseline, func(b measurement) bool { return b.name == m.name }); same >= 0 && m.timeUS > 0 {
				r.speedup = baseline[same].timeUS / m.timeUS
			}
			t.rows = append(t.rows, r)
		}
	}
	return t
}

// Save writes the table into the store, and returns the paths of its CSV and its page.
func (s *Store) Save(t *Table) (csvPath, pagePath string, err error) {
	var sheet, html bytes.Buffer
	if err := errors.Join(csv.NewWriter(&sheet).WriteAll(t.cells()), t.page().Write(&html), os.MkdirAll(s.dir, 0o777)); err != nil {
		return "", "", err
	}
	csvPath, pagePath = filepath.Join(s.dir, "results.csv"), filepath.Join(s.dir, "results.html")
	return csvPath, pagePath, errors.Join(textfile.Write(csvPath, sheet.Bytes()), textfile.Write(pagePath, html.Bytes()))
}

func (t *Table) keys() (keys []string) {
	for _, axis := range t.Axes {
		keys = append(keys, strings.TrimPrefix(axis.Key, "--"))
	}
	return keys
}

func (r row) problem() string {
	if r.State == Missing {
		return "not run"
	}
	return r.Error
}

func (t *Table) cells() [][]string {
	number := func(x float64) string { return strings.TrimPrefix(strconv.FormatFloat(x, 'g', 8, 64), "NaN") }
	cells := [][]string{slices.Concat([]string{"workload", "case"}, t.keys(),
		[]string{"time_us", "speedup", "cycles", "l1_hit_rate", "l2_hit_rate", "dram_bytes", "error", "result"})}
	for _, r := range t.rows {
		counted, file := make([]string, 4), ""
		if c := r.counters; c != nil {
			counted = []string{fmt.Sprint(c.Cycles), number(float64(c.L1.ReadHits) / float64(c.L1.ReadSectors)),
				number(float64(c.L2.ReadHits) / float64(c.L2.ReadSectors)), fmt.Sprint((c.DRAM.ReadSectors + c.DRAM.WriteSectors) * gpu.SectorBytes)}
		}
		if r.State == Done {
			file = filepath.ToSlash(r.file)
		}
		cells = append(cells, slices.Concat([]string{t.Workloads[r.Workload].Name, r.name}, t.Designs[r.Design],
			[]string{number(r.timeUS), number(r.speedup)}, counted, []string{r.problem(), file}))
	}
	for _, line := range cells {
		for i := range line {
			line[i] = report.InertCell(line[i])
		}
	}
	return cells
}

// means is each design's geometric mean speed-up, with every workload weighing the same. It is NaN for a design that
// lacks a workload that the baseline has, since a mean over other workloads would mislead.
func (t *Table) means() []float64 {
	type mean struct{ logs, n float64 }
	byPoint := make([]mean, len(t.Workloads)*len(t.Designs))
	for _, r := range t.rows {
		m := &byPoint[r.Workload*len(t.Designs)+r.Design]
		m.logs, m.n = m.logs+math.Log(r.speedup), m.n+1
	}
	means := make([]float64, len(t.Designs))
	for design := range means {
		var all mean
		for points := range slices.Chunk(byPoint, len(t.Designs)) {
			if !math.IsNaN(points[t.Baseline].logs) {
				all.logs, all.n = all.logs+points[design].logs/points[design].n, all.n+1
			}
		}
		means[design] = math.Exp(all.logs / all.n)
	}
	return means
}

// ranked lists the designs, the fastest first.
func ranked(means []float64) []int {
	order := make([]int, len(means))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(means[b], means[a]) })
	return order
}

func times(speedup float64) string {
	if math.IsNaN(speedup) {
		return "-"
	}
	return fmt.Sprintf("%.3f×", speedup)
}

// WriteSummary prints the best designs.
func (t *Table) WriteSummary(w io.Writer) error {
	const most = 20
	means, summary := t.means(), report.Table{append(t.keys(), "speed-up", "<")}
	for place, design := range ranked(means) {
		cells := append(slices.Clone(t.Designs[design]), times(means[design]))
		for i := range cells {
			cells[i] = report.Printable(cells[i])
		}
		if design == t.Baseline {
			summary.Add(append(cells, "baseline")...)
		} else if place < most {
			summary.Add(cells...)
		}
	}
	return summary.Write(w, "")
}

// Describe names a point for a message.
func (s *Sweep) Describe(p Point) string {
	return report.Printable(strings.TrimSuffix(s.Workloads[p.Workload].Name+" with "+s.describe(p.Design), " with "))
}
