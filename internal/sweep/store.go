package sweep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/internal/textfile"
)

// Store is a sweep's folder of results. A point's file appears whole or not at all.
type Store struct {
	dir string
	keyer
}

// OpenStore keeps in dir the results of running this executable in folder.
func OpenStore(dir, folder string) (*Store, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := copyFile(io.Discard, executable); err != nil { // or all builds would have one key
		return nil, err
	}
	dir, err = filepath.Abs(dir)
	return &Store{dir, keyer{executable: executable, folder: folder}}, err
}

// State is how far a point has come.
type State int

// The states.
const (
	Missing State = iota
	Failed
	Done
)

// Outcome is a point and what the store has of it.
type Outcome struct {
	Point
	State State
	Error string
	file  string // within the store
	cases []measurement
}

const (
	pointsFolder = "points"
	failedSuffix = ".failed"
)

// Look reads what is stored for each point.
func (s *Store) Look(points []Point) []Outcome {
	outcomes, files := make([]Outcome, len(points)), s.survey()
	for i, p := range points {
		outcomes[i] = Outcome{Point: p, file: files.fileOf(p)}
		s.read(&outcomes[i])
	}
	return outcomes
}

func (s *survey) fileOf(p Point) string { return filepath.Join(pointsFolder, s.key(p.Args)+".json") }

func (s *Store) read(o *Outcome) {
	path := filepath.Join(s.dir, o.file)
	text, _ := os.ReadFile(path) // what cannot be read is missing
	if cases, err := measure(text); err == nil {
		o.State, o.Error, o.cases = Done, "", cases
	} else if cause, err := os.ReadFile(path + failedSuffix); err == nil {
		o.State, o.Error = Failed, string(cause)
	}
}

// Unfinished picks the points that have no result.
func Unfinished(outcomes []Outcome) (todo []*Outcome) {
	for i := range outcomes {
		if outcomes[i].State != Done {
			todo = append(todo, &outcomes[i])
		}
	}
	return todo
}

// Run runs points on so many cores, and calls ended after each. A point that fails is recorded as such. Only a fault of
// the store itself, such as a full disk, stops the rest.
func (s *Store) Run(ctx context.Context, todo []*Outcome, cores int, ended func(*Outcome)) error {
	if err := os.MkdirAll(filepath.Join(s.dir, pointsFolder), 0o777); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cores)
	for _, o := range todo {
		group.Go(func() error {
			err := s.run(ctx, o, max(1, cores/len(todo)))
			if err == nil {
				ended(o)
			}
			return err
		})
	}
	return group.Wait()
}

var errChanged = errors.New("the executable or an input changed after the sweep began")

// output runs a point. What it gives counts only if the point's key holds both before and after.
func (s *Store) output(o *Outcome, child *exec.Cmd) ([]byte, error) {
	if s.survey().fileOf(o.Point) != o.file {
		return nil, errChanged
	}
	result, err := child.Output()
	if err == nil && s.survey().fileOf(o.Point) != o.file {
		return nil, errChanged
	}
	return result, err
}

func (s *Store) run(ctx context.Context, o *Outcome, threads int) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var messages bytes.Buffer
	child := exec.CommandContext(ctx, s.executable, o.Args...)
	child.Dir, child.Stderr, child.Env = s.folder, &messages, append(os.Environ(), fmt.Sprint("GOMAXPROCS=", threads))
	result, err := s.output(o, child)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		_, err = measure(result)
	}
	path := filepath.Join(s.dir, o.file)
	if err == nil {
		_ = os.Remove(path + failedSuffix) // a result counts before it anyway
		err = textfile.Write(path, result)
	} else {
		err = textfile.Write(path+failedSuffix, []byte(causeOf(messages.String(), err)))
	}
	s.read(o)
	return err
}

// causeOf finds the child's own account of its failure.
func causeOf(messages string, exit error) string {
	for line := range strings.Lines(messages) {
		if cause, ok := strings.CutPrefix(strings.TrimSpace(line), "warpline: "); ok || strings.HasPrefix(line, "panic: ") {
			return cause
		}
	}
	return exit.Error()
}
