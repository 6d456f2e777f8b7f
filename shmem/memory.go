package shmem

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// maxDenseBytes is the largest region whose words a timing-only run keeps in one array.
const maxDenseBytes = 256 << 10

// bytesOf is the real memory of b in a share.
func (w *World) bytesOf(s *share, b Buffer) []byte {
	if s.bytes == nil {
		if w.heapBytes += b.region.size; w.heapBytes > maxHeapBytes {
			w.abort(fmt.Errorf("%s takes the PEs past %d GiB of real memory in all: run with timing only", b.region.name, maxHeapBytes>>30))
			return nil
		}
		s.bytes = make([]byte, b.region.size)
	}
	return s.bytes[b.offset : b.offset+b.size]
}

// payloadOf is bytesOf, or nil in a timing-only run.
func (w *World) payloadOf(s *share, b Buffer) []byte {
	if w.config.TimingOnly {
		return nil
	}
	return w.bytesOf(s, b)
}

// wordOf is the memory of a word, which exists in every run.
func (w *World) wordOf(s *share, b Buffer) []byte {
	if s.bytes != nil || !w.config.TimingOnly || b.region.size <= maxDenseBytes {
		if word := w.bytesOf(s, b); word != nil {
			return word
		}
	}
	cell := s.sparse[b.offset/8]
	if cell == nil {
		if s.sparse == nil {
			s.sparse = map[int]*[8]byte{}
		}
		cell = new([8]byte)
		s.sparse[b.offset/8] = cell
	}
	return cell[b.offset%8:][:b.size]
}

func loadWord(word []byte) int64 {
	if len(word) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(word)))
	}
	return int64(binary.LittleEndian.Uint64(word))
}

func storeWord(word []byte, value int64) {
	if len(word) == 4 {
		binary.LittleEndian.PutUint32(word, uint32(value))
	} else {
		binary.LittleEndian.PutUint64(word, uint64(value))
	}
}

func (pe *PE) requireWord(b Buffer, op string) {
	if (b.size != 4 && b.size != 8) || b.offset&(b.size-1) != 0 {
		pe.misuse("%s needs an aligned word of 4 or 8 bytes, not %v", op, b)
	}
}

func (pe *PE) requireSameSize(dst, src Buffer, op string) {
	if dst.size != src.size {
		pe.misuse("%s from %v to %v: they differ in size", op, src, dst)
	}
}

// touch returns this PE's payload in b, and tells the checker of the access.
func (pe *PE) touch(b Buffer, op string, how mode) []byte {
	s := pe.reach(b, pe.Number(), op)
	pe.w.checker.local(pe, op, b, how)
	return pe.w.payloadOf(s, b)
}

// Read returns a copy of this PE's bytes in b, or nil in a timing-only run.
func (pe *PE) Read(b Buffer) []byte {
	pe.catchUp()
	pe.looked(b)
	return slices.Clone(pe.touch(b, "read", reads))
}

// Write stores data at the start of b on this PE.
func (pe *PE) Write(b Buffer, data []byte) {
	if len(data) > b.size {
		pe.misuse("%d bytes do not fit in %v", len(data), b)
	}
	pe.catchUp()
	b.size = len(data)
	copy(pe.touch(b, "write", writes), data)
	pe.w.changed(pe.process, b)
}

// Copy copies between buffers of this PE. It takes no simulated time: say what it costs with [PE.Compute].
func (pe *PE) Copy(dst, src Buffer) { pe.Combine(dst, src, nil) }

// A Combiner folds src into dst, element by element.
type Combiner func(dst, src []byte)

// Combine is [PE.Copy] with a reduction. A nil one copies.
func (pe *PE) Combine(dst, src Buffer, combine Combiner) {
	pe.requireSameSize(dst, src, "a copy")
	from, to := pe.touch(src, "read", reads), pe.touch(dst, "write", writes)
	if combine == nil {
		copy(to, from)
	} else if pe.w.err == nil {
		combine(to, from)
	}
	if to != nil {
		pe.w.changed(pe.process, dst)
	}
}

// Load is an ordinary read of a word of this PE. For one that others may be updating, use [PE.Signal].
func (pe *PE) Load(word Buffer) int64 {
	pe.requireWord(word, "a load")
	s := pe.own(word, "load")
	pe.looked(word)
	pe.w.checker.local(pe, "load", word, reads)
	return loadWord(pe.w.wordOf(s, word))
}

// Store is an ordinary write of a word of this PE.
func (pe *PE) Store(word Buffer, value int64) {
	pe.requireWord(word, "a store")
	s := pe.own(word, "store")
	pe.w.checker.store(pe, word)
	storeWord(pe.w.wordOf(s, word), value)
	pe.w.changed(pe.process, word)
}
