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
	flatten(reflect.ValueOf(Kernel{KernelResult: new(gpu.KernelResult)}), "", func(name string, _ reflect.Value) { heading = append(heading, name) })
	rows := [][]string{heading}
	for _, k := range r.Kernels {
		var row []string
		flatten(reflect.ValueOf(k), "", func(_ string, value reflect.Value) { row = append(row, cellText(value)) })
		rows = append(rows, row)
	}
	return csv.NewWriter(out).WriteAll(rows)
}

func flatten(v reflect.Value, prefix string, emit func(name string, value reflect.Value)) {
	for field, value := range reflect.Indirect(v).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch kind := value.Kind(); {
		case field.Anonymous:
			flatten(value, prefix, emit)
		case name == "" || name == "-" || kind == reflect.Slice || kind == reflect.Pointer:
		case kind == reflect.Struct:
			flatten(value, prefix+name+".", emit)
		default:
			emit(prefix+name, value)
		}
	}
}

func cellText(value reflect.Value) string {
	switch {
	case value.Kind() == reflect.String:
		return InertCell(value.String())
	case value.CanFloat():
		return strconv.FormatFloat(value.Float(), 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// Counter is a count of what a kernel did, under its name in the CSV.
type Counter struct {
	Name  string
	Value int64
}

// Counters lists those that could explain a kernel's time, always in one order. Times and totals of others are left out.
func Counters(k *gpu.KernelResult) (counters []Counter) {
	flatten(reflect.ValueOf(k), "", func(name string, value reflect.Value) {
		switch group, _, _ := strings.Cut(name, "."); group {
		case "blocks", "warp_instructions", "thread_instructions", "units", "stalls", "shared", "l1", "l2", "dram":
			if value.CanInt() {
				counters = append(counters, Counter{name, value.Int()})
			}
		}
	})
	return counters
}

// InertCell keeps a spreadsheet from running a name as a formula.
func InertCell(text string) string {
	if text != "" && strings.ContainsRune("=+-@\t\r", rune(text[0])) {
		return "'" + text
	}
	return text
}
