package trace

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/warpline/warpline/kernel"
)

const (
	maxDictionaryBytes = 1 << 20
	indexOffsetBytes   = 8
	// trainedMagic starts a zstd dictionary that is more than sample text.
	trainedMagic = "\x37\xa4\x30\xec"
	// typicalLineBytes stands for the text that an entry of the index becomes.
	typicalLineBytes = 48
)

var errContainer = errors.New("the .tracez container is cut short or damaged")

type packedRange struct{ start, end int }

// containerChunks turns a .tracez file back into grouped text: its index gives the grouping lines, its frames the rest.
type containerChunks struct {
	index, body *wordReader
	frames      *zstd.Decoder
	hasClusters bool

	blocksLeft, warpsLeft, framesLeft uint32
	warp                              int
	inBlock                           bool
}

// wordReader reads little-endian words from a part of the file. It keeps its first fault.
type wordReader struct {
	*bufio.Reader
	file        io.ReaderAt
	offset, end int64
	err         error
}

func newWordReader(file io.ReaderAt, offset, end int64) *wordReader {
	return &wordReader{Reader: bufio.NewReaderSize(io.NewSectionReader(file, offset, end-offset), int(min(end-offset, 32<<10))), file: file, offset: offset, end: end}
}

func (r *wordReader) seek(offset int64) {
	if offset < 0 || offset > r.end {
		r.err = errContainer
	} else if offset != r.offset {
		r.Reset(io.NewSectionReader(r.file, offset, r.end-offset))
		r.offset = offset
	}
}

// appendBytes appends the next n bytes, or nothing if they are not there.
func (r *wordReader) appendBytes(to []byte, n int64) []byte {
	if r.err != nil || n > r.end-r.offset || n > maxUnpackedBytes {
		r.err = errContainer
		return to
	}
	to = slices.Grow(to, int(n))
	if _, err := io.ReadFull(r, to[len(to):len(to)+int(n)]); err != nil {
		r.err = errContainer
		return to
	}
	r.offset += n
	return to[:len(to)+int(n)]
}

func (r *wordReader) uint32() uint32 {
	word, err := r.Peek(4)
	if err != nil || r.err != nil {
		r.err = errContainer
		return 0
	}
	value := binary.LittleEndian.Uint32(word)
	_, _ = r.Discard(4) // peeked above
	r.offset += 4
	return value
}

func (r *wordReader) uint64() uint64 {
	low := r.uint32()
	return uint64(low) | uint64(r.uint32())<<32
}

func (r *wordReader) dim() kernel.Dim {
	return kernel.Dim{X: int(r.uint32()), Y: int(r.uint32()), Z: int(r.uint32())}
}

func (s *source) openContainer(path string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	end := info.Size() - indexOffsetBytes
	text, err := bufio.NewReader(io.LimitReader(file, maxHeaderBytes)).ReadBytes(0)
	if err != nil || int64(len(text)) > end {
		return errors.New("this is not a .tracez container: no zero byte ends its header")
	}
	lines := &lineReader{Reader: bufio.NewReader(bytes.NewReader(text[:len(text)-1]))}
	if s.Header, _, err = readHeader(path, lines); err != nil {
		return err
	}
	s.headerLines = lines.lines

	indexAt := int64(newWordReader(file, end, info.Size()).uint64())
	if indexAt < int64(len(text)) || indexAt > end {
		return errContainer
	}
	top := newWordReader(file, int64(len(text)), indexAt)
	dictionaryBytes := top.uint32()
	top.uint32() // the writer's target for a chunk
	if dictionaryBytes > maxDictionaryBytes {
		return errContainer
	}
	options := []zstd.DOption{zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxUnpackedBytes)}
	if dictionary := top.appendBytes(nil, int64(dictionaryBytes)); bytes.HasPrefix(dictionary, []byte(trainedMagic)) {
		options = append(options, zstd.WithDecoderDicts(dictionary))
	} else if len(dictionary) > 0 {
		options = append(options, zstd.WithDecoderDictRaw(0, dictionary))
	}
	frames, err := zstd.NewReader(nil, options...)
	if err != nil || top.err != nil {
		return errContainer
	}
	s.closers = append(s.closers, frames.IOReadCloser())
	rewind := func() *containerChunks {
		c := &containerChunks{index: newWordReader(file, indexAt, end), body: newWordReader(file, 0, indexAt), frames: frames, hasClusters: s.isVersion2()}
		c.blocksLeft = c.index.uint32()
		return c
	}
	s.chunks = rewind()

	// Any fault in the first chunk is met again, and reported with its line, when the blocks are read.
	first := chunkPool.Get().(*chunk)
	defer chunkPool.Put(first)
	sampler := rewind()
	_, _ = sampler.claimUpTo(first, typicalLineBytes*8)
	_ = sampler.load(first)
	_, err = s.sample([]byte(beginBlock+"\n"), &lineReader{Reader: bufio.NewReader(bytes.NewReader(first.text))})
	return err
}

func (s *containerChunks) claim(c *chunk) (bool, error) { return s.claimUpTo(c, chunkBytes) }

func (s *containerChunks) claimUpTo(c *chunk, bytes int) (last bool, err error) {
	c.packed, c.frames = c.packed[:0], c.frames[:0]
	for estimate := 0; estimate < bytes; estimate += typicalLineBytes {
		whole := len(c.packed)
		switch {
		case s.framesLeft > 0:
			s.framesLeft--
			s.index.uint32() // the text itself is counted
			c.packed = s.body.appendBytes(c.packed, int64(s.body.uint32()))
			if err = checkFrame(c.packed[whole:], &estimate); err == nil {
				c.frames = append(c.frames, packedRange{whole, len(c.packed)})
			}
		case s.warpsLeft > 0:
			s.beginWarp(c)
		case s.inBlock:
			c.packed, s.inBlock = append(c.packed, endBlock+"\n"...), false
		case s.blocksLeft > 0:
			s.blocksLeft--
			block := kernel.Block{At: s.index.dim()}
			if cluster := (kernel.Cluster{At: s.index.dim(), Within: s.index.dim(), Rank: int(s.index.uint32())}); s.hasClusters {
				block.Cluster = &cluster
			}
			c.packed = appendBlockStart(c.packed, &block)
			s.warpsLeft, s.warp, s.inBlock = s.index.uint32(), 0, true
		case s.index.offset != s.index.end:
			err = errContainer
		default:
			last = true
		}
		if s.index.err != nil || s.body.err != nil {
			err = errContainer
		}
		if err != nil || last {
			c.packed = c.packed[:whole]
			c.frames = slices.DeleteFunc(c.frames, func(r packedRange) bool { return r.start >= whole })
			return true, err
		}
	}
	return false, nil
}

func (s *containerChunks) beginWarp(c *chunk) {
	instrs, frames := s.index.uint32(), s.index.uint32()
	s.body.seek(int64(s.index.uint64()))
	if s.body.uint32() != instrs || s.body.uint32() != frames {
		s.body.err = errContainer
	}
	c.packed = appendWarpStart(c.packed, s.warp, int(instrs))
	s.warp, s.warpsLeft, s.framesLeft = s.warp+1, s.warpsLeft-1, frames
}

// checkFrame refuses a frame that is too large, and adds its size to the chunk's.
func checkFrame(frame []byte, estimate *int) error {
	var header zstd.Header
	switch err := header.Decode(frame); {
	case err != nil:
		return errContainer
	case !header.HasFCS:
		return errors.New("a chunk does not state its unpacked size")
	case header.FrameContentSize > maxUnpackedBytes:
		return fmt.Errorf("a chunk unpacks to %d bytes, over the limit of %d MiB", header.FrameContentSize, maxUnpackedBytes>>20)
	}
	*estimate += int(header.FrameContentSize)
	return nil
}

func (s *containerChunks) load(c *chunk) error {
	text, done := c.buffer[:0], 0
	for _, frame := range c.frames {
		text = append(text, c.packed[done:frame.start]...)
		unpacked, err := s.frames.DecodeAll(c.packed[frame.start:frame.end], text)
		if err != nil {
			c.text = text
			return damaged(err)
		}
		text, done = endLine(unpacked), frame.end
	}
	c.buffer = append(text, c.packed[done:]...)
	c.text = c.buffer
	return nil
}
