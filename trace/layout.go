package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// How many numbers may stand before an instruction.
const (
	ownerNumbers   = 4 // block x, y and z, and the warp
	clusterNumbers = 7 // cluster x, y and z, the block's x, y and z in it, and its rank
	coreNumbers    = 2 // the SM and its warp slot
)

// layout is how one file's lines are laid out. The tracer's version does not settle that, so the first instruction does.
type layout struct {
	Header
	raw            bool // warps are mixed, and each line names its own
	prefix         int  // numbers before each instruction
	sureImmediates int  // how many the first instruction had, and so how many a memory line cannot lack
}

// lineReader reads the top of a file, before it is cut into chunks.
type lineReader struct {
	*bufio.Reader
	lines     int
	bytes     int64
	lineStart int64 // of the last line
}

// next returns a line with its newline, or nothing at the end of the file.
func (r *lineReader) next() ([]byte, error) {
	var line []byte
	r.lineStart = r.bytes
	for {
		part, err := r.ReadSlice('\n')
		line = append(line, part...)
		r.bytes += int64(len(part))
		switch {
		case len(line) > maxLineBytes:
			return nil, errLineTooLong
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF) && len(line) == 0:
			return nil, nil
		case errors.Is(err, io.EOF):
			line = append(line, '\n')
		case err != nil:
			return nil, err
		}
		r.lines++
		return line, nil
	}
}

// readHeader reads the header, and returns the line that follows it too.
func readHeader(path string, r *lineReader) (h Header, after []byte, err error) {
	for {
		line, err := r.next()
		if err != nil {
			return h, nil, &Error{path, r.lines + 1, err}
		}
		text := strings.TrimSpace(strings.TrimPrefix(string(line), "\ufeff"))
		switch {
		case r.lineStart > maxHeaderBytes:
			err = fmt.Errorf("the header is longer than the limit of %d MiB", maxHeaderBytes>>20)
		case strings.Contains(text, "\r") || strings.Contains(text, "\x00"):
			err = errors.New("this is not a kernel trace, which is ASCII text with lines that end in LF or CRLF")
		case line != nil && text == "":
		case strings.HasPrefix(text, "-"):
			err = h.setField(text)
		case strings.HasPrefix(text, "#traces format"):
			h.setFormat(text)
		case strings.HasPrefix(text, "#") && !strings.EqualFold(text, beginBlock):
		default:
			if err = h.check(); err == nil {
				return h, line, nil
			}
		}
		if err != nil {
			return h, nil, &Error{path, r.lines, err}
		}
	}
}

// sample settles the layout from the body, of which first is the first line. It returns all the text that it read.
func (l *layout) sample(first []byte, r *lineReader) ([]byte, error) {
	l.raw = first != nil && isInstruction(cursor{text: first})
	var read []byte
	for line := first; line != nil; {
		read = append(read, line...)
		if isInstruction(cursor{text: line}) {
			l.learn(line)
			break
		}
		if len(read) > maxHeaderBytes {
			l.prefix = l.declaredPrefix()
			break
		}
		var err error
		if line, err = r.next(); err != nil {
			return nil, err
		}
	}
	return read, nil
}

func (l *layout) declaredPrefix() int {
	switch {
	case l.raw && l.isVersion2():
		return ownerNumbers + clusterNumbers
	case l.raw || l.TracerVersion < firstWithoutPrefix:
		return ownerNumbers
	}
	return 0
}

// learn tries the prefixes that a tracer can write. If none fits, parsing reports the line.
func (l *layout) learn(line []byte) {
	declared := l.declaredPrefix()
	for _, prefix := range []int{declared, declared + coreNumbers, ownerNumbers, 0} {
		if l.raw && prefix < ownerNumbers {
			continue
		}
		d := decoder{cursor: cursor{text: line}, layout: l}
		for range prefix {
			d.decimal("")
		}
		if in, _ := d.instruction(); d.err == nil {
			l.prefix, l.sureImmediates = prefix, len(in.Immediates)
			if l.Immediates == 0 {
				l.Immediates = l.sureImmediates
			}
			return
		}
	}
	l.prefix = declared
}

// isInstruction tells an instruction, which starts with a number, from the lines that group them.
func isInstruction(c cursor) bool {
	c.skipBlanks()
	return byteKinds[c.text[c.pos]] < 16 && !bytes.HasPrefix(c.text[c.pos+1:], []byte("luster"))
}
