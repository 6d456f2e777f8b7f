package policy

import "math/bits"

// LineBytes is the size of a cache line. An address map sees only the addresses of whole lines.
const LineBytes = 128

// AddressMap says where an address lives. Many threads call it at once, so it must not change.
type AddressMap interface {
	// Slice is the L2 slice. Channel c has the slices from c*SlicesPerChannel on.
	Slice(address uint64) int
	// Set is the set within that slice.
	Set(address uint64) int
	// Bank is the bank and row within that channel.
	Bank(address uint64) (bank int, row uint64)
}

// Geometry is the memory that an address map spreads addresses over.
type Geometry struct {
	Channels, SlicesPerChannel, Sets, Banks int
	// InterleaveBytes, a power of two, is how much goes to one channel before the next takes over.
	InterleaveBytes int
	// Layout labels the low bits of an address within its channel, highest first: B for bank, C for column, R for row.
	// Any higher bits belong to the row.
	Layout string
	// SetHash and BankHash are for the maps that follow Accel-Sim.
	SetHash, BankHash Hash
}

// bitField is the runs of bits that a mask selects.
type bitField []bitRun

type bitRun struct {
	mask  uint64
	shift uint8
}

func newBitField(mask uint64) (f bitField) {
	for packed := 0; mask != 0; {
		low := bits.TrailingZeros64(mask)
		run := mask &^ (mask + 1<<low)
		f = append(f, bitRun{run, uint8(low - packed)})
		packed += bits.OnesCount64(run)
		mask &^= run
	}
	return f
}

// of packs the field's bits together.
func (f bitField) of(address uint64) (packed uint64) {
	for _, run := range f {
		packed |= address & run.mask >> (run.shift & 63)
	}
	return packed
}

// masks returns the bank's bits and the row's.
func (g Geometry) masks() (bank, row uint64) {
	row = ^uint64(0)
	for i, label := range []byte(g.Layout) {
		bit := uint64(1) << (len(g.Layout) - 1 - i)
		if label == 'B' {
			bank |= bit
		}
		if label != 'R' {
			row &^= bit
		}
	}
	return bank, row
}

// divisor divides by a constant, with a shift where that will do.
type divisor struct {
	n     uint64
	shift uint8
	pow2  bool
}

func newDivisor(n int) divisor {
	return divisor{uint64(n), uint8(bits.TrailingZeros(uint(n))), n&(n-1) == 0}
}

func (d divisor) split(x uint64) (quotient, remainder uint64) {
	if d.pow2 {
		return x >> (d.shift & 63), x & (d.n - 1)
	}
	return x / d.n, x % d.n
}
