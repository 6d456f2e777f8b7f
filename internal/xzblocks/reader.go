// Package xzblocks reads an xz file so that idle threads can decode its blocks side by side. It cuts the file up and checks it:
// the decoding is ulikunitz/xz's.
package xzblocks

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	previewBytes = 4 << 10
	// maxAheadBytes stops the decoding of further blocks while this much text waits.
	maxAheadBytes = 24 << 20
)

// Reader gives the text of an xz file. One thread at a time may read, and any number may call [Reader.DecodeAhead].
type Reader struct {
	current *job
	failure error
	stalled atomic.Bool // spares idle threads the lock while there is nothing for them

	mu         sync.Mutex // guards all below
	file       container
	fileErr    error
	fileBusy   bool // a long block is decoded straight from it
	ahead      []*job
	aheadBytes int
	maxAhead   int
}

// job is a block on its way to the reader.
type job struct {
	*block
	text   io.Reader
	buffer *bytes.Buffer // holds the text, if it was decoded ahead
	err    error         // follows the text
	ready  sync.Mutex    // held while it is being decoded ahead
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// NewReader reads nothing yet. A block that needs a window of more than maxWindow bytes is refused.
func NewReader(file *bufio.Reader, maxWindow int) *Reader {
	return &Reader{file: container{in: file, maxWindow: maxWindow}, maxAhead: runtime.GOMAXPROCS(0)}
}

func (r *Reader) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && r.failure == nil {
		if r.current == nil {
			r.current, r.failure = r.nextJob()
			continue
		}
		if n, r.failure = r.current.text.Read(p); errors.Is(r.failure, io.EOF) {
			r.failure = r.endJob()
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.failure
}

func (r *Reader) nextJob() (*job, error) {
	j, err := r.takeJob()
	if err != nil {
		return nil, err
	}
	for !j.ready.TryLock() {
		if !r.DecodeAhead() {
			j.ready.Lock()
			break
		}
	}
	return j, nil
}

func (r *Reader) takeJob() (*job, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stalled.Store(false)
	if len(r.ahead) == 0 {
		return r.scan()
	}
	j := r.ahead[0]
	r.ahead[0], r.ahead, r.aheadBytes = nil, r.ahead[1:], r.aheadBytes-j.size
	return j, nil
}

func (r *Reader) endJob() error {
	j := r.current
	r.current = nil
	if j.buffer != nil {
		buffers.Put(j.buffer)
	}
	if j.rest != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.fileBusy = false
	}
	return j.err
}

// scan takes the next block from the file, still packed.
func (r *Reader) scan() (*job, error) {
	if r.fileErr != nil {
		return nil, r.fileErr
	}
	first := !r.file.started
	b, err := r.file.next()
	if r.fileErr = err; err != nil {
		return nil, err
	}
	r.fileBusy = b.rest != nil
	if !first || b.size <= 2*previewBytes {
		return &job{block: b, text: &blockReader{block: b}}, nil
	}
	preview := b.preview(previewBytes)
	return &job{block: b, text: io.MultiReader(bytes.NewReader(preview), &blockReader{block: b, skip: int64(len(preview))})}, nil
}

// DecodeAhead decodes a block that has yet to be read, and reports whether there was one to decode.
func (r *Reader) DecodeAhead() bool {
	j := r.claim()
	if j == nil {
		return false
	}
	defer j.ready.Unlock()
	if j.rest == nil {
		j.buffer = buffers.Get().(*bytes.Buffer)
		j.buffer.Reset()
		j.buffer.Grow(j.size + bytes.MinRead)
		_, j.err = j.buffer.ReadFrom(j.text)
		j.text = j.buffer
	}
	return true
}

func (r *Reader) claim() *job {
	if r.stalled.Load() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.fileBusy && len(r.ahead) < r.maxAhead && r.aheadBytes < maxAheadBytes {
		if j, err := r.scan(); err == nil { // the reader meets the fault in its turn
			j.ready.Lock()
			r.ahead, r.aheadBytes = append(r.ahead, j), r.aheadBytes+j.size
			return j
		}
	}
	r.stalled.Store(true)
	return nil
}
