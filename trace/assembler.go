package trace

import (
	"github.com/warpline/warpline/kernel"
)

// assembler makes blocks out of batches, which it gets in file order.
type assembler interface {
	// add takes a batch. A fault comes with its line in the batch.
	add(b *batch) (line int, err error)
	// end says that the file has ended.
	end() error
	// next returns a whole block, or nil if none is ready.
	next() (*kernel.Block, error)
	// readyBytes is the size of the blocks that next has yet to return.
	readyBytes() int
}

// draft is a block that is being put together.
type draft struct {
	*kernel.Block
	spool *spool
	bytes int // held in memory
	size  int // wherever it is
}

func newDraft(l *layout, s *spool) draft {
	warps := l.WarpsPerBlock()
	return draft{Block: &kernel.Block{Warps: make([]kernel.Warp, warps)}, spool: s, size: (1 + warps) * segmentOverhead}
}

// extend adds a segment to a warp.
func (d *draft) extend(warp int, segment sizedSegment) (err error) {
	w, bytes := &d.Warps[warp], segment.bytes
	d.size += bytes
	d.Steps += int64(len(segment.Steps))
	if w.First.Steps == nil && w.Rest == nil && !overBudget() {
		w.First = segment.Segment
	} else {
		rest, ok := w.Rest.(*tape)
		if !ok {
			rest = &tape{spool: d.spool}
			w.Rest = rest
		}
		bytes, err = rest.add(segment)
	}
	d.bytes += bytes
	d.spool.hold(bytes)
	return err
}

// blockQueue holds the blocks that are complete.
type blockQueue struct {
	code   *codeTable
	drafts []draft
	bytes  int
}

func (q *blockQueue) push(d draft) {
	q.drafts = append(q.drafts, d)
	q.bytes += d.size
}

func (q *blockQueue) readyBytes() int { return q.bytes }

func (q *blockQueue) next() (*kernel.Block, error) {
	if len(q.drafts) == 0 {
		return nil, nil
	}
	d := q.drafts[0]
	q.drafts[0], q.drafts = draft{}, q.drafts[1:]
	q.bytes -= d.size
	spool, bytes := d.spool, d.bytes
	d.Code, d.Release = q.code.snapshot(), func() { spool.hold(-bytes) }
	return d.Block, spool.flush()
}
