package trace

import (
	"errors"
	"fmt"

	"github.com/warpline/warpline/kernel"
)

const none = -1

// grouped assembles a file that lists its instructions by block and then by warp.
type grouped struct {
	blockQueue
	layout *layout
	spool  *spool

	block         draft // with a nil Block between blocks
	placed        bool  // the block has said where it is
	seenWarps     []bool
	seenBlocks    blockSet
	warp          int
	stated, found int // the warp's instructions
}

func (g *grouped) add(b *batch) (int, error) {
	for _, it := range b.items {
		if err := g.take(it, b); err != nil {
			return int(it.line), err
		}
	}
	return 0, nil
}

func (g *grouped) take(it item, b *batch) error {
	if it.kind == itemBegin {
		return g.begin()
	}
	if g.block.Block == nil {
		return fmt.Errorf("expected %s before this line", beginBlock)
	}
	switch it.kind {
	case itemSteps:
		if g.stated == none {
			return errors.New(`expected "warp =" and "insts =" lines before this instruction`)
		}
		g.found += len(b.segments[it.n].Steps)
		return g.block.extend(g.warp, b.segments[it.n])
	case itemWarp:
		return g.beginWarp(it.n)
	case itemCount:
		if g.warp == none || g.stated != none {
			return errors.New(`expected a "warp =" line before "insts ="`)
		}
		g.stated = it.n
	case itemBlockAt:
		return g.place(b.positions[it.n])
	case itemClusterAt:
		g.cluster().At = b.positions[it.n]
	case itemClusterWithin:
		g.cluster().Within = b.positions[it.n]
	case itemClusterRank:
		g.cluster().Rank = it.n
	case itemEnd:
		if err := g.endWarp(); err != nil {
			return err
		}
		g.push(g.block)
		g.block = draft{}
	}
	return nil
}

func (g *grouped) begin() error {
	if g.block.Block != nil {
		return fmt.Errorf("block %v has no %s", g.block.At, endBlock)
	}
	g.block, g.placed, g.warp, g.stated = newDraft(g.layout, g.spool), false, none, none
	g.seenWarps = append(g.seenWarps[:0], make([]bool, len(g.block.Warps))...)
	return nil
}

func (g *grouped) place(at kernel.Dim) error {
	switch {
	case g.placed:
		return fmt.Errorf("block %v has no %s", g.block.At, endBlock)
	case !g.layout.Grid.Contains(at):
		return fmt.Errorf("block %v lies outside the grid (%v)", at, g.layout.Grid)
	case !g.seenBlocks.add(g.layout.Grid.Index(at)):
		return fmt.Errorf("block %v appears twice", at)
	}
	g.block.At, g.placed = at, true
	return nil
}

func (g *grouped) cluster() *kernel.Cluster {
	if g.block.Cluster == nil {
		g.block.Cluster = &kernel.Cluster{}
	}
	return g.block.Cluster
}

func (g *grouped) beginWarp(warp int) error {
	if err := g.endWarp(); err != nil {
		return err
	}
	switch {
	case warp >= len(g.seenWarps):
		return fmt.Errorf("block %v has %d warps, so there is no warp %d", g.block.At, len(g.seenWarps), warp)
	case g.seenWarps[warp]:
		return fmt.Errorf("warp %d appears twice in block %v", warp, g.block.At)
	}
	g.seenWarps[warp], g.warp, g.stated, g.found = true, warp, none, 0
	return nil
}

func (g *grouped) endWarp() error {
	switch {
	case !g.placed:
		return errors.New(`expected a "thread block =" line before this one`)
	case g.warp == none:
	case g.stated == none:
		return fmt.Errorf(`warp %d of block %v has no "insts =" line`, g.warp, g.block.At)
	case g.found != g.stated:
		return fmt.Errorf("warp %d of block %v says insts = %d, but has %d", g.warp, g.block.At, g.stated, g.found)
	}
	return nil
}

func (g *grouped) end() error {
	if g.block.Block != nil {
		return fmt.Errorf("the file is cut short: it ends inside block %v", g.block.At)
	}
	return nil
}

// blockSet holds block indexes. They nearly always come in order, which takes no memory.
type blockSet struct {
	allBelow int
	others   map[int]uint64 // 64 blocks an entry
}

// add reports whether the index is new.
func (s *blockSet) add(index int) bool {
	word, bit := index/64, uint64(1)<<(index%64)
	switch {
	case index < s.allBelow || s.others[word]&bit != 0:
		return false
	case index == s.allBelow:
		s.allBelow++
	case s.others == nil:
		s.others = map[int]uint64{word: bit}
	default:
		s.others[word] |= bit
	}
	return true
}
