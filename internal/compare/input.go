// Package compare sets a stored run beside another, or beside what Nsight Compute measured on hardware.
package compare

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/internal/nsight"
	"github.com/warpline/warpline/internal/page"
	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/internal/textfile"
	"github.com/warpline/warpline/replay"
)

// Comparison is a result, which also encodes as JSON.
type Comparison interface {
	WriteText(io.Writer) error
	Page() page.Page
}

// Files compares two results of `run --json`, or one and an export of Nsight Compute in either order.
func Files(pathA, pathB string) (Comparison, error) {
	a, err := load(pathA)
	if err != nil {
		return nil, err
	}
	b, err := load(pathB)
	switch {
	case err != nil:
		return nil, err
	case a.run != nil && b.run != nil:
		return compareRuns(a, b)
	case a.run != nil:
		return compareWithHardware(a, b)
	case b.run != nil:
		return compareWithHardware(b, a)
	}
	return nil, errors.New("both files are from Nsight Compute: one must be a result of 'warpline run --json'")
}

// input is a file that holds a run or measurements.
type input struct {
	path     string
	run      *storedRun
	measured []nsight.Launch
}

// storedRun is as much of a [report.Run] as is compared.
type storedRun struct {
	report.Stamp
	Workload string          `json:"workload"`
	GPU      string          `json:"gpu"`
	ClockMHz float64         `json:"clock_mhz"`
	Kernels  []storedKernel  `json:"kernels"`
	Spec     json.RawMessage `json:"spec"`
}

type storedKernel struct {
	report.Launch
	gpu.KernelResult
	Timing replay.Spread `json:"timing"`
	Limit  string        `json:"limit"`
}

// timeUS is the mean if the run was repeated.
func (k *storedKernel) timeUS() float64 {
	if k.Timing.Runs > 1 {
		return k.Timing.MeanUS
	}
	return k.TimeUS
}

func load(path string) (input, error) {
	in, extension := input{path: path}, strings.ToLower(filepath.Ext(path))
	if extension == ".ncu-rep" {
		return in, fmt.Errorf("%s is Nsight Compute's own format: export it with 'ncu --import FILE --csv --page raw'", path)
	}
	text, err := textfile.Read(path, specfile.MaxResultBytes)
	if err != nil {
		return in, err
	}
	if isJSON := specfile.IsResult(path) || extension != ".csv" && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")); !isJSON {
		in.measured, err = nsight.Parse(path, text)
		return in, err
	}
	in.run = new(storedRun)
	err = textfile.DecodeJSON(path, text, in.run)
	switch {
	case in.run.SchemaVersion > report.SchemaVersion:
		return in, fmt.Errorf("%s has schema version %d, from Warpline %.40q, and this release reads up to %d",
			path, in.run.SchemaVersion, in.run.Version, report.SchemaVersion)
	case err != nil:
		return in, err
	case len(in.run.Kernels) == 0:
		return in, fmt.Errorf("%s has no kernels: it is not what 'warpline run --json' prints", path)
	}
	for i := range in.run.Kernels {
		if k := &in.run.Kernels[i]; k.timeUS() <= 0 {
			return in, fmt.Errorf("%s: kernels[%d] has no positive time_us", path, i)
		} else if k.MangledName == "" {
			k.MangledName = k.Name
		}
	}
	return in, nil
}
