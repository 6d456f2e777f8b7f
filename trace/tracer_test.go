package trace

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/warpline/warpline/kernel"
)

// tracer makes up a kernel and prints it as one of the real tracers would. It shares no code with the writer.
type tracer struct {
	dialect
	rng    *rand.Rand
	code   []kernel.Instr
	grid   kernel.Dim
	blocks [][][]executed
}

type dialect struct {
	Version                   string
	Immediates                int
	Raw, LineInfo, Core       bool
	Lists, Trailing, Values   bool
	Separator, LineEnd, Start string
}

var dialects = rapid.Custom(func(t *rapid.T) dialect {
	d := rapid.SampledFrom([]dialect{
		{}, {Version: "1.2"}, {Version: "3"}, {Version: "4"}, {Version: "4", Immediates: 1}, {Version: "5", Immediates: 1},
		{Version: "5", Immediates: 2}, {Version: "6", Immediates: 2, Values: true},
	}).Draw(t, "version")
	d.Raw, d.Lists, d.Trailing = rapid.Bool().Draw(t, "raw"), d.Version < "3" || rapid.Bool().Draw(t, "lists"), rapid.Bool().Draw(t, "trailing")
	d.LineInfo = d.Version >= "4" && rapid.Bool().Draw(t, "lineinfo")
	d.Core = d.Version >= "5" && rapid.Bool().Draw(t, "core")
	d.Separator = rapid.SampledFrom([]string{" ", " ", " ", "\t", "  "}).Draw(t, "separator")
	d.LineEnd = rapid.SampledFrom([]string{" \n", " \n", "\n", " \r\n", "\r\n", "\n\n"}).Draw(t, "line end")
	d.Start = rapid.SampledFrom([]string{"", "\ufeff", "\n"}).Draw(t, "start")
	return d
})

func drawTracer(t *rapid.T) *tracer {
	g := &tracer{dialect: dialects.Draw(t, "dialect"), rng: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
	g.grid = kernel.Dim{X: 2, Y: rapid.IntRange(1, 2).Draw(t, "rows"), Z: 1}
	for range rapid.IntRange(1, 24).Draw(t, "instructions") {
		g.code = append(g.code, g.instruction())
	}
	longest := rapid.SampledFrom([]int{4, 40, 300}).Draw(t, "longest warp")
	for range g.grid.Size() {
		g.blocks = append(g.blocks, [][]executed{g.warp(1 + longest), g.warp(g.rng.IntN(longest)), g.warp(g.rng.IntN(3))})
	}
	return g
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (g *tracer) instruction() kernel.Instr {
	// PCs collide, as a callee's do with its caller's.
	in := kernel.Instr{PC: uint64(len(g.code)%17) * 0x70, Opcode: oneOf(g.rng, "FFMA", "IADD3", "BRA", "LDG.E", "STS.64", "BAR.SYNC", "LDGSTS.E.128")}
	register := func() kernel.Reg { return oneOf(g.rng, 2, 21, kernel.RZ) }
	if g.Immediates == 2 {
		in.Opcode = oneOf(g.rng, in.Opcode, in.Opcode, in.Opcode, "HGMMA.64x8x16.F32", "UTMALDG.2D", "REPLAY_START", "REPLAY_END", "ARRIVES.LDGSTSBAR.64")
		register = func() kernel.Reg { return oneOf(g.rng, 2, kernel.RZ, kernel.UR0+4, kernel.URZ) }
	}
	in.Immediates = make([]int64, g.Immediates)
	if strings.HasPrefix(in.Opcode, "REPLAY") {
		in.PC = 0
		return in
	}
	if g.LineInfo {
		in.Line = g.rng.IntN(2000)
	}
	if in.Bulk = in.Opcode == "UTMALDG.2D"; in.Bulk {
		return in
	}
	in.Width = map[string]int{"LDG.E": 4, "STS.64": 8, "LDGSTS.E.128": 16}[in.Opcode]
	in.ClosesGroup = strings.Contains(in.Opcode, "GMMA") && g.rng.IntN(2) == 0
	in.HasValues = g.Values && (in.Opcode == "BAR.SYNC" || in.Opcode == "STS.64")
	for range g.rng.IntN(2) {
		in.Dests = append(in.Dests, register())
	}
	for range g.rng.IntN(6) {
		in.Sources = append(in.Sources, register())
	}
	for i := range in.Immediates {
		in.Immediates[i] = oneOf[int64](g.rng, 0, 0, 1, 16, -2147483648)
	}
	return in
}

// warp mostly follows the code with the same mask and the same layout of lanes, so that predictions both hold and fail.
func (g *tracer) warp(length int) (steps []executed) {
	mask := kernel.AllLanes
	for at := 0; len(steps) < length-1; at++ {
		if g.rng.IntN(12) == 0 {
			at, mask = g.rng.IntN(len(g.code)), oneOf(g.rng, kernel.AllLanes, kernel.AllLanes, 0, 1<<9, 0x00ffff00, 0x0f0f0f0f, g.rng.Uint32())
		}
		x := executed{Instr: g.code[at%len(g.code)], Mask: mask}
		if x.Width != 0 {
			x.Addresses = g.addresses(bits.OnesCount32(mask), oneOf(g.rng, at, at, at, g.rng.IntN(5)))
		} else if x.Bulk {
			x.Addresses = g.addresses(oneOf(g.rng, 0, 1, 2, 70), at)
			x.Transfer = kernel.BulkInfo{ElementBytes: 2, Barrier: 0x400, Multicast: uint64(at % 3), Bytes: 256, BytesOutOfBounds: 8, Elements: 128}
		}
		if x.HasValues {
			x.Values = [][]uint64{{g.rng.Uint64()}, slices.Repeat([]uint64{uint64(at)}, kernel.WarpSize)}[:g.rng.IntN(3)]
		}
		steps = append(steps, x)
	}
	if length > 0 {
		steps = append(steps, executed{Instr: kernel.Instr{PC: 0xfff0, Opcode: "EXIT", Immediates: make([]int64, g.Immediates)}, Mask: kernel.AllLanes})
	}
	return steps
}

func (g *tracer) addresses(n, layout int) []uint64 {
	list, base := make([]uint64, n), 1+g.rng.Uint64()>>oneOf(g.rng, 1, 17, 17, 52)
	for i := range list {
		lane := uint64(i)
		list[i] = base + [...]uint64{4 * lane, -lane * 8, lane%4*16 + lane/4*768, g.rng.Uint64() >> g.rng.IntN(64), lane / 8 * 16}[layout%5]
	}
	return list
}

func (g *tracer) cluster(at kernel.Dim) *kernel.Cluster {
	if g.Immediates < 2 {
		return nil
	}
	return &kernel.Cluster{At: kernel.Dim{Y: at.Y}, Within: kernel.Dim{X: at.X}, Rank: at.X}
}

// listing is what reading the text must give.
func (g *tracer) listing() (lines []string) {
	for b, warps := range g.blocks {
		lines = append(lines, blockTitle(g.grid.At(b), g.cluster(g.grid.At(b))))
		for w, steps := range warps {
			for _, x := range steps {
				lines = append(lines, fmt.Sprint(w, " ", x))
			}
		}
	}
	return lines
}

func (g *tracer) text() []byte {
	text := fmt.Sprintf("%s-kernel name = _Z1kv\n-kernel id = 1\n-grid dim = (%v)\n-block dim = (70,1,1)\n", g.Start, g.grid)
	if g.Version != "" {
		text += "-accelsim tracer version = " + g.Version + "\n"
	}
	if g.LineInfo {
		text += "-enable lineinfo = 1\n"
	}
	text += "\n#traces format = PC mask" + []string{"", " immediate", " immediate1 immediate2"}[g.Immediates]
	if g.Values {
		text += " Val|NoVal"
	}
	body := g.grouped
	if g.Raw {
		body = g.raw
	}
	text += "\n\n" + body()
	if strings.Contains(g.LineEnd, "\r") {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r", ""), "\n", "\r\n")
	}
	return []byte(text)
}

func (g *tracer) grouped() string {
	var text strings.Builder
	for b, warps := range g.blocks {
		at := g.grid.At(b)
		fmt.Fprintf(&text, "#BEGIN_TB\n\nthread block = %v\n", at)
		if c := g.cluster(at); c != nil {
			fmt.Fprintf(&text, "cluster id = %v\ncluster cta = %v\ncluster rank = %d\n", c.At, c.Within, c.Rank)
		}
		for w, steps := range warps {
			fmt.Fprintf(&text, "\nwarp = %d\ninsts = %d\n", w, len(steps))
			prefix := ""
			if g.Version < "3" {
				prefix = fmt.Sprintf("%d %d 0 %d ", at.X, at.Y, w)
			}
			for _, x := range steps {
				text.WriteString(g.line(prefix, x))
			}
		}
		text.WriteString("\n#END_TB\n\n")
	}
	return text.String()
}

func (g *tracer) raw() string {
	var warps [][]string
	for b := range g.blocks {
		for w, steps := range g.blocks[b] {
			at := g.grid.At(b)
			prefix := fmt.Sprintf("%d %d 0 %d ", at.X, at.Y, w)
			if g.Immediates == 2 {
				prefix += fmt.Sprintf("0 %d 0 %d 0 0 %[2]d ", at.Y, at.X)
			}
			var lines []string
			for _, x := range steps {
				if sharedSide := x; x.Opcode == "LDGSTS.E.128" && g.Immediates > 0 {
					sharedSide.Addresses = g.addresses(len(x.Addresses), 0)
					lines = append(lines, g.line(prefix, sharedSide))
				}
				lines = append(lines, g.line(prefix, x))
			}
			warps = append(warps, lines)
		}
	}
	var text strings.Builder
	for {
		if warps = slices.DeleteFunc(warps, func(lines []string) bool { return len(lines) == 0 }); len(warps) == 0 {
			return text.String()
		}
		w := g.rng.IntN(len(warps))
		text.WriteString(warps[w][0])
		warps[w] = warps[w][1:]
	}
}

func (g *tracer) line(prefix string, x executed) string {
	isMark, line := strings.HasPrefix(x.Opcode, "REPLAY"), prefix
	if g.Core {
		line += "17 3 "
	}
	if g.LineInfo && !isMark {
		line += fmt.Sprint(x.Line, " ")
	}
	line += fmt.Sprintf("%04x %08x %d %v %s %d %v ", x.PC, x.Mask, len(x.Dests), x.Dests, x.Opcode, len(x.Sources), x.Sources)
	if strings.Contains(x.Opcode, "GMMA") {
		line += fmt.Sprint(oneIf(x.ClosesGroup), " ")
	}
	if x.Bulk {
		line += g.transfer(x)
	} else if line += fmt.Sprint(x.Width, " "); x.Width != 0 {
		line += g.access(x)
	}
	line += fmt.Sprint(x.Immediates)
	if x.HasValues {
		line += " Val"
		for _, group := range x.Values {
			line += fmt.Sprintf(" %d %08x", len(group), group)
		}
	} else if g.Values && !isMark {
		line += " NoVal"
	}
	if g.Trailing && x.Opcode == "STS.64" {
		line += fmt.Sprint(" STORE_DATA U32 1 ", g.rng.IntN(100))
	}
	fields := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '[' || r == ']' })
	return strings.Join(fields, g.Separator) + g.LineEnd
}

func stepsBetween(addresses []uint64) (steps []int64) {
	for i := 1; i < len(addresses); i++ {
		steps = append(steps, int64(addresses[i]-addresses[i-1]))
	}
	return steps
}

func (g *tracer) access(x executed) string {
	steps := stepsBetween(x.Addresses)
	switch {
	case x.Mask == kernel.AllLanes && slices.Min(steps) == slices.Max(steps):
		return fmt.Sprintf("1 %#x %d ", x.Addresses[0], steps[0])
	case g.Lists:
		return fmt.Sprintf("0 %#016x ", x.Addresses)
	case x.Mask == 0:
		return "1 0x0 0 "
	}
	return fmt.Sprintf("2 %#x %d ", x.Addresses[0], steps)
}

func (g *tracer) transfer(x executed) string {
	info, multicast := x.Transfer, "0"
	if info.Multicast != 0 {
		multicast = fmt.Sprintf("1 %#x", info.Multicast)
	}
	start := fmt.Sprintf("%d %#x %s %d %d ", info.ElementBytes, info.Barrier, multicast, info.Bytes, info.BytesOutOfBounds)
	if g.Lists || len(x.Addresses) < 2 {
		return start + fmt.Sprintf("3 %d %#x ", info.Elements, x.Addresses)
	}
	return start + fmt.Sprintf("4 %#x %d %d ", x.Addresses[0], info.Elements, stepsBetween(x.Addresses))
}
