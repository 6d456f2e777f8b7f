package accelsim

import (
	"strconv"
	"strings"
)

// values reads options' values, and keeps the first fault. Each method leaves its targets alone, and reports false,
// if the option was not given.
type values struct {
	*Options
	err error
}

func (v *values) text(name string) (string, bool) {
	w, given := v.byName[name]
	return w.text, given && v.err == nil
}

func (v *values) failf(name, format string, args ...any) {
	if w := v.byName[name]; v.err == nil {
		v.err = w.errorf("-%s %.80q "+format, append([]any{name, w.text}, args...)...)
	}
}

// list cuts a value at its commas and colons.
func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",:; \t\r\n", r) })
}

// largest keeps the products of a few values from overflowing.
const largest = 1 << 30

func (v *values) whole(name, text string, most int64) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > most {
		v.failf(name, "has %.40q where a whole number from 0 to %d belongs", text, most)
		return 0
	}
	return n
}

// ints reads the first numbers of a value.
func (v *values) ints(name string, targets ...*int) bool {
	text, given := v.text(name)
	if !given {
		return false
	}
	fields := list(text)
	if len(fields) < len(targets) || len(targets) == 1 && len(fields) > 1 {
		v.failf(name, "must have %d number(s)", len(targets))
		return false
	}
	for i, target := range targets {
		*target = int(v.whole(name, fields[i], largest))
	}
	return v.err == nil
}

// intOr reads a number, or returns a default.
func (v *values) intOr(name string, value int) int {
	v.ints(name, &value)
	return value
}

// positive reads a number that something is divided by.
func (v *values) positive(name string, value int) int {
	if v.ints(name, &value) && value == 0 {
		v.failf(name, "must be at least 1")
	}
	return max(1, value)
}

func (v *values) long(name string, target *int64) {
	if text, given := v.text(name); given {
		*target = v.whole(name, text, 1<<63-1)
	}
}

// flag reads 0 or 1. An option with no value is on.
func (v *values) flag(name string, on bool) bool {
	if text, given := v.text(name); given {
		return text == "" || v.whole(name, text, 1) == 1
	}
	return on
}

// choose reads an index into choices.
func choose[T any](v *values, name string, target *T, choices ...T) bool {
	text, given := v.text(name)
	if given {
		*target = choices[v.whole(name, text, int64(len(choices)-1))]
	}
	return given
}
