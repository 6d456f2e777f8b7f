package trace

import (
	"bytes"

	"github.com/warpline/warpline/kernel"
)

// patternsPerPC bounds the search among functions whose PCs collide. A pattern that drops out is only decoded again.
const patternsPerPC = 16

// pattern is the text of an instruction that has been decoded once, so that a comparison can stand for decoding it again.
type pattern struct {
	head []byte      // up to the addresses, or all the static text if there are none
	step kernel.Step // the instruction, with the mask that is now in head
	// next is what followed it last time, and other what did before that: a branch has two ways.
	next, other *pattern
	pc          uint64
	run         run
	// whole says that head ends with the newline, which is the common case.
	whole bool

	addressed bool
	ending    *ending
	tail      []byte // the static text after the addresses
	open      bool   // values or unknown fields follow the static text
	hasValues bool
	maskEnd   int
	samePC    *pattern
}

func hasPrefix(text, prefix []byte) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == string(prefix)
}

// recall finds the pattern of the line at the cursor by its PC, whatever its mask. It leaves the cursor where it was.
func (p *parser) recall() *pattern {
	start := p.pos
	_, pc, mask := p.place()
	p.pos = start
	if p.err != nil {
		return nil
	}
	line, maskEnd := p.text[start:], p.maskEnd-start
	for pat := p.byPC[pc]; pat != nil; pat = pat.samePC {
		if pat.maskEnd == maskEnd && hasPrefix(line[maskEnd:], pat.head[maskEnd:]) && hasPrefix(line, pat.head[:maskEnd-maskDigits]) {
			copy(pat.head, line[:maskEnd])
			pat.step = kernel.NewStep(pat.step.Instr(), mask)
			return pat
		}
	}
	return nil
}

// finish reads what follows a pattern's head, to the start of the next line. It reports false if the line differs after all.
func (p *parser) finish(pat *pattern) bool {
	if pat.addressed && !p.addresses(pat) {
		return false
	}
	if pat.open {
		if p.atNumber() || p.layout.Values && (string(p.word()) == "Val") != pat.hasValues {
			return false
		}
		if pat.hasValues {
			p.values()
		}
		p.skipLine()
	}
	return p.err == nil
}

// learn decodes the line at the cursor in full, moves to the next, and returns the line's pattern.
func (p *parser) learn() *pattern {
	start := p.pos
	in, mask := p.instruction()
	var index int
	if p.err == nil {
		index, p.err = p.code.intern(in)
	}
	if p.err != nil {
		return nil
	}
	pat := &pattern{step: kernel.NewStep(index, mask), pc: in.PC, addressed: in.Width != 0, hasValues: in.HasValues, maskEnd: p.maskEnd - start}
	staticEnd := p.immediatesEnd
	if !in.HasValues && p.atEnd() {
		staticEnd = p.pos + 1
	} else {
		pat.open = true
	}
	p.skipLine()
	switch {
	case in.Bulk: // rare, and unlike its last execution in nearly every field
		return pat
	case pat.addressed:
		pat.head, pat.tail = bytes.Clone(p.text[start:p.headEnd]), bytes.Clone(p.text[p.addressEnd:staticEnd])
	default:
		pat.head, pat.whole = bytes.Clone(p.text[start:staticEnd]), !pat.open
	}
	pat.samePC = p.byPC[in.PC]
	p.byPC[in.PC] = pat
	last := pat
	for i := 1; i < patternsPerPC && last.samePC != nil; i++ {
		last = last.samePC
	}
	last.samePC = nil
	return pat
}

func (c *cursor) skipLine() { c.pos += bytes.IndexByte(c.text[c.pos:], '\n') + 1 }
