// Package nsight reads what Nsight Compute exports with --csv: its details page, with a row for each metric of each
// launch, or its raw page, with a row for each launch under a row of units.
package nsight

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Launch is what was measured of one kernel.
type Launch struct {
	Name string
	// Blocks and Threads, a block, are 0 if the export does not have them.
	Blocks, Threads int
	Values          [NumMetrics]float64 // NaN if not measured
}

// cell is a metric's value as it is written.
type cell struct {
	launch, source, line int
	text, unit           string
}

type parser struct {
	separator rune
	header    []string
	column    struct{ id, process, name, grid, block, metric, unit, value int } // -1 if absent
	wide      []int                                                             // the raw page's source for each column
	units     []string
	// otherWidth is that of the last table that a details page had in its midst, such as one of NUMA nodes.
	otherWidth int

	launches []Launch
	byID     map[[2]string]int
	cells    []cell
	numbers  notations
}

// Parse takes a file's text, with its path for messages. Lines that the profiled program printed are passed over.
func Parse(path string, text []byte) ([]Launch, error) {
	p, number := parser{byID: map[[2]string]int{}}, 0
	for rest := text; len(rest) > 0; {
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte("\n"))
		if number++; p.setHeader(line) {
			if err := p.read(rest, number); err != nil {
				return nil, fmt.Errorf("%s:%w", path, err)
			}
			return p.launches, nil
		}
	}
	return nil, fmt.Errorf("%s is neither a result of 'warpline run --json' nor an export of 'ncu --csv': no row has a \"Kernel Name\" column", path)
}

func normalised(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

func (p *parser) reader(text []byte) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = p.separator, -1, true, p.separator != '\t'
	r.Comment = '=' // the profiler's own messages start with ==
	return r
}

func (p *parser) setHeader(line []byte) bool {
	for _, p.separator = range ",;\t|" {
		names, _ := p.reader(line).Read() // any line may come before the header
		for i := range names {
			names[i] = normalised(names[i])
		}
		find := func(name string) int {
			return slices.IndexFunc(names, func(have string) bool { return strings.ReplaceAll(have, "_", " ") == name })
		}
		c := &p.column
		if c.name = max(find("kernel name"), find("function name")); c.name >= 0 && len(names) > 1 {
			c.id, c.process, c.grid, c.block = find("id"), find("process id"), find("grid size"), find("block size")
			c.metric, c.unit, c.value = find("metric name"), find("metric unit"), find("metric value")
			p.header = names
			return true
		}
	}
	return false
}

// read takes what follows the header, which is on the given line. Its errors start with a line's number.
func (p *parser) read(text []byte, headerLine int) error {
	if err := p.checkHeader(); err != nil {
		return fmt.Errorf("%d: %w", headerLine, err)
	}
	for r := p.reader(text); ; {
		row, err := r.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("%d: %w", headerLine+bad.StartLine, bad.Err)
		} else if errors.Is(err, io.EOF) {
			break
		}
		line, _ := r.FieldPos(0)
		if err := p.take(row, headerLine+line); err != nil {
			return fmt.Errorf("%d: %w", headerLine+line, err)
		}
	}
	if err := p.convert(); err != nil {
		return err
	}
	if len(p.cells) == 0 {
		return fmt.Errorf("%d: below this header there is no metric that the model has too, such as Duration or gpu__time_duration.sum", headerLine)
	}
	return nil
}

func (p *parser) checkHeader() error {
	switch c := p.column; {
	case slices.Contains(p.header, "invocations"):
		return errors.New("this is a summary, and launches are compared one by one: export again without --print-summary")
	case c.metric >= 0 && min(c.id, c.unit, c.value) < 0:
		return errors.New("a details page needs the columns ID, Metric Unit and Metric Value")
	case c.metric < 0:
		for _, name := range p.header {
			p.wide = append(p.wide, sourceOf(name))
		}
	}
	return nil
}

func (p *parser) take(row []string, line int) error {
	at := func(column int) string {
		if column < 0 || column >= len(row) {
			return ""
		}
		return strings.TrimSpace(row[column])
	}
	c := p.column
	_, idErr := strconv.ParseFloat(at(c.id), 64)
	switch filled := slices.ContainsFunc(row, func(text string) bool { return strings.TrimSpace(text) != "" }); {
	case !filled:
		return nil
	case normalised(at(c.name)) == p.header[c.name]: // another export follows, with its own numbering and units
		clear(p.byID)
		p.units = nil
		if !slices.EqualFunc(row, p.header, func(a, b string) bool { return normalised(a) == b }) {
			return errors.New("a second header has other columns than the first")
		}
		return nil
	case at(c.name) == "" && at(c.id) == "" && p.wide != nil && p.units == nil:
		p.units = slices.Clone(row)
		return nil
	case c.id >= 0 && idErr != nil, c.id < 0 && at(c.name) == "": // no launch's row, but perhaps another table's header
		p.otherWidth = len(row)
		return nil
	case len(row) == p.otherWidth && len(row) <= c.value, c.metric >= 0 && c.metric < len(row) && at(c.metric) == "": // its row, or a rule's
		return nil
	case len(row) <= max(c.value, len(p.wide)-1):
		return fmt.Errorf("the row has %d cells, but the header has %d", len(row), len(p.header))
	case at(c.name) == "":
		return errors.New("the row names no kernel")
	}
	key := [2]string{at(c.process), at(c.id)}
	launch, known := p.byID[key]
	if !known || p.wide != nil {
		launch, p.byID[key] = len(p.launches), len(p.launches)
		p.launches = append(p.launches, Launch{Name: strings.Clone(at(c.name)), Blocks: volume(at(c.grid)), Threads: volume(at(c.block))})
	}
	if p.wide == nil {
		p.add(cell{launch, sourceOf(normalised(at(c.metric))), line, at(c.value), at(c.unit)})
	}
	for column, source := range p.wide {
		unit := ""
		if column < len(p.units) {
			unit = p.units[column]
		}
		if source >= 0 || strings.Contains(p.header[column], "__") {
			p.add(cell{launch, source, line, at(column), unit})
		}
	}
	return nil
}

func (p *parser) add(c cell) {
	c.text, _, _ = strings.Cut(c.text, " (") // the values of each instance
	p.numbers.learn(c.text, c.line)
	if c.source >= 0 && !slices.Contains([]string{"", "n/a", "nan", "no data", "(!) n/a"}, strings.ToLower(c.text)) {
		c.text, c.unit = strings.Clone(c.text), normalised(c.unit) // and let go of the row
		p.cells = append(p.cells, c)
	}
}

// volume multiplies out a size such as "(32, 8, 1)". It is 0 for anything else.
func volume(text string) int {
	var x, y, z int
	if _, err := fmt.Sscanf(strings.ReplaceAll(text, " ", ""), "(%d,%d,%d)", &x, &y, &z); err != nil {
		return 0
	}
	return x * y * z
}

func (p *parser) convert() error {
	for i := range p.launches {
		for m := range NumMetrics {
			p.launches[i].Values[m] = math.NaN()
		}
	}
	slices.SortStableFunc(p.cells, func(a, b cell) int { return cmp.Compare(b.source, a.source) }) // the better source last
	for _, c := range p.cells {
		s := sources[c.source]
		size, known := s.size(c.unit)
		value, err := p.numbers.parse(c.text, p.separator)
		if err == nil && !known {
			err = fmt.Errorf("its unit is %.40q, where one such as %q was expected", c.unit, s.units[0].name)
		}
		if err != nil {
			return fmt.Errorf("%d: %s: %w", c.line, s.name, err)
		}
		p.launches[c.launch].Values[s.metric] = value * size
	}
	return nil
}
