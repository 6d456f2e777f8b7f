package report

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/warpline/warpline/kernel"
)

// Printable keeps a name from a file from sending commands to the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}

// grouped writes a count with commas between thousands.
func grouped[N ~int | ~int64](n N) string { return humanize.Comma(int64(n)) }

func percent(part, whole int64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole))
}

func bytesText(n int64) string {
	size, unit := float64(n), 0
	for ; size >= 1024 && unit < 4; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.*f %s", min(unit, 1), size, [...]string{"B", "KiB", "MiB", "GiB", "TiB"}[unit])
}

func dimText(d kernel.Dim) string {
	return strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("%dx%dx%d", d.X, d.Y, d.Z), "x1"), "x1")
}

// Table is rows of cells under a heading. Columns are aligned right, or left if their heading starts with "<".
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// Write prints the table with each line indented.
func (t Table) Write(w io.Writer, indent string) error {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(strings.TrimPrefix(cell, "<")))
		}
	}
	var text strings.Builder
	for n, row := range t {
		line := indent
		for i, cell := range row {
			heading, left := strings.CutPrefix(t[0][i], "<")
			if n == 0 {
				cell = heading
			}
			if left {
				line += fmt.Sprintf("%-*s  ", widths[i], cell)
			} else {
				line += fmt.Sprintf("%*s  ", widths[i], cell)
			}
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
