package policy

import "math/bits"

// Hash is a way of mixing an address's high bits into an index.
type Hash string

// The hashes of Accel-Sim's configurations.
const (
	Linear Hash = "linear" // none
	XOR    Hash = "xor"    // the next bits up
	IPoly  Hash = "ipoly"  // the remainder by an irreducible polynomial, after Rau (ISCA 1991)
)

// irreducible holds a polynomial over GF(2) of each degree.
var irreducible = [...]uint32{1, 3, 7, 11, 19, 37, 67, 131, 285, 529, 1033, 2053, 4179, 8219, 17475, 32771, 69643}

// mixer is a hash as a table of what each byte of the high bits adds to the index.
type mixer [3][256]uint16

// newMixer mixes into an index of the given number of bits. IPoly takes in three times as many, as Accel-Sim's does.
func newMixer(hash Hash, width int) *mixer {
	m := new(mixer)
	if width = min(width, len(irreducible)-1); width == 0 || hash == Linear {
		return m
	}
	inputs, term := width, uint32(1)
	if hash == IPoly {
		inputs, term = min(3*width, 8*len(m)), irreducible[width]^1<<width
	}
	for bit := range inputs {
		for b := range 256 {
			if b>>(bit%8)&1 != 0 {
				m[bit/8][b] ^= uint16(term)
			}
		}
		if term <<= 1; term>>width != 0 {
			term ^= irreducible[width]
		}
	}
	return m
}

func (m *mixer) of(high uint64) uint64 {
	return uint64(m[0][uint8(high)] ^ m[1][uint8(high>>8)] ^ m[2][uint8(high>>16)])
}

// interleaved is the family of maps that Accel-Sim's options describe. Pieces go to the channels in turn, the low bank
// bits pick the slice, and a hash then permutes the slices. A hash over a count that is no power of two wraps unevenly.
type interleaved struct {
	piece, channels, perChannel, slices, sets, banks divisor
	bank, row, inSlice                               bitField
	sliceMix, setMix, bankMix                        *mixer
	highShift, mixShift                              int
}

func ceilLog2(n int) int { return bits.Len(uint(n - 1)) }

func newInterleaved(g Geometry, hash Hash) AddressMap {
	bank, row := g.masks()
	sliceBits, rest := bits.Len(uint(g.SlicesPerChannel))-1, bank
	for range sliceBits {
		rest &= rest - 1
	}
	m := &interleaved{
		piece: newDivisor(g.InterleaveBytes), channels: newDivisor(g.Channels), perChannel: newDivisor(g.SlicesPerChannel),
		slices: newDivisor(g.Channels * g.SlicesPerChannel), sets: newDivisor(g.Sets), banks: newDivisor(g.Banks),
		bank: newBitField(bank), row: newBitField(row), inSlice: newBitField(^(bank &^ rest)),
		sliceMix: newMixer(hash, ceilLog2(g.Channels)+sliceBits),
		setMix:   newMixer(g.SetHash, ceilLog2(g.Sets)), bankMix: newMixer(g.BankHash, ceilLog2(g.Banks)),
	}
	if hash == XOR { // permutes whole channels
		m.sliceMix, m.mixShift = newMixer(hash, ceilLog2(g.Channels)), sliceBits
	}
	if m.channels.pow2 {
		m.highShift = sliceBits
	}
	return m
}

func (m *interleaved) deal(address uint64) (channel, round, local uint64) {
	piece, offset := m.piece.split(address)
	round, channel = m.channels.split(piece)
	return channel, round, round*m.piece.n + offset
}

func (m *interleaved) Slice(address uint64) int {
	channel, round, local := m.deal(address)
	_, inChannel := m.perChannel.split(m.bank.of(local))
	_, slice := m.slices.split((channel*m.perChannel.n + inChannel) ^ m.sliceMix.of(round>>(m.highShift&63))<<(m.mixShift&63))
	return int(slice)
}

func (m *interleaved) Set(address uint64) int {
	_, _, local := m.deal(address)
	tag, set := m.sets.split(m.inSlice.of(local) / LineBytes)
	_, set = m.sets.split(set ^ m.setMix.of(tag))
	return int(set)
}

func (m *interleaved) Bank(address uint64) (int, uint64) {
	_, _, local := m.deal(address)
	row := m.row.of(local)
	_, bank := m.banks.split(m.bank.of(local) ^ m.bankMix.of(row))
	return int(bank), row
}
