package trace

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/warpline/warpline/kernel"
)

// These are Accel-Sim's own.
const (
	chunkInstrs            = 2048
	writtenDictionaryBytes = 64 << 10
)

// shortestDictionary is what zstd needs for its repeat offsets.
const shortestDictionary = 8

// containerWriter writes a .tracez file. It leaves it to its outputs to keep their first faults.
type containerWriter struct {
	encoder
	out     *bufio.Writer
	written uint64
	frames  *zstd.Encoder // nil until the first chunk has given the dictionary
	err     error

	// The index grows with the warps, so it waits in a file.
	indexFile *os.File
	index     *bufio.Writer
	blocks    uint32

	// The warp in hand.
	text, packed      []byte
	counts            []uint32
	instrs, inChunk   uint32
	openReplayRegions int
}

func newContainerWriter(out *bufio.Writer, header *Header, indexPath string) (*containerWriter, error) {
	indexFile, err := os.Create(indexPath)
	if err != nil {
		return nil, err
	}
	w := &containerWriter{encoder: encoder{header: header}, out: out, indexFile: indexFile, index: bufio.NewWriter(indexFile)}
	w.put(append(header.appendTo(nil), 0))
	return w, nil
}

func (w *containerWriter) put(data []byte) {
	_, _ = w.out.Write(data)
	w.written += uint64(len(data))
}

func appendWords[N int | uint32](data []byte, words ...N) []byte {
	for _, word := range words {
		data = binary.LittleEndian.AppendUint32(data, uint32(word))
	}
	return data
}

// start writes the dictionary, once. Warps repeat each other, so the first chunk's own text serves well as that.
func (w *containerWriter) start(sample []byte) {
	if w.frames != nil || w.err != nil {
		return
	}
	options := []zstd.EOption{zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(true), zstd.WithSingleSegment(true)}
	dictionary := bytes.Clone(sample[:min(len(sample), writtenDictionaryBytes)])
	if len(dictionary) < shortestDictionary {
		dictionary = nil
	} else {
		options = append(options, zstd.WithEncoderDictRaw(0, dictionary))
	}
	w.frames, w.err = zstd.NewWriter(nil, options...)
	w.put(append(appendWords(nil, len(dictionary), chunkInstrs), dictionary...))
}

func (w *containerWriter) write(b *kernel.Block) error {
	c := b.Cluster
	if c == nil {
		c = &kernel.Cluster{At: b.At}
	}
	entry := appendWords(nil, b.At.X, b.At.Y, b.At.Z, c.At.X, c.At.Y, c.At.Z, c.Within.X, c.Within.Y, c.Within.Z, c.Rank, len(b.Warps))
	for warp := range b.Warps {
		w.packed, w.counts, w.instrs, w.openReplayRegions = w.packed[:0], w.counts[:0], 0, 0
		if err := b.Each(warp, w.line); err != nil {
			return err
		}
		w.endChunk()
		start := appendWords(nil, w.instrs, uint32(len(w.counts)))
		entry = appendWords(binary.LittleEndian.AppendUint64(append(entry, start...), w.written), w.counts...)
		w.put(start)
		w.put(w.packed)
	}
	w.blocks++
	_, indexErr := w.index.Write(entry)
	_, outErr := w.out.Write(nil)
	return errors.Join(w.err, indexErr, outErr)
}

func (w *containerWriter) line(x kernel.Executed) {
	w.text = w.appendLine(w.text, x)
	switch x.Instr.Opcode {
	case "REPLAY_START":
		w.openReplayRegions++
	case "REPLAY_END":
		w.openReplayRegions--
	}
	// A chunk of long TMA lines ends early, to stay within what readers will unpack.
	if w.inChunk++; w.inChunk >= chunkInstrs && w.openReplayRegions <= 0 || len(w.text) > maxUnpackedBytes/2 {
		w.endChunk()
	}
}

func (w *containerWriter) endChunk() {
	if w.start(w.text); w.inChunk > 0 && w.err == nil {
		at := len(w.packed)
		w.packed = w.frames.EncodeAll(w.text[:len(w.text)-1], appendWords(w.packed, 0))
		binary.LittleEndian.PutUint32(w.packed[at:], uint32(len(w.packed)-at-4))
		w.counts = append(w.counts, w.inChunk)
	}
	w.text, w.instrs, w.inChunk = w.text[:0], w.instrs+w.inChunk, 0
}

func (w *containerWriter) Close() error {
	w.start(nil)
	indexAt := w.written
	w.put(appendWords(nil, w.blocks))
	err := errors.Join(w.err, w.index.Flush())
	if err == nil {
		_, err = io.Copy(w.out, io.NewSectionReader(w.indexFile, 0, 1<<62))
	}
	w.put(binary.LittleEndian.AppendUint64(nil, indexAt))
	return errors.Join(err, w.indexFile.Close(), os.Remove(w.indexFile.Name()))
}
