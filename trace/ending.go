package trace

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"github.com/warpline/warpline/kernel"
)

const (
	endingCacheSize = 1 << 9
	// fewestShapedLanes keeps out of the table of shapes the short lists, which recur by chance and are cheap anyway.
	fewestShapedLanes = 5
	modePrefixBytes   = len("1 0x")
)

// ending is the text that follows a base address, with what it meant. Most memory instructions only move their base
// from one execution to the next, so a comparison can stand for reading the stride or the steps.
type ending struct {
	modePrefix [modePrefixBytes]byte
	text       []byte // through the pattern's tail
	addressEnd int    // within text
	lanes      int
	header     uint64 // the first word of its record, of which the base is the second
}

// endingCache finds the endings that recur, whichever instruction or warp has them.
type endingCache [endingCacheSize]struct {
	hash   uint64
	ending *ending // nil until it has been seen twice
}

var endingSeed = maphash.MakeSeed()

// addresses reads a line's addresses and the pattern's tail. It reports false if the line is not the pattern's after all.
func (p *parser) addresses(pat *pattern) bool {
	if pat.ending != nil && p.takeEnding(pat, p.pos) {
		return true
	}
	start, words := p.pos, len(p.data)
	mode := p.access(pat.step.Mask())
	if p.err != nil || !hasPrefix(p.text[p.pos:], pat.tail) {
		return false
	}
	addressEnd, lanes := p.pos, bits.OnesCount32(pat.step.Mask())
	p.pos += len(pat.tail)
	pat.ending = nil
	if mode == modeList || mode == modeDeltas && lanes < fewestShapedLanes || !hasPrefix(p.text[start+1:], []byte(" 0x")) {
		return true
	}
	found := ending{modePrefix: [modePrefixBytes]byte(p.text[start:]), text: p.text[p.baseEnd:p.pos], addressEnd: addressEnd - p.baseEnd, lanes: lanes}
	if pat.ending = p.seen.recurring(&found, kernel.Access(p.data[words:])); pat.ending != nil {
		p.data = append(p.data[:words], pat.ending.header, p.data[words+1])
	}
	return true
}

// takeEnding reads from an address mode at pos, if only the base differs from the pattern's last execution.
func (p *parser) takeEnding(pat *pattern, pos int) bool {
	e, text := pat.ending, p.text[pos:]
	if len(text) <= modePrefixBytes || [modePrefixBytes]byte(text) != e.modePrefix || bits.OnesCount32(pat.step.Mask()) != e.lanes {
		return false
	}
	base, digits := hexDigits(text[modePrefixBytes:])
	if uint(digits-1) >= maxHexDigits || !hasPrefix(text[modePrefixBytes+digits:], e.text) {
		return false
	}
	p.pos = pos + modePrefixBytes + digits + len(e.text)
	p.data = append(p.data, e.header, base)
	return true
}

// recurring returns a lasting copy of an ending if it has been seen before, and otherwise nil.
func (c *endingCache) recurring(found *ending, access kernel.Access) *ending {
	hash := maphash.Bytes(endingSeed, found.text) + uint64(found.lanes)
	entry := &c[hash%endingCacheSize]
	if entry.hash != hash {
		entry.hash, entry.ending = hash, nil
		return nil
	}
	if e := entry.ending; e != nil && e.modePrefix == found.modePrefix && e.lanes == found.lanes && e.addressEnd == found.addressEnd && bytes.Equal(e.text, found.text) {
		return e
	}
	record := kernel.Data(access)
	if _, _, strided := access.Strided(); !strided {
		shape := kernel.ShapeOf(access.Addresses(0, nil))
		if shape == 0 {
			return nil
		}
		record = kernel.Data(nil).AppendShaped(0, shape)
	}
	entry.ending = new(*found)
	entry.ending.text, entry.ending.header = bytes.Clone(found.text), record[0]
	return entry.ending
}
