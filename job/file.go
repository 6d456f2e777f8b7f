package job

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/internal/textfile"
	"github.com/warpline/warpline/workloads"
)

const maxFileBytes = 64 << 20

var stepHeader = regexp.MustCompile(`(?i)^\s*\[\[\s*step\s*\]\]`)

// Load reads a job from a TOML file. The traces and the library that it names are looked for beside it.
func Load(path string) (*Job, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	j := new(Job)
	if err := specfile.Decode(j, path, text); err != nil {
		return nil, err
	}
	if len(j.Steps) == 0 {
		return nil, fmt.Errorf("%s has no [[step]]", path)
	}
	var lines []int
	for i, line := range bytes.Split(text, []byte("\n")) {
		if stepHeader.Match(line) {
			lines = append(lines, i+1)
		}
	}
	beside := func(name string) string {
		if filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(filepath.Dir(path), name)
	}
	for i := range j.Steps {
		s := &j.Steps[i]
		if s.Origin = path; len(lines) == len(j.Steps) { // an inline list of steps has no headers
			s.Origin = fmt.Sprintf("%s:%d", path, lines[i])
		}
		if s.Trace != "" && !strings.HasPrefix(s.Trace, workloads.Prefix) {
			s.Trace = beside(s.Trace)
		}
	}
	if strings.EqualFold(filepath.Ext(j.Library), ".toml") {
		j.Library = beside(j.Library)
	}
	j.Name = cmp.Or(j.Name, path)
	return j, nil
}

// WriteTOML writes the job as [Load] reads it. It fails if a step has [Kernels], which only Go can give.
func (j *Job) WriteTOML(w io.Writer) error {
	for i := range j.Steps {
		if s := &j.Steps[i]; s.Kernels != nil {
			return s.blame(errors.New("its kernels are written in Go, and have no form in a file"))
		}
	}
	return toml.NewEncoder(w).Encode(j)
}

// blame says which step a fault is in.
func (s *Step) blame(err error) error {
	if s.Origin == "" {
		return fmt.Errorf("step %.100q: %w", s.Name, err)
	}
	return fmt.Errorf("%s: step %.100q: %w", s.Origin, s.Name, err)
}
