package trace

import (
	"encoding/binary"
	"math/bits"
)

const eachByte = 0x0101010101010101

// shortSteps adds addresses, up to n in all, for as long as the steps to them have up to eight digits between single
// spaces. A scattered access's signs and lengths are random, so it takes each number at once and branches on neither.
func (c *cursor) shortSteps(addresses []uint64, n int) []uint64 {
	const window = len(" -12345678 ")
	text, pos, address := c.text, c.pos, addresses[len(addresses)-1]
	for len(addresses) < n && len(text)-pos >= window {
		field := (*[window]byte)(text[pos:])
		negative := int(oneIf(field[1] == '-'))
		digits := binary.LittleEndian.Uint64(field[1+negative:]) ^ '0'*eachByte
		length := bits.TrailingZeros64((digits+(0x80-10)*eachByte|digits)&(0x80*eachByte)) / 8
		end := 1 + negative + length
		if length == 0 || field[0] != ' ' || field[end] != ' ' {
			break
		}
		address += (eightDigits(digits<<((64-8*length)&63)) ^ uint64(-negative)) + uint64(negative)
		addresses = append(addresses, address)
		pos += end
	}
	c.pos = pos
	return addresses
}

// eightDigits joins a digit from each byte, the most significant lowest, by pairs, fours and eights.
func eightDigits(digits uint64) uint64 {
	pairs := digits * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	fours := pairs * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return fours * (10000<<32 + 1) >> 32
}
