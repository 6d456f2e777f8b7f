// Package sweep runs workloads over a grid of designs, here or on a Slurm cluster. Each point is one run of this
// executable, so a point that fails, however badly, stops no other.
package sweep

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/internal/textfile"
)

const (
	maxFileBytes = 4 << 20
	maxPoints    = 100_000
)

var commands = []string{"run", "gemm", "comm", "job"}

// Sweep is workloads times designs.
type Sweep struct {
	Name      string
	Folder    string // that the workloads' paths start from
	Workloads []Workload
	Axes      []Axis
	// Designs has every combination of the axes' values, with the last axis varying fastest.
	Designs  [][]string
	Baseline int // among the designs
}

// Workload is a command line without the program's name.
type Workload struct {
	Name    string   `toml:"name"`
	Command []string `toml:"command"`
}

// Axis is a key of the spec, or a flag such as --gpu, and its values.
type Axis struct {
	Key    string
	Values []string
}

// settings is a table as TOML gives it: a key with dots in it nests, and a value has any type.
type settings map[string]any

// Load reads a sweep's file.
func Load(path string) (*Sweep, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	var file struct {
		Workloads []Workload `toml:"workload"`
		Grid      settings   `toml:"grid"`
		Baseline  settings   `toml:"baseline"`
	}
	if err := specfile.Decode(&file, path, text); err != nil {
		return nil, err
	}
	s := &Sweep{Name: filepath.Base(path), Workloads: file.Workloads, Axes: file.Grid.axes("")}
	if s.Folder, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if err := errors.Join(s.checkWorkloads(), s.combine()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := s.findBaseline(file.Baseline.axes("")); err != nil {
		return nil, fmt.Errorf("%s: baseline: %w", path, err)
	}
	return s, nil
}

func (s settings) axes(prefix string) (axes []Axis) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		axis := Axis{Key: prefix + strings.ToLower(key)}
		switch value := s[key].(type) {
		case map[string]any:
			axes = append(axes, settings(value).axes(axis.Key+".")...)
			continue
		case []any:
			for _, v := range value {
				axis.Values = append(axis.Values, valueText(v))
			}
		default:
			axis.Values = []string{valueText(value)}
		}
		axes = append(axes, axis)
	}
	return axes
}

// valueText writes a value as --set takes it.
func valueText(value any) string {
	switch v := value.(type) {
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []any:
		return "[" + strings.Join(settings{"": v}.axes("")[0].Values, ",") + "]"
	}
	return fmt.Sprint(value)
}

func (s *Sweep) checkWorkloads() error {
	if len(s.Workloads) == 0 {
		return errors.New("there is no [[workload]]")
	}
	named := map[string]bool{}
	for i := range s.Workloads {
		w := &s.Workloads[i]
		if len(w.Command) == 0 || !slices.Contains(commands, strings.ToLower(w.Command[0])) {
			return fmt.Errorf(`workload %d needs a command that starts with one of %s, such as ["run", "traces/bfs"]`, i+1, strings.Join(commands, ", "))
		}
		if w.Command[0] = strings.ToLower(w.Command[0]); w.Name == "" {
			w.Name = strings.Join(w.Command, " ")
		}
		if named[w.Name] {
			return fmt.Errorf("two workloads are named %q", w.Name)
		}
		named[w.Name] = true
	}
	return nil
}

func (s *Sweep) combine() error {
	s.Designs = [][]string{nil}
	for i, axis := range s.Axes {
		switch {
		case len(axis.Values) == 0:
			return fmt.Errorf("grid: %s has no values", axis.Key)
		case len(slices.Compact(slices.Sorted(slices.Values(axis.Values)))) < len(axis.Values):
			return fmt.Errorf("grid: %s has a value twice", axis.Key)
		case slices.ContainsFunc(s.Axes[:i], func(other Axis) bool { return other.Key == axis.Key }):
			return fmt.Errorf("grid: %s is given twice", axis.Key)
		case len(s.Designs)*len(axis.Values)*len(s.Workloads) > maxPoints:
			return fmt.Errorf("the sweep has more than the limit of %d points", maxPoints)
		}
		var longer [][]string
		for _, design := range s.Designs {
			for _, value := range axis.Values {
				longer = append(longer, append(slices.Clip(design), value))
			}
		}
		s.Designs = longer
	}
	return nil
}

// findBaseline takes the first value of each axis that the baseline does not name.
func (s *Sweep) findBaseline(named []Axis) error {
	design := slices.Clone(s.Designs[0])
	for _, choice := range named {
		i := slices.IndexFunc(s.Axes, func(a Axis) bool { return a.Key == choice.Key })
		if i < 0 {
			return fmt.Errorf("%s is not in the grid", choice.Key)
		}
		if len(choice.Values) != 1 || !slices.Contains(s.Axes[i].Values, choice.Values[0]) {
			return fmt.Errorf("%s must be one of the grid's values: %s", choice.Key, strings.Join(s.Axes[i].Values, ", "))
		}
		design[i] = choice.Values[0]
	}
	s.Baseline = slices.IndexFunc(s.Designs, func(d []string) bool { return slices.Equal(d, design) })
	return nil
}

// Point is one workload on one design.
type Point struct {
	Workload, Design int
	Args             []string
}

// Points lists them by workload, and then by design.
func (s *Sweep) Points() (points []Point) {
	for w, workload := range s.Workloads {
		for d, design := range s.Designs {
			args := slices.Clone(workload.Command)
			for i, value := range design {
				if key := s.Axes[i].Key; strings.HasPrefix(key, "--") {
					args = append(args, key+"="+value)
				} else {
					args = append(args, "--set="+key+"="+value)
				}
			}
			points = append(points, Point{w, d, append(args, "--json")})
		}
	}
	return points
}

// describe names a design.
func (s *Sweep) describe(design int) string {
	var parts []string
	for i, value := range s.Designs[design] {
		parts = append(parts, strings.TrimPrefix(s.Axes[i].Key, "--")+"="+value)
	}
	return strings.Join(parts, " ")
}
