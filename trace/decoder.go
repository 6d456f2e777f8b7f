package trace

import (
	"bytes"
	"math"
	"math/bits"
	"strings"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// The ways in which a line gives its addresses.
const (
	modeList = iota
	modeStride
	modeDeltas
	modeBulkList
	modeBulkDeltas
)

const maskDigits = 8

// decoder knows the grammar of an instruction line. Addresses and values go to data.
type decoder struct {
	cursor
	layout *layout
	data   kernel.Data
	words  []uint64

	// Where the last instruction's mask, static start, base address, addresses and immediates ended.
	maskEnd, headEnd, baseEnd, addressEnd, immediatesEnd int
}

// instruction reads a whole line but for its prefix and any unknown fields at its end.
func (d *decoder) instruction() (in kernel.Instr, mask uint32) {
	in.Line, in.PC, mask = d.place()
	in.Dests = d.registers("the number of destinations")
	in.Opcode = d.opcode()
	in.Sources = d.registers("the number of sources")
	if d.layout.isVersion2() && strings.Contains(in.Opcode, "GMMA") {
		in.ClosesGroup = d.count("the commit flag", 1) == 1
	}
	width := d.count("the bytes a lane", math.MaxUint8)
	d.headEnd = d.pos + 1
	if d.layout.isVersion2() && sass.Decode(in.Opcode).Effect == sass.BulkCopy {
		in.Bulk = true
		d.bulk(width)
	} else if in.Width = width; width != 0 {
		d.access(mask)
	}
	d.addressEnd = d.pos
	for len(in.Immediates) < max(1, d.layout.Immediates) && d.atNumber() && d.err == nil {
		in.Immediates = append(in.Immediates, d.decimal("an immediate"))
	}
	if in.Width != 0 && len(in.Immediates) < d.layout.sureImmediates {
		d.failf("the line lacks an address or an immediate for its %d active lanes", bits.OnesCount32(mask))
	}
	if in.Bulk {
		clear(in.Immediates) // the tracer leaves rubbish here
	}
	d.skipBlanks()
	d.immediatesEnd = d.pos
	if d.layout.Values && d.err == nil && string(d.word()) == "Val" {
		in.HasValues = true
		d.values()
	}
	return in, mask
}

// place reads the source line, the PC and the mask.
func (d *decoder) place() (line int, pc uint64, mask uint32) {
	if d.layout.LineInfo && !d.atReplayMark() {
		line = d.count("the source line", math.MaxInt32)
	}
	pc = d.hex("the PC")
	d.skipBlanks()
	start := d.pos
	mask = uint32(d.hex("the mask"))
	if d.err == nil && d.pos-start != maskDigits {
		d.pos = start
		d.expected("a mask of 8 hex digits")
	}
	d.maskEnd = d.pos
	return line, pc, mask
}

// atReplayMark looks ahead for the two pseudo-instructions that never have a source line.
func (d *decoder) atReplayMark() bool {
	if !d.layout.isVersion2() {
		return false
	}
	ahead := d.cursor
	for range 3 {
		ahead.word()
	}
	return bytes.HasPrefix(ahead.word(), []byte("REPLAY_"))
}

func (d *decoder) registers(what string) []kernel.Reg {
	var regs []kernel.Reg
	for range d.count(what, maxOperands) {
		start := d.pos
		reg, ok := kernel.ParseReg(string(d.word()))
		if !ok {
			d.pos = start
			d.expected("a register")
			return nil
		}
		regs = append(regs, reg)
	}
	return regs
}

func (d *decoder) opcode() string {
	start := d.pos
	word := d.word()
	unprintable := func(r rune) bool { return r < '!' || r > '~' }
	if len(word) == 0 || len(word) > maxOpcodeBytes || word[0] < 'A' || bytes.ContainsFunc(word, unprintable) {
		d.pos = start
		d.expected("an opcode")
	}
	return string(word)
}

func (d *decoder) access(mask uint32) (mode int) {
	lanes := bits.OnesCount32(mask)
	if mode = d.count("the address mode", modeDeltas); mode == modeList {
		d.data = d.data.AppendList(d.addressList(lanes))
		return mode
	}
	base := d.hex("the base address") // it is there even with no lane
	d.baseEnd = d.pos
	if mode == modeDeltas {
		d.data = d.data.AppendList(d.stepsFrom(base, lanes))
		return mode
	}
	stride := d.decimal("the stride")
	if stride != int64(int32(stride)) {
		d.failf("the stride %d does not fit 32 bits", stride)
	}
	d.data = d.data.AppendStrided(base, int32(stride))
	return mode
}

func (d *decoder) addressList(n int) []uint64 {
	d.words = d.words[:0]
	for i := 0; i < n && d.err == nil; i++ {
		d.words = append(d.words, d.hex("an address"))
	}
	return d.words
}

// stepsFrom reads the steps that lead from one address to the rest of n.
func (d *decoder) stepsFrom(address uint64, n int) []uint64 {
	words := append(d.words[:0], address)
	for len(words) < n && d.err == nil {
		if words = d.shortSteps(words, n); len(words) < n {
			words = append(words, words[len(words)-1]+uint64(d.decimal("an address step")))
		}
	}
	d.words = words
	return words[:min(n, len(words))]
}

// bulk reads a TMA transfer. Its count includes elements that are not listed, so the list is measured from the right.
func (d *decoder) bulk(elementBytes int) {
	info := kernel.BulkInfo{ElementBytes: uint64(elementBytes), Barrier: d.hex("the mbarrier address")}
	if d.count("the multicast flag", 1) == 1 {
		info.Multicast = d.hex("the multicast mask")
	}
	info.Bytes = uint64(d.count("the bytes moved", math.MaxInt32))
	info.BytesOutOfBounds = uint64(d.count("the bytes out of bounds", math.MaxInt32))
	var addresses []uint64
	switch mode := d.count("the address mode", modeBulkDeltas); mode {
	case modeBulkList:
		info.Elements = uint64(d.count("the element count", math.MaxInt32))
		addresses = d.addressList(d.fieldsLeft() - d.layout.Immediates)
	case modeBulkDeltas:
		base := d.hex("the base address")
		info.Elements = uint64(d.count("the element count", math.MaxInt32))
		if steps := d.fieldsLeft() - d.layout.Immediates; steps > 0 || base != 0 {
			addresses = d.stepsFrom(base, max(steps, 0)+1)
		}
	default:
		d.failf("a TMA transfer has address mode %d, but must have %d or %d", mode, modeBulkList, modeBulkDeltas)
	}
	d.data = d.data.AppendBulk(info, addresses)
}

func (d *decoder) values() {
	d.words = d.words[:0]
	for d.err == nil && d.atNumber() {
		n := d.count("the number of values", kernel.WarpSize)
		d.words = append(d.words, uint64(n))
		for range n {
			d.words = append(d.words, d.hex("a value"))
		}
	}
	d.data = d.data.AppendList(d.words)
}
