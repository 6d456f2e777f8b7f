package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/internal/report"
)

type commResult struct {
	report.Stamp
	Op      collective.Op `json:"op"`
	Rows    []commRow     `json:"rows"` // by size, then by algorithm
	Checked *commCheck    `json:"checked,omitempty"`
	Machine machine       `json:"machine"`
	columns []string      // the algorithms that were asked for
}

func newCommResult(op collective.Op, m machine, algorithms []string) *commResult {
	return &commResult{Stamp: report.NewStamp(), Op: op, Machine: m, columns: algorithms}
}

type commCheck struct {
	Seeds int `json:"seeds"`
}

type commRow struct {
	Bytes      int          `json:"bytes"`
	MovedBytes int          `json:"rounded_bytes"`
	Time       clock.Micros `json:"time_us"`
	AlgBW      clock.GBps   `json:"algbw_gbps"`
	BusBW      clock.GBps   `json:"busbw_gbps"`
	collective.Plan
	Messages int        `json:"messages"`
	Links    []commLink `json:"links,omitempty"`
	busiest  []commLink // a page may show more than were asked for
}

type commLink struct {
	Name  string  `json:"name"`
	Bytes int     `json:"bytes"`
	Busy  float64 `json:"busy"` // a share of the row's time
}

func newCommRow(b collective.Benchmark, m collective.Measurement) commRow {
	row := commRow{b.Bytes, m.Bytes, m.Time.Micros(), m.AlgorithmRate, m.BusRate, m.Plan, m.Messages, nil, nil}
	for _, l := range m.Links {
		row.busiest = append(row.busiest, commLink{l.Name, l.Bytes, float64(l.Busy) / float64(m.Time)})
	}
	row.Links = row.busiest[:min(b.Links, len(row.busiest))]
	return row
}

func (r *commRow) plan() string {
	if r.Protocol == "" || r.Protocol == "simple" {
		return r.Algorithm
	}
	return r.Algorithm + "/" + r.Protocol
}

func (r *commResult) writeTable(w io.Writer) error {
	m := &r.Machine
	fmt.Fprintf(w, "# %s on %s with %s: %d ranks, %d a node, %s placement\n", r.Op, m.System.Name, m.Library.Name,
		m.Placement.Ranks, min(m.Placement.PerNode, m.Placement.Ranks), m.Placement.Policy)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	if len(r.columns) == 1 {
		r.writeOneAlgorithm(table)
	} else {
		r.writeSideBySide(table)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, row := range r.Rows {
		if len(row.Links) > 0 {
			fmt.Fprintf(w, "\n# busiest links at %d bytes, %s\n", row.MovedBytes, cmp.Or(row.plan(), string(r.Op)))
		}
		for _, l := range row.Links {
			fmt.Fprintf(w, "%6.1f%% busy  %12d B  %s\n", 100*l.Busy, l.Bytes, l.Name)
		}
	}
	if r.Checked != nil {
		fmt.Fprintf(w, "# checked: every byte is right and nothing races, in the fabric's own order and in %d shuffled ones\n", r.Checked.Seeds)
	}
	return nil
}

func (r *commResult) writeOneAlgorithm(table io.Writer) {
	heading := "  algorithm"
	if r.Rows[0].Algorithm == "" {
		heading = ""
	}
	fmt.Fprintf(table, "size (B)\ttime (us)\talgbw (GB/s)\tbusbw (GB/s)\t%s\n", heading)
	for _, row := range r.Rows {
		fmt.Fprintf(table, "%d\t%.2f\t%.2f\t%.2f\t", row.MovedBytes, row.Time, row.AlgBW, row.BusBW)
		if heading != "" {
			fmt.Fprint(table, "  ", row.plan())
		}
		fmt.Fprintln(table)
	}
}

func (r *commResult) writeSideBySide(table io.Writer) {
	names, units := "\t", "size (B)\t"
	for _, name := range r.columns {
		names += fmt.Sprintf("  %s\t\t\t", cmp.Or(name, "auto"))
		units += "  time (us)\talgbw\tbusbw\t"
	}
	fmt.Fprintf(table, "%s\n%s  fastest\n", names, units)
	for rows := range slices.Chunk(r.Rows, len(r.columns)) {
		fmt.Fprintf(table, "%d\t", rows[0].MovedBytes)
		for _, row := range rows {
			fmt.Fprintf(table, "%.2f\t%.2f\t%.2f\t", row.Time, row.AlgBW, row.BusBW)
		}
		fastest := slices.MinFunc(rows, func(a, b commRow) int { return cmp.Compare(a.Time, b.Time) })
		fmt.Fprintf(table, "  %s\n", fastest.plan())
	}
}
