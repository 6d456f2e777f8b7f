package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// xzReaders spares each of a thousand tiny files the clearing of a dictionary of several megabytes.
var xzReaders sync.Pool

// unpack returns the text of a compressed file, or nil for a file that is not. Names lie, so the first bytes decide.
func unpack(file *bufio.Reader) (io.ReadCloser, error) {
	magic, _ := file.Peek(6) // a short file is not compressed, and any other fault recurs
	switch {
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ\x00")):
		r, reused := xzReaders.Get().(*xz.Reader)
		var err error
		if reused {
			err = r.Reset(file)
		} else {
			r, err = xz.NewReader(file, maxUnpackedBytes)
		}
		return unpacked{r, func() { xzReaders.Put(r) }}, damaged(err)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		r, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxUnpackedBytes), zstd.WithDecoderLowmem(false))
		return unpacked{r, r.Close}, damaged(err)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		r, err := gzip.NewReader(file)
		return unpacked{r, func() {}}, damaged(err)
	}
	return nil, nil
}

type unpacked struct {
	stream  io.Reader
	release func()
}

func (u unpacked) Read(p []byte) (int, error) {
	n, err := u.stream.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, damaged(err)
}

func (u unpacked) Close() error {
	u.release()
	return nil
}

// damaged hides the cause's type, so that a file that stops early never passes for one that ended.
func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the compressed data is cut short or damaged: %s", err.Error())
}
