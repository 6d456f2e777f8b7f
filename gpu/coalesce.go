package gpu

import (
	"math/bits"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// SectorBytes is the unit in which caches and DRAM move data.
const SectorBytes = 32

const (
	lineBytes      = policy.LineBytes
	sectorsPerLine = lineBytes / SectorBytes
	allSectors     = 1<<sectorsPerLine - 1
)

// sectors has a bit for each sector of a line.
type sectors uint8

func (s sectors) count() int { return int(uint64(0x4332322132212110) >> (4 * (s & allSectors)) & 7) }

// sectorSpan is the sectors from first up to, but not including, end.
func sectorSpan(first, end uint64) sectors { return sectors(1<<end-1) &^ sectors(1<<first-1) }

// piece is the part of a warp's access that falls in one line.
type piece struct {
	line    uint64
	sectors sectors
	whole   sectors // those of which every byte is covered
	passes  uint8   // 1, and another for each lane that meets an earlier one
	bytes   [sectorsPerLine]uint32
}

// coalescer merges the lanes of an access into pieces, in order of first touch.
type coalescer struct {
	pieces  []piece
	seen    uint64 // a filter that spares most new lines the search
	scratch [kernel.WarpSize]uint64
}

// global coalesces lanes that each cover width bytes. It leaves out those at address 0, and returns their number.
func (c *coalescer) global(a kernel.Access, mask uint32, width int, effect sass.Effect) (nullLanes int) {
	c.pieces, c.seen = c.pieces[:0], 0
	base, stride, strided := a.Strided()
	// Lanes that leave no gap make a range. So, for a load, do those that skip no sector.
	if gapless := stride == int64(width) || effect != sass.Atomic && stride == 0 ||
		effect == sass.Load && stride > 0 && stride <= SectorBytes; strided && gapless && base != 0 && base < 1<<63 {
		c.addRange(base, base+uint64(stride)*uint64(bits.OnesCount32(mask)-1)+uint64(width))
		return 0
	}
	for _, address := range a.Addresses(mask, &c.scratch) {
		if address == 0 {
			nullLanes++
		} else {
			c.addLane(address, uint64(width))
		}
	}
	return nullLanes
}

func (c *coalescer) addRange(start, end uint64) {
	for line := start &^ (lineBytes - 1); line < end; line += lineBytes {
		c.pieces = append(c.pieces, pieceOfRange(line, start, end))
	}
}

// pieceOfRange is the part of the bytes from start up to end that falls in a line.
func pieceOfRange(line, start, end uint64) piece {
	from, to := max(start, line)-line, min(end-line, lineBytes)
	return piece{
		line: line, passes: 1,
		sectors: sectorSpan(from/SectorBytes, (to+SectorBytes-1)/SectorBytes),
		whole:   sectorSpan((from+SectorBytes-1)/SectorBytes, to/SectorBytes),
	}
}

func (c *coalescer) addLane(address, width uint64) {
	for width > 0 {
		offset, sector := address%SectorBytes, address/SectorBytes%sectorsPerLine
		n := min(width, SectorBytes-offset)
		p := c.pieceAt(address &^ (lineBytes - 1))
		covered := uint32((uint64(1)<<n - 1) << offset)
		if p.bytes[sector]&covered != 0 {
			p.passes++
		}
		p.sectors |= 1 << sector
		if p.bytes[sector] |= covered; p.bytes[sector] == 1<<SectorBytes-1 {
			p.whole |= 1 << sector
		}
		address, width = address+n, width-n
	}
}

func (c *coalescer) pieceAt(line uint64) *piece {
	bit := uint64(1) << (line * 0x9e3779b97f4a7c15 >> 58)
	if c.seen&bit != 0 {
		for i := len(c.pieces) - 1; i >= 0; i-- {
			if c.pieces[i].line == line {
				return &c.pieces[i]
			}
		}
	}
	c.seen |= bit
	c.pieces = append(c.pieces, piece{line: line, passes: 1})
	return &c.pieces[len(c.pieces)-1]
}

// localMemory is where the threads' local memory lies, clear of any device address.
const localMemory = 1 << 62

// local coalesces accesses to each thread's own memory. It is laid out word by word, so that a warp whose lanes all use
// one offset touches one line. The warp is one of warps that can be resident on the GPU.
func (c *coalescer) local(a kernel.Access, mask uint32, width, warp, warps int) {
	c.pieces, c.seen = c.pieces[:0], 0
	const word = sass.RegisterBytes
	for _, address := range a.Addresses(mask, &c.scratch) {
		lane := uint64(bits.TrailingZeros32(mask))
		mask &= mask - 1
		for part := range uint64(ceilDiv(width, word)) {
			offset := address%kernel.WindowBytes + part*word
			c.addLane(localMemory+(offset/word*uint64(warps)+uint64(warp))*lineBytes+lane*word+offset%word, uint64(min(width, word)))
		}
	}
}
