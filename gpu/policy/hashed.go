package policy

import "math/bits"

// hashed spreads addresses evenly over any number of slices, sets and banks, as hardware does. Each run of
// neighbouring pieces is dealt one to a slice, from a pseudo-random start, so that no stride keeps to few of them.
type hashed struct {
	piece, slices, perChannel, sets, banks divisor
	bank, row                              bitField
}

func newHashed(g Geometry) AddressMap {
	bank, row := g.masks()
	return &hashed{newDivisor(g.InterleaveBytes), newDivisor(g.Channels * g.SlicesPerChannel), newDivisor(g.SlicesPerChannel),
		newDivisor(g.Sets), newDivisor(g.Banks), newBitField(bank), newBitField(row)}
}

// rotate moves a position in [0, n) round by an amount that depends on the seed alone.
func rotate(position, seed uint64, n divisor) uint64 {
	seed *= 0x9e3779b97f4a7c15
	by, _ := bits.Mul64((seed^seed>>32)*0xd6e8feb86659fd93, n.n)
	if position += by; position >= n.n {
		position -= n.n
	}
	return position
}

func (m *hashed) deal(address uint64) (slice, round, offset uint64) {
	piece, offset := m.piece.split(address)
	round, position := m.slices.split(piece)
	return rotate(position, round, m.slices), round, offset
}

func (m *hashed) Slice(address uint64) int {
	slice, _, _ := m.deal(address)
	return int(slice)
}

func (m *hashed) Set(address uint64) int {
	_, round, offset := m.deal(address)
	tag, position := m.sets.split((round*m.piece.n + offset) / LineBytes)
	return int(rotate(position, tag, m.sets))
}

func (m *hashed) Bank(address uint64) (int, uint64) {
	slice, round, offset := m.deal(address)
	_, inChannel := m.perChannel.split(slice)
	local := (round*m.perChannel.n+inChannel)*m.piece.n + offset
	extra, bank := m.banks.split(m.bank.of(local))
	row := m.row.of(local)
	return int(rotate(bank, row, m.banks)), row ^ extra<<48
}
