package trace

import (
	"bytes"
	"math"

	"github.com/warpline/warpline/kernel"
)

const (
	beginBlock = "#BEGIN_TB"
	endBlock   = "#END_TB"
)

type itemKind uint8

const (
	itemSteps itemKind = iota
	itemBegin
	itemEnd
	itemBlockAt
	itemClusterAt
	itemClusterWithin
	itemClusterRank
	itemWarp
	itemCount
)

// item is a line that groups instructions, or a run of the instructions themselves.
type item struct {
	kind itemKind
	line int32 // within the chunk, from 1
	n    int   // the line's number, or the index of its segment or position in the batch
}

// batch is a parsed chunk.
type batch struct {
	items     []item
	segments  []sizedSegment
	positions []kernel.Dim
	cluster   kernel.Dim // the largest place within a cluster that a raw line gave
	lines     int
	err       error // the fault on the last of those lines
}

// parser turns chunks into batches. It belongs to one thread at a time, and keeps what it learns between chunks.
type parser struct {
	decoder
	code  *codeTable
	byPC  map[uint64]*pattern
	last  *pattern
	steps []kernel.Step
	store segmentStore
	seen  endingCache
	batch *batch
	first int // the line of steps[0]
}

func newParser(l *layout, code *codeTable) *parser {
	return &parser{decoder: decoder{layout: l}, code: code, byPC: map[uint64]*pattern{}, last: &pattern{}}
}

// parse reads whole lines into b, up to the first fault.
func (p *parser) parse(text []byte, b *batch) {
	p.cursor, p.batch = cursor{text: text}, b
	for p.pos < len(text) && p.err == nil {
		if len(p.steps) == 0 {
			p.first = b.lines + 1
		}
		if p.layout.prefix > 0 || !p.warpStart() && !p.predictedLines() {
			b.lines++
			p.line()
		}
		if len(p.steps)+len(p.data) >= segmentWords {
			p.endSegment()
		}
	}
	p.endSegment()
	b.err = p.err
}

// matchRest takes a line that starts with the pattern's head, or leaves everything as it was.
func (p *parser) matchRest(pat *pattern) bool {
	pos, words := p.pos, len(p.data)
	p.pos += len(pat.head)
	if p.finish(pat) {
		return true
	}
	p.pos, p.data, p.err = pos, p.data[:words], nil
	return false
}

func (p *parser) line() {
	if p.atEnd() {
		p.pos++
		return
	}
	if !isInstruction(p.cursor) {
		p.groupingLine()
		return
	}
	if p.layout.prefix > 0 {
		p.prefix()
	}
	pat := p.last.successor(p.text[p.pos:])
	if pat == nil {
		pat = p.recall()
	}
	if p.err == nil && (pat == nil || !p.matchRest(pat)) {
		pat = p.learn()
	}
	if p.err != nil {
		return
	}
	p.steps = append(p.steps, pat.step)
	if pat.head != nil {
		p.last.precede(pat)
		p.last = pat
	}
}

// prefix reads the numbers before an instruction. A raw line's owner goes to the data, ahead of its records.
func (p *parser) prefix() {
	left := p.layout.prefix
	if p.layout.raw {
		at, warp := p.dim("the block's position"), p.count("the warp", p.layout.WarpsPerBlock()-1)
		if !p.layout.Grid.Contains(at) {
			p.failf("block %v lies outside the grid (%v)", at, p.layout.Grid)
		}
		p.data = append(p.data, uint64(newOwner(p.layout.Grid.Index(at), warp)))
		if left -= ownerNumbers; left >= clusterNumbers {
			p.dim("the cluster's position")
			p.batch.cluster = farthest(p.batch.cluster, p.dim("the block's position in its cluster"))
			left -= clusterNumbers - 1
		}
	}
	for range left {
		p.decimal("a number before the PC")
	}
	p.skipBlanks()
}

func farthest(a, b kernel.Dim) kernel.Dim {
	return kernel.Dim{X: max(a.X, b.X), Y: max(a.Y, b.Y), Z: max(a.Z, b.Z)}
}

// warpStart is a fast path for the lines between two warps, when they are exactly as the tracer writes them.
func (p *parser) warpStart() bool {
	warp, rest, ok := cutNumber(p.text[p.pos:], "\nwarp = ")
	if !ok {
		return false
	}
	count, rest, ok := cutNumber(rest, "\ninsts = ")
	if !ok || rest[0] != '\n' {
		return false
	}
	p.batch.lines += 2
	p.addItem(itemWarp, warp)
	p.batch.lines++
	p.addItem(itemCount, count)
	p.pos = len(p.text) - len(rest) + 1
	return true
}

// cutNumber takes a label and up to 9 digits off the front of text that ends in a newline.
func cutNumber(text []byte, label string) (n int, rest []byte, ok bool) {
	if len(text) <= len(label) || string(text[:len(label)]) != label {
		return 0, nil, false
	}
	digits := 0
	for rest = text[len(label):]; digits < 9 && rest[digits]-'0' < 10; digits++ {
		n = n*10 + int(rest[digits]-'0')
	}
	return n, rest[digits:], digits > 0
}

// groupingLines lists the commonest first.
var groupingLines = [...]struct {
	key        []byte
	kind       itemKind
	isPosition bool
}{
	{[]byte("warp"), itemWarp, false},
	{[]byte("insts"), itemCount, false},
	{[]byte("thread block"), itemBlockAt, true},
	{[]byte("cluster id"), itemClusterAt, true},
	{[]byte("cluster cta"), itemClusterWithin, true},
	{[]byte("cluster rank"), itemClusterRank, false},
}

func (p *parser) groupingLine() {
	start := p.pos
	if p.text[start] == '#' {
		if word := p.word(); bytes.EqualFold(word, []byte(beginBlock)) {
			p.addItem(itemBegin, 0)
		} else if bytes.EqualFold(word, []byte(endBlock)) {
			p.addItem(itemEnd, 0)
		}
		p.skipLine()
		return
	}
	for p.text[p.pos] != '=' && p.text[p.pos] != '\n' {
		p.pos++
	}
	if p.text[p.pos] == '=' {
		key := p.text[start:p.pos]
		p.pos++
		if p.keyedLine(bytes.TrimSpace(key)) || p.keyedLine(bytes.ToLower(bytes.Join(bytes.Fields(key), []byte(" ")))) {
			return
		}
	}
	p.pos = start
	p.expected("an instruction, a block or a warp")
}

func (p *parser) keyedLine(key []byte) (known bool) {
	for i := range groupingLines {
		line := &groupingLines[i]
		if !bytes.Equal(key, line.key) {
			continue
		}
		n := len(p.batch.positions)
		if line.isPosition {
			p.batch.positions = append(p.batch.positions, p.position(string(line.key)))
		} else if n = p.count("the number", math.MaxInt64); !p.atEnd() {
			p.expected("the end of the line")
		}
		if p.err == nil {
			p.addItem(line.kind, n)
			p.pos++
		}
		return true
	}
	return false
}

func (p *parser) addItem(kind itemKind, n int) {
	p.endSegment()
	p.batch.items = append(p.batch.items, item{kind, int32(p.batch.lines), n})
}

func (p *parser) endSegment() {
	if b := p.batch; len(p.steps) > 0 {
		b.items = append(b.items, item{itemSteps, int32(p.first), len(b.segments)})
		b.segments = append(b.segments, p.store.keep(p.steps, p.data))
	}
	p.steps, p.data = p.steps[:0], p.data[:0]
}
