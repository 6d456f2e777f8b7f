package kernel

import "math/bits"

// Data is a run of records. A record's first word holds its length in words, a flag for strided addresses, and the
// stride or the [Shape].
type Data []uint64

const (
	stridedFlag = 1 << 31
	lengthMask  = stridedFlag - 1
)

// Next takes the first record off the front.
func (d *Data) Next() Data {
	n := (*d)[0] & lengthMask
	record := (*d)[:n]
	*d = (*d)[n:]
	return record
}

// AppendStrided adds an [Access] in which the k-th active lane uses base + k*stride.
func (d Data) AppendStrided(base uint64, stride int32) Data {
	return append(d, 2|stridedFlag|uint64(stride)<<32, base)
}

// AppendList adds an [Access] with one address for each active lane, or the words of [Values].
func (d Data) AppendList(words []uint64) Data {
	return append(append(d, uint64(1+len(words))), words...)
}

// Access is the addresses of one memory instruction's active lanes.
type Access Data

// Strided returns the first address and the step between active lanes, if the access was recorded that way.
func (a Access) Strided() (base uint64, stride int64, ok bool) {
	if a[0]&stridedFlag == 0 {
		return 0, 0, false
	}
	return a[1], int64(a[0]) >> 32, true
}

// Layout is equal for accesses whose lanes lie alike relative to the first. It is 0 for a plain list of addresses.
func (a Access) Layout() uint64 {
	if a[0]>>31 == 0 {
		return 0
	}
	return a[0]
}

// First is the address of the lowest active lane, of which there must be one.
func (a Access) First() uint64 { return a[1] }

// Addresses lists the address of each active lane, lowest lane first. The result may or may not lie in scratch.
func (a Access) Addresses(mask uint32, scratch *[WarpSize]uint64) []uint64 {
	if shape := a.Shape(); shape != 0 {
		return shape.addresses(a.First(), scratch)
	}
	address, stride, ok := a.Strided()
	if !ok {
		return a[1:]
	}
	list := scratch[:bits.OnesCount32(mask)]
	for i := range list {
		list[i] = address
		address += uint64(stride)
	}
	return list
}

// Values is the register contents that one step saw.
type Values Data

// Groups returns the words of each recorded operand, destination first: one common to all lanes, or one a lane.
func (v Values) Groups() [][]uint64 {
	var groups [][]uint64
	for rest := v[1:]; len(rest) > 0; rest = rest[1+rest[0]:] {
		groups = append(groups, rest[1:1+rest[0]])
	}
	return groups
}

// Last is what a lane had in the last recorded operand, or 0 if there is none.
func (v Values) Last(lane int) (word uint64) {
	for rest := v[1:]; len(rest) > 0; rest = rest[1+rest[0]:] {
		if n := int(rest[0]); n > 0 {
			word = rest[1+min(lane, n-1)]
		}
	}
	return word
}
