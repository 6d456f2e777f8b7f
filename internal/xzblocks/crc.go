package xzblocks

import (
	"encoding/binary"
	"hash/crc64"
	"sync"
)

const (
	lanes     = 4
	laneBytes = 512
)

// fastCRC64 is xz's default check. Traces pack so well that hash/crc64, in which each word waits for the last, takes
// longer than decoding them. This runs four stretches side by side, and joins them.
type fastCRC64 struct{ sum uint64 }

// advance moves a CRC register past some zero bytes, which is linear in each of the register's bytes.
type advance [8][256]uint64

func newAdvance(zeros int) *advance {
	a, table, text := new(advance), crc64.MakeTable(crc64.ECMA), make([]byte, zeros)
	for bit := range 64 {
		moved, row, high := ^crc64.Update(^uint64(1<<bit), table, text), &a[bit/8], 1<<(bit%8)
		for low := range high {
			row[high|low] = moved ^ row[low]
		}
	}
	return a
}

func (a *advance) of(r uint64) uint64 {
	return a[0][byte(r)] ^ a[1][byte(r>>8)] ^ a[2][byte(r>>16)] ^ a[3][byte(r>>24)] ^
		a[4][byte(r>>32)] ^ a[5][byte(r>>40)] ^ a[6][byte(r>>48)] ^ a[7][r>>56]
}

var advances = sync.OnceValues(func() (word, lane *advance) { return newAdvance(8), newAdvance(laneBytes) })

func (c *fastCRC64) Write(p []byte) (int, error) {
	n, register := len(p), ^c.sum
	word, lane := advances()
	for ; len(p) >= lanes*laneBytes; p = p[lanes*laneBytes:] {
		stripe := (*[lanes * laneBytes]byte)(p)
		var r1, r2, r3 uint64
		for i := 0; i <= laneBytes-8; i += 8 {
			register = word.of(register ^ binary.LittleEndian.Uint64(stripe[i:]))
			r1 = word.of(r1 ^ binary.LittleEndian.Uint64(stripe[i+laneBytes:]))
			r2 = word.of(r2 ^ binary.LittleEndian.Uint64(stripe[i+2*laneBytes:]))
			r3 = word.of(r3 ^ binary.LittleEndian.Uint64(stripe[i+3*laneBytes:]))
		}
		register = lane.of(lane.of(lane.of(register)^r1)^r2) ^ r3
	}
	c.sum = crc64.Update(^register, crc64.MakeTable(crc64.ECMA), p)
	return n, nil
}

func (c *fastCRC64) Sum(b []byte) []byte { return binary.BigEndian.AppendUint64(b, c.sum) }

func (*fastCRC64) Size() int { return crc64.Size }
