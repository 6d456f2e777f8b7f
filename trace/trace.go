// Package trace reads and writes Accel-Sim's command lists and SASS traces.
//
// A kernel file is cut into chunks of whole lines. Any thread may parse a chunk into a batch, and the batches are then
// assembled into blocks in file order, so neither a result nor an error depends on the threads.
package trace

import "fmt"

// Limits, far above what real traces need.
const (
	maxLineBytes     = 16 << 20
	maxHeaderBytes   = 1 << 20
	maxListBytes     = 256 << 20
	maxUnpackedBytes = 128 << 20 // of one .tracez chunk, and of a compressor's window
	maxStaticInstrs  = 1 << 20
	maxOperands      = 16
	maxOpcodeBytes   = 256
	maxGridBlocks    = 1 << 40
	maxBlockThreads  = 1 << 12
)

// Error is a fault in a file, with its place.
type Error struct {
	Path  string
	Line  int // 0 if the fault is the whole file's
	Cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Cause)
	}
	return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Cause)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

var errLineTooLong = fmt.Errorf("the line is longer than the limit of %d MiB", maxLineBytes>>20)
