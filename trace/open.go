package trace

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
)

const containerExtension = ".tracez"

// source is an open kernel file whose header has been read.
type source struct {
	layout
	chunks      chunkSource
	headerLines int
	closers     []io.Closer
	ahead       func() bool
}

// decodeAhead does some of the unpacking of later chunks, if the file allows that, and reports whether it did.
func (s *source) decodeAhead() bool { return s.ahead != nil && s.ahead() }

// ReadHeader reads only the top of a kernel file.
func ReadHeader(path string) (Header, error) {
	s, err := openSource(path)
	if err != nil {
		return Header{}, err
	}
	return s.Header, s.close()
}

func openSource(path string) (*source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &source{closers: []io.Closer{file}}
	if strings.HasSuffix(strings.ToLower(path), containerExtension) {
		err = s.openContainer(path, file)
	} else {
		err = s.openText(path, file)
	}
	if err != nil {
		if _, placed := errors.AsType[*Error](err); !placed {
			err = &Error{Path: path, Cause: err}
		}
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *source) openText(path string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	lines := &lineReader{Reader: bufio.NewReader(file)}
	stream, err := unpack(lines.Reader)
	if err != nil {
		return err
	}
	if stream != nil {
		s.closers, s.ahead = append(s.closers, stream), stream.ahead
		lines.Reader = bufio.NewReader(stream)
	}
	var first []byte
	if s.Header, first, err = readHeader(path, lines); err != nil {
		return err
	}
	s.headerLines = lines.lines - min(1, len(first))
	bodyAt := lines.lineStart
	sampled, err := s.sample(first, lines)
	if err != nil {
		return &Error{path, lines.lines + 1, err}
	}
	if stream == nil && info.Mode().IsRegular() {
		s.chunks = &plainChunks{file, bodyAt, info.Size()}
	} else {
		s.chunks = &streamChunks{stream: io.MultiReader(bytes.NewReader(sampled), lines)}
	}
	return nil
}

func (s *source) close() (err error) {
	for _, c := range s.closers {
		err = errors.Join(err, c.Close())
	}
	s.closers = nil
	return err
}
