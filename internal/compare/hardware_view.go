package compare

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/warpline/warpline/internal/chart"
	"github.com/warpline/warpline/internal/page"
	"github.com/warpline/warpline/internal/report"
)

// figure is a number that may be missing, with its format.
type figure struct {
	value  *float64
	format string
}

func (f figure) String() string {
	if f.value == nil {
		return "-"
	}
	return fmt.Sprintf(f.format, *f.value)
}

func (f figure) cell() page.Cell {
	if f.value == nil {
		return page.Number(math.NaN(), "")
	}
	return page.Number(*f.value, f.String())
}

func (q quantity) errorFigure(value *float64, sign string) figure {
	if q.isShare {
		return figure{value, "%" + sign + ".1f points"}
	}
	return figure{value, "%" + sign + ".1f%%"}
}

func (a agreement) figures() [4]figure {
	return [...]figure{a.errorFigure(a.MeanAbs, ""), a.errorFigure(a.Bias, "+"), a.errorFigure(a.Worst, "+"), {a.Correlation, "%.3f"}}
}

// reading has no error if the launch lacks the quantity.
func (k measuredRun) reading(q quantity) (r reading, found bool) {
	i := slices.IndexFunc(k.Values, func(r reading) bool { return r.Metric == q.key })
	if i < 0 {
		return reading{}, false
	}
	return k.Values[i], true
}

func valueText(value float64) string { return humanize.CommafWithDigits(math.Round(value*100)/100, 2) }

func (c *hardware) WriteText(out io.Writer) error {
	w := bufio.NewWriter(out) // keeps the first fault for Flush
	fmt.Fprintf(w, "model:    %s\nhardware: %s\n\n", report.Printable(c.Model.String()), report.Printable(c.Hardware.File))
	first := c.Metrics[0].quantity
	table := report.Table{{"#", "<kernel", "model " + first.label, "hardware", "error"}}
	for _, k := range c.Kernels {
		if r, found := k.reading(first); found {
			table.Add(fmt.Sprint(k.Number), k.short, fmt.Sprintf("%.2f", r.Model), fmt.Sprintf("%.2f", r.Hardware), first.errorFigure(r.Error, "+").String())
		}
	}
	_ = table.Write(w, "")
	fmt.Fprintln(w)
	table = report.Table{{"<metric", "launches", "mean |error|", "mean error", "worst", "correlation"}}
	for _, a := range c.Metrics {
		f := a.figures()
		table.Add(a.label, fmt.Sprint(a.Launches), f[0].String(), f[1].String(), f[2].String(), f[3].String())
	}
	_ = table.Write(w, "")
	for _, note := range c.Notes {
		fmt.Fprintf(w, "\n%s\n", note)
	}
	return w.Flush()
}

func (c *hardware) Page() page.Page {
	shown, note := largest(c.Kernels, func(k measuredRun) float64 { return k.TimeUS })
	summary := page.Table{Headings: []string{"Metric", "Launches", "Mean |error|", "Mean error", "Worst", "Correlation"}}
	kernels := page.Table{Headings: []string{"#", "Kernel"}}
	for _, k := range shown {
		kernels.Add(page.Count(k.Number), page.Name(k.short, k.Name))
	}
	var plots []page.Section
	for _, a := range c.Metrics {
		f := a.figures()
		summary.Add(page.Text(a.label), page.Count(a.Launches), f[0].cell(), f[1].cell(), f[2].cell(), f[3].cell())
		kernels.Headings = append(kernels.Headings, a.label)
		var points []chart.Point
		for i, k := range shown {
			r, found := k.reading(a.quantity)
			kernels.Rows[i].Cells = append(kernels.Rows[i].Cells, a.errorFigure(r.Error, "+").cell())
			if found && (a.isShare || min(r.Model, r.Hardware) > 0) {
				points = append(points, chart.Point{X: r.Hardware, Y: r.Model,
					Hint: fmt.Sprintf("#%d %s: %s in the model, %s measured", k.Number, k.short, valueText(r.Model), valueText(r.Hardware))})
			}
		}
		scale := chart.Log
		if a.isShare {
			scale = chart.Linear
		}
		if len(points) > 0 {
			plots = append(plots, page.Section{Title: a.label, Half: true, Content: parity("hardware", "model", scale, points)})
		}
	}
	first := c.Metrics[0]
	return page.Page{
		Title: c.Model.File + " against hardware", Subtitle: fmt.Sprintf("%s on %s, and what Nsight Compute measured in %s", c.Model.Workload, c.Model.GPU, c.Hardware.File),
		Figures: page.Figures{{Value: first.figures()[0].String(), Label: "mean |error| of " + first.label},
			{Value: first.figures()[3].String(), Label: "correlation"}, {Value: humanize.Comma(int64(len(c.Kernels))), Label: "launches in both"}},
		Sections: append([]page.Section{
			{Title: "Agreement", Note: strings.Join(c.Notes, " "), Content: summary},
			{Title: "Error by launch", Note: note, Content: kernels},
		}, plots...),
	}
}
