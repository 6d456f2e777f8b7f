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

	"github.com/warpline/warpline/internal/xzblocks"
)

// zstdReaders spares each of a thousand tiny files a window of several megabytes. These start no goroutine.
var zstdReaders = sync.Pool{New: func() any {
	r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxUnpackedBytes), zstd.WithDecoderLowmem(false)) // the options are valid
	return r
}}

// unpack returns the text of a compressed file, or nil for a file that is not. Names lie, so the first bytes decide.
func unpack(file *bufio.Reader) (*unpacked, error) {
	magic, _ := file.Peek(6) // a short file is not compressed, and any other fault recurs
	switch {
	case bytes.HasPrefix(magic, []byte(xzblocks.Magic)):
		r := xzblocks.NewReader(file, maxUnpackedBytes)
		return &unpacked{stream: r, ahead: r.DecodeAhead}, nil
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		r := zstdReaders.Get().(*zstd.Decoder)
		return &unpacked{stream: r, release: func() { zstdReaders.Put(r) }}, damaged(r.Reset(file))
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		r, err := gzip.NewReader(file)
		return &unpacked{stream: r}, damaged(err)
	}
	return nil, nil
}

type unpacked struct {
	stream  io.Reader
	release func()      // may be nil
	ahead   func() bool // if not nil, lets an idle thread do some of the decoding
}

func (u *unpacked) Read(p []byte) (int, error) {
	n, err := u.stream.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, damaged(err)
}

func (u *unpacked) Close() error {
	if u.release != nil {
		u.release()
	}
	return nil
}

// damaged hides the cause's type, so that a file that stops early never passes for one that ended.
func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the compressed data is cut short, damaged or unreadable: %s", err.Error())
}
