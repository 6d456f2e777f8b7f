package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/warpline/warpline/kernel"
)

// memoryBudget is how many bytes of instructions the readers of this process hold before they write to temporary files.
var memoryBudget int64 = 40 << 20

// heldBytes counts against the budget.
var heldBytes atomic.Int64

// spool keeps one kernel's segments: in memory while the budget lasts, and then in a temporary file.
type spool struct {
	held    atomic.Int64
	file    *os.File
	out     *bufio.Writer
	written int64
}

// tape is a sequence of segments in a spool, written once and then read once.
type tape struct {
	spool   *spool
	held    []kernel.Segment
	spilled []extent
}

type extent struct {
	offset       int64
	steps, words uint32
}

// hold counts memory that is in use, or no longer in use if negative.
func (s *spool) hold(bytes int) {
	s.held.Add(int64(bytes))
	heldBytes.Add(int64(bytes))
}

func overBudget() bool { return heldBytes.Load() > memoryBudget }

// add appends a segment, and returns how many bytes of memory that takes. The caller passes them to hold.
func (t *tape) add(segment sizedSegment) (int, error) {
	if len(t.spilled) == 0 && !overBudget() {
		t.held = append(t.held, segment.Segment)
		return segment.bytes, nil
	}
	where, err := t.spool.write(segment.Segment)
	t.spilled = append(t.spilled, where)
	return 0, err
}

func (t *tape) NextSegment() (segment kernel.Segment, err error) {
	switch {
	case len(t.held) > 0:
		segment, t.held[0], t.held = t.held[0], kernel.Segment{}, t.held[1:]
	case len(t.spilled) > 0:
		segment, err = t.spool.read(t.spilled[0])
		t.spilled = t.spilled[1:]
	default:
		err = io.EOF
	}
	return segment, err
}

func (s *spool) write(segment kernel.Segment) (extent, error) {
	if s.file == nil {
		var err error
		if s.file, err = os.CreateTemp("", "warpline-*.spill"); err != nil {
			return extent{}, spillError(err)
		}
		_ = os.Remove(s.file.Name()) // where this works, not even kill -9 leaves the file behind; elsewhere close does it
		s.out = bufio.NewWriterSize(s.file, 256<<10)
	}
	where := extent{s.written, uint32(len(segment.Steps)), uint32(len(segment.Data))}
	s.written += int64(where.steps+where.words) * wordBytes
	_, _ = s.out.Write(asBytes(segment.Steps)) // the next call repeats any error
	_, err := s.out.Write(asBytes(segment.Data))
	return where, spillError(err)
}

// flush makes all that was written readable.
func (s *spool) flush() error {
	if s.out == nil {
		return nil
	}
	return spillError(s.out.Flush())
}

func (s *spool) read(where extent) (kernel.Segment, error) {
	words := make(kernel.Data, where.steps+where.words)
	if _, err := s.file.ReadAt(asBytes(words), where.offset); err != nil {
		return kernel.Segment{}, spillError(err)
	}
	return kernel.Segment{Steps: asSteps(words[:where.steps]), Data: words[where.steps:]}, nil
}

func (s *spool) close() error {
	heldBytes.Add(-s.held.Swap(0))
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if gone := os.Remove(s.file.Name()); !errors.Is(gone, os.ErrNotExist) {
		err = errors.Join(err, gone)
	}
	return err
}

// spillError hides the cause's type: a short read of this file must not pass for the end of a stream.
func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the trace needs a temporary file (TMPDIR says where): %s", err.Error())
}
