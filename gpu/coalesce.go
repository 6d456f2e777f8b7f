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
}

// coalescer merges the lanes of an access into pieces, in order of first touch. They last until its next call.
type coalescer struct {
	pieces  []piece
	covered [][sectorsPerLine]uint32 // each piece's bytes
	seen    uint64                   // a filter that spares most new lines the search
	scratch [kernel.WarpSize]uint64
	memo    [1 << memoBits]struct {
		pattern
		pieces []piece
	}
}

const memoBits = 5

// pattern is all of an access that decides its pieces or its bank conflicts. Loops repeat a few of them.
type pattern struct{ layout, rest uint64 }

// newPattern takes the first lane's offset within a line, and whatever else of the instruction matters.
func newPattern(a kernel.Access, mask uint32, offset uint8, traits uint32) pattern {
	return pattern{a.Layout(), uint64(mask)<<32 | uint64(traits)<<8 | uint64(offset)}
}

func (p pattern) hash() uint64 {
	return (p.layout ^ p.rest<<7 ^ p.rest>>32) * 0x9e3779b97f4a7c15 >> (64 - memoBits)
}

// global coalesces lanes that each cover width bytes. The pieces' lines count from the returned base.
// Lanes at address 0 are left out and counted.
func (c *coalescer) global(a kernel.Access, mask uint32, width int, effect sass.Effect, nullLanes *int64) (uint64, []piece) {
	c.pieces = c.pieces[:0]
	first, stride, strided := a.Strided()
	// Lanes that leave no gap make a range. So, for a load, do those that skip no sector.
	if gapless := stride == int64(width) || effect != sass.Atomic && stride == 0 ||
		effect == sass.Load && stride > 0 && stride <= SectorBytes; strided && gapless && first != 0 && first < 1<<63 {
		c.pieces = appendRange(c.pieces, first, first+uint64(stride)*uint64(bits.OnesCount32(mask)-1)+uint64(width))
		return 0, c.pieces
	}
	key := newPattern(a, mask, uint8(a.First()%lineBytes), uint32(width))
	memo, base := &c.memo[key.hash()], a.First()&^(lineBytes-1)
	reusable := key.layout != 0 && base > farFromNull
	if reusable && memo.pattern == key {
		return base, memo.pieces
	}
	c.covered, c.seen = c.covered[:0], 0
	for _, address := range a.Addresses(mask, &c.scratch) {
		if address == 0 {
			*nullLanes++
		} else {
			c.addLane(address-base, uint64(width))
		}
		reusable = reusable && address-base+farFromNull < 2*farFromNull
	}
	if reusable {
		memo.pattern, memo.pieces = key, append(memo.pieces[:0], c.pieces...)
	}
	return base, c.pieces
}

// farFromNull is more than the reach of a remembered pattern, so that from any base above it no lane is at 0.
const farFromNull = 1 << 28

func appendRange(pieces []piece, start, end uint64) []piece {
	for line := start &^ (lineBytes - 1); line < end; line += lineBytes {
		pieces = append(pieces, pieceOfRange(line, start, end))
	}
	return pieces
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
		i := c.pieceAt(address &^ (lineBytes - 1))
		p, covered, bytes := &c.pieces[i], &c.covered[i][sector], uint32((uint64(1)<<n-1)<<offset)
		if *covered&bytes != 0 {
			p.passes++
		}
		p.sectors |= 1 << sector
		if *covered |= bytes; *covered == 1<<SectorBytes-1 {
			p.whole |= 1 << sector
		}
		address, width = address+n, width-n
	}
}

func (c *coalescer) pieceAt(line uint64) int {
	bit := uint64(1) << (line * 0x9e3779b97f4a7c15 >> 58)
	if c.seen&bit != 0 {
		for i := len(c.pieces) - 1; i >= 0; i-- {
			if c.pieces[i].line == line {
				return i
			}
		}
	}
	c.seen |= bit
	c.pieces, c.covered = append(c.pieces, piece{line: line, passes: 1}), append(c.covered, [sectorsPerLine]uint32{})
	return len(c.pieces) - 1
}

// localMemory is where the threads' local memory lies, clear of any device address.
const localMemory = 1 << 58

// local coalesces accesses to each thread's own memory. It is laid out word by word, so that a warp whose lanes all use
// one offset touches one line. The warp is one of warps that can be resident on the GPU.
func (c *coalescer) local(a kernel.Access, mask uint32, width, warp, warps int) []piece {
	c.pieces, c.covered, c.seen = c.pieces[:0], c.covered[:0], 0
	const word = sass.RegisterBytes
	for _, address := range a.Addresses(mask, &c.scratch) {
		lane := uint64(bits.TrailingZeros32(mask))
		mask &= mask - 1
		for part := range uint64(ceilDiv(width, word)) {
			offset := address%kernel.WindowBytes + part*word
			c.addLane(localMemory+(offset/word*uint64(warps)+uint64(warp))*lineBytes+lane*word+offset%word, uint64(min(width, word)))
		}
	}
	return c.pieces
}
