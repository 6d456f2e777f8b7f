package xzblocks

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/ulikunitz/xz/lzma"
)

// maxHeldBlock is the most text in a block that is read whole. A longer one is decoded straight from the file.
// Tests shrink it.
var maxHeldBlock = 32 << 20

// check is as much of a hash as a block needs.
type check interface {
	io.Writer
	Sum(b []byte) []byte
	Size() int
}

// checks makes each kind of check, by its number in a stream's header.
var checks = map[byte]func() check{
	0:  func() check { return nil },
	1:  func() check { return crc32.NewIEEE() },
	4:  func() check { return new(fastCRC64) },
	10: func() check { return sha256.New() },
}

// block is a part of a stream that can be decoded alone.
type block struct {
	packed []byte        // LZMA2 chunks, padding and check
	rest   *bufio.Reader // where they go on, if packed is not all of them
	size   int           // of the text in packed
	window int
	check  check
}

func readMore(in io.Reader, data []byte, n int) ([]byte, error) {
	data = slices.Grow(data, n)
	got, err := io.ReadFull(in, data[len(data):len(data)+n])
	return data[:len(data)+got], err
}

// read takes the block's chunks, whose headers give their sizes. What is cut short is left for decoding to find.
func (b *block) read(in *bufio.Reader) (err error) {
	const (
		longestHeader = 6
		compressed    = 0x80
		newProperties = 0xc0
	)
	for err == nil && max(b.size, len(b.packed)) <= maxHeldBlock {
		var header []byte
		if header, err = in.Peek(longestHeader); err != nil {
			break
		}
		control := header[0]
		if control == 0 {
			b.packed, err = readMore(in, b.packed, 1+b.trailerBytes(int64(len(b.packed))+1))
			return err
		}
		size := int(binary.BigEndian.Uint16(header[1:])) + 1
		length := 3 + size
		if control >= compressed {
			size += int(control&0x1f) << 16
			length = 5 + int(binary.BigEndian.Uint16(header[3:])) + 1
		}
		if control >= newProperties {
			length++
		}
		b.size += size
		b.packed, err = readMore(in, b.packed, length)
	}
	b.rest = in
	return nil
}

func (b *block) trailerBytes(chunkBytes int64) int {
	if b.check == nil {
		return padding(chunkBytes)
	}
	return padding(chunkBytes) + b.check.Size()
}

// preview decodes the first few lines cheaply, for readers that want no more. It may return fewer than asked for.
func (b *block) preview(n int) []byte {
	// The decoder fills its window before it returns anything.
	decoder, err := lzma.Reader2Config{DictCap: 2 * n}.NewReader2(bytes.NewReader(b.packed))
	if err != nil {
		return nil
	}
	text, _ := readMore(decoder, nil, n) // decoding the block in full meets any real fault again
	return text
}

// blockReader decodes a block, and ends with io.EOF only if its check holds.
type blockReader struct {
	*block
	source  packedReader
	decoder *lzma.Reader2
	skip    int64 // text that was given as a preview
}

func (r *blockReader) Read(p []byte) (n int, err error) {
	if r.decoder == nil {
		r.source = packedReader{held: r.packed, rest: r.rest}
		if r.decoder, err = (lzma.Reader2Config{DictCap: max(r.window, lzma.MinDictCap)}).NewReader2(&r.source); err != nil {
			return 0, midStream(err)
		}
		if _, err := io.CopyN(io.Discard, r, r.skip); err != nil {
			return 0, midStream(err)
		}
	}
	n, err = r.decoder.Read(p)
	if r.check != nil {
		_, _ = r.check.Write(p[:n]) // a hash never fails
	}
	if errors.Is(err, io.EOF) {
		err = r.finish()
	}
	return n, err
}

func (r *blockReader) finish() error {
	trailer, err := readMore(&r.source, nil, r.trailerBytes(r.source.taken))
	if err != nil {
		return midStream(err)
	}
	if r.check == nil {
		return io.EOF
	}
	sum := r.check.Sum(nil)
	if len(sum) != sha256.Size {
		slices.Reverse(sum) // CRCs are stored low byte first
	}
	if !bytes.HasSuffix(trailer, sum) {
		return errors.New("the checksum is wrong")
	}
	return io.EOF
}

// packedReader gives a block's bytes to the decoder, which must never find their end.
type packedReader struct {
	held  []byte
	rest  *bufio.Reader
	taken int64
}

func (r *packedReader) Read(p []byte) (n int, err error) {
	switch {
	case len(r.held) > 0:
		n = copy(p, r.held)
		r.held = r.held[n:]
	case r.rest != nil:
		n, err = r.rest.Read(p)
	default:
		err = io.EOF
	}
	r.taken += int64(n)
	return n, midStream(err)
}
