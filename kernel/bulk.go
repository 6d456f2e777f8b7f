package kernel

import "iter"

// Bulk is one TMA transfer. It lists its elements, as a trace does, or holds a [Box].
type Bulk Data

// BulkInfo is all of a TMA transfer but its addresses.
type BulkInfo struct {
	ElementBytes     uint64
	Barrier          uint64 // the mbarrier's address, or 0
	Multicast        uint64 // a mask of the receiving blocks, or 0
	Bytes            uint64
	BytesOutOfBounds uint64
	Elements         uint64 // as the tracer counted them, those out of bounds included
}

const bulkInfoWords = 6

// AppendBulk adds a [Bulk] with the global address of each element that is in bounds.
func (d Data) AppendBulk(info BulkInfo, addresses []uint64) Data {
	d = append(d, uint64(1+bulkInfoWords+len(addresses)),
		info.ElementBytes, info.Barrier, info.Multicast, info.Bytes, info.BytesOutOfBounds, info.Elements)
	return append(d, addresses...)
}

// Box is a tile of a matrix in global memory.
type Box struct {
	Base, Pitch    uint64 // the first row's address, and the bytes from one row to the next
	Rows, RowBytes int    // of the part that is in bounds
	Bytes          int    // of the whole tile
	ElementBytes   int
}

// AppendBox adds a [Bulk] that takes a few words, whatever its size.
func (d Data) AppendBox(box Box, mbarrier, multicast uint64) Data {
	element, bytes, at := uint64(max(1, box.ElementBytes)), uint64(box.Bytes), len(d)
	d = d.AppendBulk(BulkInfo{element, mbarrier, multicast, bytes, bytes - uint64(box.Rows*box.RowBytes), bytes / element},
		[]uint64{box.Base, box.Pitch, uint64(box.Rows), uint64(box.RowBytes)})
	d[at] |= stridedFlag
	return d
}

// Info describes the transfer.
func (b Bulk) Info() BulkInfo { return BulkInfo{b[1], b[2], b[3], b[4], b[5], b[6]} }

// Runs yields the ranges of global memory that the transfer covers.
func (b Bulk) Runs() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		words, element := b[1+bulkInfoWords:], b.Info().ElementBytes
		if b[0]&stridedFlag != 0 {
			for row := uint64(0); row < words[2] && words[3] > 0 && yield(Span{words[0] + row*words[1], words[3]}); row++ {
			}
			return
		}
		for len(words) > 0 {
			n := 1
			for n < len(words) && words[n] == words[n-1]+element {
				n++
			}
			if !yield(Span{words[0], uint64(n) * element}) {
				return
			}
			words = words[n:]
		}
	}
}

// Addresses lists the global address of each element that is in bounds.
func (b Bulk) Addresses() (list []uint64) {
	if b[0]&stridedFlag == 0 {
		return b[1+bulkInfoWords:]
	}
	for run := range b.Runs() {
		for offset := uint64(0); offset < run.Bytes; offset += b.Info().ElementBytes {
			list = append(list, run.Address+offset)
		}
	}
	return list
}
