package cli

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/internal/textfile"
)

const (
	maxShapeFileBytes = 16 << 20
	maxShapes         = 100_000
)

// gemmShape is a row of a shapes file.
type gemmShape struct {
	Name    string       `json:"name"`
	Line    int          `json:"line"`
	Count   int          `json:"count"` // how often the model runs it
	Problem gemm.Problem `json:"problem"`
}

var errNoHeader = errors.New("no row names the columns m, n and k")

// readShapes also returns the columns that it does not know. A row's blank cells keep what the defaults have.
func readShapes(path string, defaults gemm.Problem) (shapes []gemmShape, ignored []string, err error) {
	text, err := textfile.Read(path, maxShapeFileBytes)
	if err != nil {
		return nil, nil, err
	}
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.LazyQuotes = separator, '#', -1, true
		reader.TrimLeadingSpace = separator != '\t'
		table := shapeTable{Reader: reader, defaults: defaults}
		if err = table.read(); err == nil {
			return table.shapes, table.ignored, nil
		} else if !errors.Is(err, errNoHeader) {
			return nil, nil, fmt.Errorf("%s:%w", path, err)
		}
	}
	return nil, nil, fmt.Errorf("%s: %w", path, err)
}

type shapeTable struct {
	*csv.Reader
	defaults gemm.Problem
	header   []string
	ignored  []string
	shapes   []gemmShape
}

// read skips whatever comes before the header. Its errors start with a line number.
func (t *shapeTable) read() error {
	for line := 1; ; {
		cells, err := t.Read()
		switch {
		case errors.Is(err, io.EOF) && t.header == nil:
			return errNoHeader
		case errors.Is(err, io.EOF) && len(t.shapes) == 0:
			err = errors.New("there are no shapes below the header")
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			line, _ = t.FieldPos(0)
			err = t.take(cells, line)
		}
		if err != nil {
			return fmt.Errorf("%d: %w", line, err)
		}
	}
}

func (t *shapeTable) take(cells []string, line int) error {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = strings.ToLower(strings.TrimSpace(cell))
	}
	switch {
	case slices.Contains(names, "m") && slices.Contains(names, "n") && slices.Contains(names, "k"):
		return t.setHeader(names)
	case t.header == nil || strings.Join(names, "") == "":
		return nil
	case slices.Contains([]string{"total", "totals", "grand total", "subtotal"}, strings.TrimSuffix(names[0], ":")):
		return nil // a spreadsheet's sums are no shape
	case len(t.shapes) == maxShapes:
		return fmt.Errorf("there are more shapes than the limit of %d", maxShapes)
	case len(cells) > len(t.header) && strings.Join(names[len(t.header):], "") != "":
		return fmt.Errorf("the row has %d cells, but the header has %d", len(cells), len(t.header))
	}
	shape, err := t.parse(func(name string) string {
		if i := slices.Index(t.header, name); i >= 0 && i < len(cells) {
			return strings.TrimSpace(cells[i])
		}
		return ""
	})
	shape.Line = line
	t.shapes = append(t.shapes, shape)
	return err
}

func (t *shapeTable) setHeader(names []string) error {
	t.header, t.ignored = names, nil
	for i, name := range names {
		known := name == "name" || name == "count" ||
			slices.ContainsFunc(slices.Concat(shapeColumns, problemColumns), func(c problemColumn) bool { return c.name == name })
		if known && slices.Index(names, name) < i {
			return fmt.Errorf("there are two columns named %s", name)
		} else if !known && name != "" {
			t.ignored = append(t.ignored, name)
		}
	}
	return nil
}

func (t *shapeTable) parse(cell func(name string) string) (shape gemmShape, err error) {
	shape = gemmShape{Name: cell("name"), Count: 1, Problem: t.defaults}
	count := problemColumn{name: "count", set: func(_ *gemm.Problem, text string) error { return parseCount(&shape.Count, text) }}
	for i, c := range slices.Concat(shapeColumns, problemColumns, []problemColumn{count}) {
		if i < len(shapeColumns) && cell(c.name) == "" {
			return shape, fmt.Errorf("column %s is blank", c.name)
		}
		if err := c.apply(&shape.Problem, cell(c.name)); err != nil {
			return shape, fmt.Errorf("column %s: %w", c.name, err)
		}
	}
	shape.Problem, err = shape.Problem.Resolved()
	return shape, err
}
