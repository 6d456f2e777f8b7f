package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/warpline/warpline/kernel"
)

const (
	// firstWithoutPrefix is the version of the tracer from which grouped lines do not repeat their block and warp.
	firstWithoutPrefix = 3
	// newestTracer is the last version whose lines are understood.
	newestTracer = 6
	// firstWithTMA is the binary version from which a kernel needs the lines of Accel-Sim 2.0.
	firstWithTMA = 90
)

// Header is what a kernel file says before its first block.
type Header struct {
	kernel.Launch
	NVBitVersion  string
	TracerVersion float64 // 0 before March 2020
	LineInfo      bool    // each instruction starts with its source line
	Immediates    int     // how many end each instruction; 2 marks the lines of Accel-Sim 2.0
	Values        bool    // each instruction ends with Val or NoVal
}

// NewHeader describes a kernel that no tracer recorded, in the last form that every Accel-Sim reads, or for Hopper in
// that of Accel-Sim 2.0.
func NewHeader(launch kernel.Launch) Header {
	if launch.BinaryVersion >= firstWithTMA {
		return Header{Launch: launch, TracerVersion: newestTracer, Immediates: 2, Values: true}
	}
	return Header{Launch: launch, TracerVersion: 5, Immediates: 1}
}

func (h *Header) isVersion2() bool { return h.Immediates == 2 }

// setField applies a line of the form "-key = value". Forks add keys of their own, which are ignored.
func (h *Header) setField(line string) error {
	key, value, ok := strings.Cut(line[1:], "=")
	if !ok {
		return fmt.Errorf("expected a header line of the form -key = value, found %.40q", line)
	}
	key, value = strings.ToLower(strings.Join(strings.Fields(key), " ")), strings.TrimSpace(value)
	c := cursor{text: []byte(value + "\n")}
	switch key {
	case "kernel name":
		h.Name = value
		return nil
	case "nvbit version":
		h.NVBitVersion = value
		return nil
	case "accelsim tracer version":
		return h.setTracerVersion(value)
	case "kernel id":
		h.ID = c.count(key, math.MaxInt32)
	case "grid dim":
		h.Grid = c.extent(key, maxGridBlocks)
	case "block dim":
		h.Block = c.extent(key, maxBlockThreads)
	case "shmem":
		h.SharedBytes = c.count(key, math.MaxInt32)
	case "nregs":
		h.Registers = c.count(key, math.MaxUint16)
	case "binary version":
		h.BinaryVersion = c.count(key, math.MaxUint16)
	case "cuda stream id":
		h.Stream = uint64(c.decimal(key))
	case "shmem base_addr":
		h.SharedBase = c.hex(key)
	case "local mem base_addr":
		h.LocalBase = c.hex(key)
	case "enable lineinfo":
		h.LineInfo = c.count(key, 1) == 1
	default:
		return nil
	}
	if !c.atEnd() {
		c.expected("nothing after " + key)
	}
	return c.err
}

func (h *Header) setTracerVersion(value string) (err error) {
	h.TracerVersion, err = strconv.ParseFloat(value, 64)
	if err != nil || !(h.TracerVersion >= 0 && h.TracerVersion <= newestTracer) {
		return fmt.Errorf("tracer version %.40q is unknown: versions up to %d can be read", value, newestTracer)
	}
	return nil
}

// setFormat reads the closing comment. Only its ending can be trusted.
func (h *Header) setFormat(comment string) {
	h.Values = strings.Contains(comment, "NoVal")
	if strings.Contains(comment, "immediate2") {
		h.Immediates = 2
	} else if strings.Contains(comment, "immediate") {
		h.Immediates = 1
	}
}

func (h *Header) check() error {
	switch {
	case h.Grid.X == 0 && h.Block.X == 0:
		return errors.New("this is not a kernel trace: it has no -grid dim and -block dim lines")
	case h.Grid.X == 0:
		return errors.New("the header has no -grid dim line")
	case h.Block.X == 0:
		return errors.New("the header has no -block dim line")
	}
	return nil
}

// position reads the rest of the line as "x,y,z" or "(x,y,z)".
func (c *cursor) position(what string) kernel.Dim {
	var scratch [64]byte
	inner := cursor{text: scratch[:0]}
	for ; c.text[c.pos] != '\n'; c.pos++ {
		b := c.text[c.pos]
		if b == '(' || b == ',' || b == ')' {
			b = ' '
		}
		inner.text = append(inner.text, b)
	}
	inner.text = append(inner.text, '\n')
	at := inner.dim("a number")
	if inner.err != nil || !inner.atEnd() {
		c.failf("%s must be three whole numbers x,y,z", what)
	}
	return at
}

func (c *cursor) dim(what string) kernel.Dim {
	return kernel.Dim{X: c.count(what, math.MaxInt32), Y: c.count(what, math.MaxInt32), Z: c.count(what, math.MaxInt32)}
}

func (c *cursor) extent(what string, most int) kernel.Dim {
	d := c.position(what)
	if size := float64(d.X) * float64(d.Y) * float64(d.Z); size < 1 || size > float64(most) {
		c.failf("%s (%v) holds %.0f, but must hold from 1 to %d", what, d, size, most)
	}
	return d
}

func (h *Header) appendTo(text []byte) []byte {
	lineInfo, format := 0, "PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width [address_mode] [mem_addresses]"
	if h.LineInfo {
		lineInfo, format = 1, "line_num "+format
	}
	format += [...]string{"", " immediate", " immediate1 immediate2"}[h.Immediates]
	if h.Values {
		format += " Val|NoVal"
	}
	return fmt.Appendf(text, `-kernel name = %s
-kernel id = %d
-grid dim = (%v)
-block dim = (%v)
-shmem = %d
-nregs = %d
-binary version = %d
-cuda stream id = %d
-shmem base_addr = 0x%016x
-local mem base_addr = 0x%016x
-nvbit version = %s
-accelsim tracer version = %g
-enable lineinfo = %d

#traces format = %s

`, strings.ReplaceAll(h.Name, "\n", " "), h.ID, h.Grid, h.Block, h.SharedBytes, h.Registers, h.BinaryVersion, h.Stream, h.SharedBase, h.LocalBase,
		cmp.Or(h.NVBitVersion, "none"), h.TracerVersion, lineInfo, format)
}
