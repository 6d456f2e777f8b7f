package xzblocks

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// Magic starts an xz stream.
const Magic = "\xfd7zXZ\x00"

const (
	streamEdgeBytes = 12 // of a stream's header, and of its footer
	lzma2Filter     = 0x21
	hasPackedSize   = 0x40
	hasUnpackedSize = 0x80
)

var errStructure = errors.New("the xz structure is invalid")

// container walks the streams and blocks of a file, as laid out in "The .xz File Format" 1.2.
type container struct {
	in        *bufio.Reader
	maxWindow int
	started   bool
	inStream  bool
	check     byte
	blocks    uint64 // in this stream so far
}

// next returns io.EOF only after the last stream's footer.
func (c *container) next() (*block, error) {
	for {
		first, err := c.in.Peek(1)
		switch {
		case errors.Is(err, io.EOF) && c.started && !c.inStream:
			return nil, io.EOF
		case err != nil:
		case c.inStream && first[0] != 0:
			b, err := c.block(4 * (int(first[0]) + 1))
			return b, midStream(err)
		case c.inStream:
			err = c.endStream()
		case first[0] == 0:
			_, err = c.in.Discard(1) // padding between streams
		default:
			err = c.beginStream()
		}
		if err != nil {
			return nil, midStream(err)
		}
	}
}

func midStream(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// sealed reports whether data ends in the CRC-32 of the rest.
func sealed(data []byte) bool {
	end := len(data) - crc32.Size
	return crc32.ChecksumIEEE(data[:end]) == binary.LittleEndian.Uint32(data[end:])
}

func (c *container) beginStream() error {
	header, err := readMore(c.in, nil, streamEdgeBytes)
	if err != nil {
		return err
	}
	flags, isXZ := bytes.CutPrefix(header, []byte(Magic))
	if !isXZ || !sealed(flags) || checks[flags[1]] == nil {
		return errStructure
	}
	c.started, c.inStream, c.check, c.blocks = true, true, flags[1], 0
	return nil
}

// endStream passes the index and the footer. Each block has had its own check, so only their number is compared.
func (c *container) endStream() error {
	var size int
	var scratch [binary.MaxVarintLen64]byte
	for field := range 2 + 2*c.blocks { // the indicator, the count, and two sizes a block
		n, err := binary.ReadUvarint(c.in)
		if err != nil {
			return err
		}
		if field == 1 && n != c.blocks {
			return errStructure
		}
		size += binary.PutUvarint(scratch[:], n)
	}
	rest, err := readMore(c.in, nil, padding(int64(size))+crc32.Size+streamEdgeBytes)
	if err == nil && !bytes.HasSuffix(rest, []byte("YZ")) {
		return errStructure
	}
	c.inStream = false
	return err
}

func padding(size int64) int { return int(-size & 3) }

func (c *container) block(headerBytes int) (*block, error) {
	header, err := readMore(c.in, nil, headerBytes)
	if err != nil {
		return nil, err
	}
	flags, fields := header[1], header[2:]
	for _, size := range []byte{hasPackedSize, hasUnpackedSize} {
		if _, n := binary.Uvarint(fields); flags&size != 0 {
			fields = fields[max(n, 0):]
		}
	}
	switch {
	case !sealed(header) || len(fields) < 3:
		return nil, errStructure
	case flags&^(hasPackedSize|hasUnpackedSize) != 0 || fields[0] != lzma2Filter:
		return nil, errors.New("it uses an xz filter other than LZMA2")
	}
	c.blocks++
	b := &block{check: checks[c.check]()}
	if err := b.read(c.in); err != nil {
		return nil, err
	}
	window := int64(2|fields[2]&1) << (min(fields[2], 40)/2 + 11)
	if b.rest == nil {
		window = min(window, int64(b.size))
	}
	if window > int64(c.maxWindow) {
		return nil, fmt.Errorf("its window of %d MiB is over the limit of %d MiB", window>>20, c.maxWindow>>20)
	}
	b.window = int(window)
	return b, nil
}
