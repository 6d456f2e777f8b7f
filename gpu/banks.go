package gpu

import (
	"math/bits"
	"slices"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

const bankBytes = 4

// conflictMemo remembers the passes of recent patterns. Moving all lanes by whole accesses only rotates the banks.
type conflictMemo [1 << memoBits]struct {
	pattern
	passes, ideal uint16
}

// sharedPasses is how many cycles an access holds the banks, and how many it would with no conflict.
func (s *sm) sharedPasses(o *op, a kernel.Access, mask uint32) (passes, ideal int) {
	key := newPattern(a, mask, uint8(a.First())&(max(o.bytes, bankBytes)-1), uint32(o.effect)<<16|uint32(o.lanes)<<8|uint32(o.bytes))
	memo := &s.lsu.conflicts[key.hash()]
	if key.layout != 0 && memo.pattern == key {
		return int(memo.passes), int(memo.ideal)
	}
	lanes := bankAccess{banks: uint32(s.spec.Shared.Banks), words: uint32(ceilDiv(int(o.bytes), bankBytes)), merges: o.effect != sass.Atomic}
	for _, address := range a.Addresses(mask, &s.lsu.scratch) {
		if lane := bits.TrailingZeros32(mask &^ lanes.mask); o.lanes == 0 || lane < int(o.lanes) {
			lanes.first[lane] = uint32(address / bankBytes)
			lanes.mask |= 1 << lane
		}
	}
	passes, ideal = lanes.passes(0, kernel.WarpSize)
	memo.pattern, memo.passes, memo.ideal = key, uint16(passes), uint16(ideal)
	return passes, ideal
}

// bankAccess is the words that a warp's lanes want.
type bankAccess struct {
	first        [kernel.WarpSize]uint32
	mask         uint32
	banks, words uint32
	merges       bool // lanes that want the same word share it
}

// passes times a group of lanes. A group that is wider than the banks is served in halves, unless it needs only one pass.
func (b *bankAccess) passes(from, lanes int) (passes, ideal int) {
	if passes = b.conflicts(from, lanes); passes <= 1 || uint32(lanes)*b.words <= b.banks || lanes == 1 {
		return passes, min(passes, 1)
	}
	low, lowIdeal := b.passes(from, lanes/2)
	high, highIdeal := b.passes(from+lanes/2, lanes/2)
	return low + high, lowIdeal + highIdeal
}

// conflicts is the most different words that the lanes want from one bank. Wide accesses are aligned, so their first words tell.
func (b *bankAccess) conflicts(from, lanes int) (most int) {
	var perBank [256]uint8
	var seen [kernel.WarpSize]uint32
	distinct, groups := seen[:0], max(1, b.banks/b.words)
	for lane := from; lane < from+lanes; lane++ {
		if b.mask>>lane&1 == 0 {
			continue
		}
		unit := b.first[lane] / b.words
		count := &perBank[uint8(unit%groups)]
		if *count > 0 && b.merges && slices.Contains(distinct, unit) {
			continue
		}
		distinct = append(distinct, unit)
		*count++
		most = max(most, int(*count))
	}
	return most
}
