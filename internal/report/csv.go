package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/warpline/warpline/gpu"
)

// WriteCSV prints a row for each kernel. Its columns are the JSON's numbers and names, with dots for nesting.
func (r *Run) WriteCSV(out io.Writer) error {
	var heading []string
	flatten(reflect.ValueOf(Kernel{KernelResult: new(gpu.KernelResult)}), "", func(name, _ string) { heading = append(heading, name) })
	rows := [][]string{heading}
	for _, k := range r.Kernels {
		var row []string
		flatten(reflect.ValueOf(k), "", func(_, cell string) { row = append(row, cell) })
		rows = append(rows, row)
	}
	return csv.NewWriter(out).WriteAll(rows)
}

func flatten(v reflect.Value, prefix string, emit func(name, cell string)) {
	for field, value := range reflect.Indirect(v).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch kind := value.Kind(); {
		case field.Anonymous:
			flatten(value, prefix, emit)
		case name == "" || name == "-" || kind == reflect.Slice || kind == reflect.Pointer:
		case kind == reflect.Struct:
			flatten(value, prefix+name+".", emit)
		case kind == reflect.String:
			emit(prefix+name, InertCell(value.String()))
		case value.CanFloat():
			emit(prefix+name, strconv.FormatFloat(value.Float(), 'f', -1, 64))
		default:
			emit(prefix+name, fmt.Sprint(value))
		}
	}
}

// InertCell keeps a spreadsheet from running a name as a formula.
func InertCell(text string) string {
	if text != "" && strings.ContainsRune("=+-@\t\r", rune(text[0])) {
		return "'" + text
	}
	return text
}
