package trace

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
)

// chunkBytes keeps a chunk in the host's cache between reading and parsing. Tests shrink it.
var chunkBytes = 128 << 10

// chunk is a run of whole lines on its way from the file to a parser.
type chunk struct {
	text   []byte
	buffer []byte
	offset int64         // of a plain file's chunk
	packed []byte        // a container's chunk, as text and frames
	frames []packedRange // which parts of packed are frames
}

var chunkPool = sync.Pool{New: func() any { return new(chunk) }}

// chunkSource cuts a file's body into chunks in two steps, so that as much as possible runs in parallel.
type chunkSource interface {
	// claim picks the next chunk, and says whether it is the last. Calls are serial.
	claim(c *chunk) (last bool, err error)
	// load finishes c.text, which ends in a newline unless it is empty. Calls may overlap.
	load(c *chunk) error
}

// plainChunks reads a file that can be read anywhere. A chunk is the lines that start within its range of bytes.
type plainChunks struct {
	file         io.ReaderAt
	offset, size int64
}

func (s *plainChunks) claim(c *chunk) (bool, error) {
	c.offset = s.offset
	s.offset += int64(chunkBytes)
	return s.offset >= s.size, nil
}

func (s *plainChunks) load(c *chunk) error {
	// The byte before the range tells whether a line starts with it. The header ensures that there is one.
	text, start := c.buffer[:0], -1
	for more := chunkBytes + chunkBytes/64 + 1; ; more = len(text) {
		text = slices.Grow(text, more+1)
		n, err := s.file.ReadAt(text[len(text):len(text)+more], c.offset-1+int64(len(text)))
		text = text[:len(text)+n]
		c.buffer = text
		atEnd := errors.Is(err, io.EOF)
		if atEnd {
			text = endLine(text)
		} else if err != nil {
			return err
		}
		inRange := min(chunkBytes, len(text))
		if start < 0 {
			if start = bytes.IndexByte(text[:inRange], '\n') + 1; start == 0 {
				return nil
			}
		}
		end := bytes.IndexByte(text[inRange:], '\n')
		switch {
		case end > maxLineBytes || end < 0 && len(text)-inRange > maxLineBytes:
			c.text = text[start : bytes.LastIndexByte(text[:inRange], '\n')+1]
			return errLineTooLong
		case end >= 0 || atEnd:
			c.text = text[start : inRange+end+1]
			return nil
		}
	}
}

func endLine(text []byte) []byte {
	if len(text) > 0 && text[len(text)-1] != '\n' {
		return append(text, '\n')
	}
	return text
}

// streamChunks reads what can only be read in order.
type streamChunks struct {
	stream io.Reader
	carry  []byte // the start of the line that the last chunk stopped in
}

func (s *streamChunks) claim(c *chunk) (bool, error) {
	text := append(c.buffer[:0], s.carry...)
	for {
		text = slices.Grow(text, chunkBytes+1)
		fresh, full := len(text), len(text)+chunkBytes
		var err error
		for len(text) < full && err == nil { // io.ReadFull would hide a stream that is cut short
			var n int
			n, err = s.stream.Read(text[len(text):full])
			text = text[:len(text)+n]
		}
		c.buffer = text
		if errors.Is(err, io.EOF) {
			c.text = endLine(text)
			return true, nil
		}
		if cut := bytes.LastIndexByte(text[fresh:], '\n'); cut >= 0 || err != nil {
			cut = bytes.LastIndexByte(text, '\n') + 1
			c.text, s.carry = text[:cut], append(s.carry[:0], text[cut:]...)
			return err != nil, err
		}
		if len(text) > maxLineBytes {
			return true, errLineTooLong
		}
	}
}

func (*streamChunks) load(*chunk) error { return nil }
