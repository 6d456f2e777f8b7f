package trace

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/warpline/warpline/kernel"
)

// encoder writes instructions as grouped lines, the inverse of decoder.
type encoder struct {
	header  *Header
	static  []staticText // by index into the code
	scratch [kernel.WarpSize]uint64
}

// staticText is the parts of an instruction's line that come before its mask, before its addresses, and after them.
type staticText struct{ place, operands, tail []byte }

func appendBlockStart(text []byte, b *kernel.Block) []byte {
	text = fmt.Appendf(text, "%s\n\nthread block = %v\n", beginBlock, b.At)
	if c := b.Cluster; c != nil {
		text = fmt.Appendf(text, "cluster id = %v\ncluster cta = %v\ncluster rank = %d\n", c.At, c.Within, c.Rank)
	}
	return text
}

func appendWarpStart(text []byte, warp, instrs int) []byte {
	text = strconv.AppendInt(append(text, "\nwarp = "...), int64(warp), 10)
	return append(strconv.AppendInt(append(text, "\ninsts = "...), int64(instrs), 10), '\n')
}

func (e *encoder) appendLine(text []byte, x kernel.Executed) []byte {
	if x.Index >= len(e.static) {
		e.static = append(e.static, make([]staticText, x.Index+1-len(e.static))...)
	}
	static := &e.static[x.Index]
	if static.place == nil {
		*static = e.describe(x.Instr)
	}
	text = append(text, static.place...)
	for shift := 28; shift >= 0; shift -= 4 {
		text = append(text, "0123456789abcdef"[x.Mask>>shift&15])
	}
	text = append(text, static.operands...)
	if x.Access != nil {
		text = e.appendAccess(text, x)
	} else if x.Bulk != nil {
		text = appendBulk(text, x.Bulk)
	}
	text = append(text, static.tail...)
	if x.Values != nil {
		for _, group := range x.Values.Groups() {
			text = appendDecimal(text, int64(len(group)))
			for _, word := range group {
				text = fmt.Appendf(text, "%08x ", word)
			}
		}
	}
	return append(text, '\n')
}

func (e *encoder) describe(in *kernel.Instr) (s staticText) {
	isMark := strings.HasPrefix(in.Opcode, "REPLAY_") && e.header.isVersion2()
	if e.header.LineInfo && !isMark {
		s.place = appendDecimal(nil, int64(in.Line))
	}
	s.place = fmt.Appendf(s.place, "%04x ", in.PC)
	s.operands = appendRegisters([]byte{' '}, in.Dests)
	s.operands = appendRegisters(append(s.operands, in.Opcode+" "...), in.Sources)
	if e.header.isVersion2() && strings.Contains(in.Opcode, "GMMA") {
		s.operands = appendDecimal(s.operands, int64(oneIf(in.ClosesGroup)))
	}
	if !in.Bulk {
		s.operands = appendDecimal(s.operands, int64(in.Width))
	}
	immediates := in.Immediates
	if !e.header.isVersion2() { // the older tracers keep only the last
		immediates = immediates[max(0, len(immediates)-1):]
	}
	for i := range max(e.header.Immediates, min(1, len(immediates))) {
		var immediate int64
		if i < len(immediates) {
			immediate = immediates[i]
		}
		s.tail = appendDecimal(s.tail, immediate)
	}
	if in.HasValues {
		s.tail = append(s.tail, "Val "...)
	} else if e.header.Values && !isMark {
		s.tail = append(s.tail, "NoVal "...)
	}
	return s
}

func appendDecimal(text []byte, n int64) []byte { return append(strconv.AppendInt(text, n, 10), ' ') }

func appendAddress(text []byte, address uint64) []byte {
	return append(strconv.AppendUint(append(text, "0x"...), address, 16), ' ')
}

func appendRegisters(text []byte, regs []kernel.Reg) []byte {
	text = appendDecimal(text, int64(len(regs)))
	for _, reg := range regs {
		text = append(append(text, reg.String()...), ' ')
	}
	return text
}

func appendSteps(text []byte, addresses []uint64) []byte {
	for i := 1; i < len(addresses); i++ {
		text = appendDecimal(text, int64(addresses[i]-addresses[i-1]))
	}
	return text
}

func (e *encoder) appendAccess(text []byte, x kernel.Executed) []byte {
	// Accel-Sim applies a stride only to an unbroken run of lanes.
	lanes := x.Mask >> (bits.TrailingZeros32(x.Mask) % kernel.WarpSize)
	if base, stride, ok := x.Access.Strided(); ok && lanes&(lanes+1) == 0 || x.Mask == 0 {
		return appendDecimal(appendAddress(appendDecimal(text, modeStride), base), stride)
	}
	addresses := x.Access.Addresses(x.Mask, &e.scratch)
	return appendSteps(appendAddress(appendDecimal(text, modeDeltas), addresses[0]), addresses)
}

func appendBulk(text []byte, bulk kernel.Bulk) []byte {
	info, addresses := bulk.Info(), bulk.Addresses()
	text = appendAddress(appendDecimal(text, int64(info.ElementBytes)), info.Barrier)
	if text = appendDecimal(text, int64(oneIf(info.Multicast != 0))); info.Multicast != 0 {
		text = appendAddress(text, info.Multicast)
	}
	text = appendDecimal(appendDecimal(text, int64(info.Bytes)), int64(info.BytesOutOfBounds))
	if len(addresses) == 1 { // the other mode cannot hold a lone element
		return appendAddress(appendDecimal(appendDecimal(text, modeBulkList), int64(info.Elements)), addresses[0])
	}
	var base uint64
	if len(addresses) > 0 {
		base = addresses[0]
	}
	return appendSteps(appendDecimal(appendAddress(appendDecimal(text, modeBulkDeltas), base), int64(info.Elements)), addresses)
}
