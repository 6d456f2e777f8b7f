package trace

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/warpline/warpline/kernel"
)

const (
	maxBuckets    = 2048
	ownerWarpBits = 8
)

// owner is the warp that ran a raw line. Owners sort by block and then by warp.
type owner uint64

func newOwner(block, warp int) owner { return owner(block<<ownerWarpBits | warp) }
func (o owner) block() int           { return int(o >> ownerWarpBits) }
func (o owner) warp() int            { return int(o & (1<<ownerWarpBits - 1)) }

// ungrouped assembles a raw file, in which no block is known to be whole before the end. It is an external sort:
// lines go to buckets of neighbouring blocks as they come, and one bucket at a time is then sorted into warps.
type ungrouped struct {
	blockQueue
	layout *layout
	spool  *spool

	buckets         []bucket
	blocksPerBucket int
	lastInCluster   kernel.Dim
	ended           bool
}

type bucket struct {
	tape    tape
	pending kernel.Segment
	bytes   int
}

// rawWarp is a warp that is being picked out of its bucket.
type rawWarp struct {
	block     *draft
	pending   kernel.Segment
	exited    bool
	midLDGSTS bool
}

func newUngrouped(l *layout, code *codeTable, s *spool) *ungrouped {
	u := &ungrouped{blockQueue: blockQueue{code: code}, layout: l, spool: s}
	u.buckets = make([]bucket, min(maxBuckets, l.Grid.Size()))
	u.blocksPerBucket = (l.Grid.Size()-1)/len(u.buckets) + 1
	for i := range u.buckets {
		u.buckets[i].tape.spool = s
	}
	return u
}

// takeLine takes the data of one step off the front: its owner, and then its records.
func takeLine(data *kernel.Data, in *kernel.Instr) kernel.Data {
	line := *data
	*data = line[1:]
	for range in.Records() {
		data.Next()
	}
	return line[:len(line)-len(*data)]
}

// gather adds a step to a pending segment, and reports whether that is now full.
func gather(pending *kernel.Segment, step kernel.Step, data kernel.Data) bool {
	pending.Steps, pending.Data = append(pending.Steps, step), append(pending.Data, data...)
	return len(pending.Steps)+len(pending.Data) >= segmentWords
}

// seal empties a pending segment into one that may be kept.
func seal(pending *kernel.Segment) sizedSegment {
	sealed := kernel.Segment{Steps: slices.Clone(pending.Steps), Data: slices.Clone(pending.Data)}
	pending.Steps, pending.Data = pending.Steps[:0], pending.Data[:0]
	return sized(sealed)
}

func (u *ungrouped) add(b *batch) (int, error) {
	u.lastInCluster = farthest(u.lastInCluster, b.cluster)
	code := u.code.snapshot()
	for _, it := range b.items {
		if it.kind != itemSteps {
			return int(it.line), errors.New("a raw trace cannot hold the block and warp lines of a grouped one")
		}
		segment := b.segments[it.n]
		for _, step := range segment.Steps {
			line := takeLine(&segment.Data, &code[step.Instr()])
			to := &u.buckets[owner(line[0]).block()/u.blocksPerBucket]
			if gather(&to.pending, step, line) {
				bytes, err := to.tape.add(seal(&to.pending))
				if err != nil {
					return int(it.line), err
				}
				to.bytes += bytes
				u.spool.hold(bytes)
			}
		}
	}
	return 0, nil
}

func (u *ungrouped) end() error {
	u.ended = true
	return u.spool.flush()
}

func (u *ungrouped) next() (*kernel.Block, error) {
	for u.ended && len(u.drafts) == 0 && len(u.buckets) > 0 {
		if err := u.sort(&u.buckets[0]); err != nil {
			return nil, err
		}
		u.spool.hold(-u.buckets[0].bytes)
		u.buckets[0], u.buckets = bucket{}, u.buckets[1:]
	}
	return u.blockQueue.next()
}

// sort queues a bucket's blocks.
func (u *ungrouped) sort(b *bucket) error {
	warps := map[owner]*rawWarp{}
	blocks := map[int]*draft{}
	for last := false; !last; {
		segment, err := b.tape.NextSegment()
		if last = errors.Is(err, io.EOF); last {
			segment, err = b.pending, nil
		}
		if err == nil {
			err = u.deal(segment, warps, blocks)
		}
		if err != nil {
			return err
		}
	}
	for _, o := range slices.Sorted(maps.Keys(warps)) {
		w := warps[o]
		if !w.exited {
			return fmt.Errorf("the file is cut short: warp %d of block %v never exits", o.warp(), w.block.At)
		}
		if len(w.pending.Steps) > 0 {
			if err := w.block.extend(o.warp(), seal(&w.pending)); err != nil {
				return err
			}
		}
	}
	for _, index := range slices.Sorted(maps.Keys(blocks)) {
		u.push(*blocks[index])
	}
	return nil
}

func (u *ungrouped) deal(segment kernel.Segment, warps map[owner]*rawWarp, blocks map[int]*draft) error {
	code := u.code.snapshot()
	for _, step := range segment.Steps {
		in := &code[step.Instr()]
		line := takeLine(&segment.Data, in)
		o := owner(line[0])
		w := warps[o]
		if w == nil {
			if blocks[o.block()] == nil {
				blocks[o.block()] = u.newBlock(o.block())
			}
			w = &rawWarp{block: blocks[o.block()]}
			warps[o] = w
		}
		w.exited = w.exited || step.Mask() != 0 && strings.HasPrefix(in.Opcode, "EXIT")
		// Since it has written immediates, the tracer gives LDGSTS two lines: the shared side, then the global side.
		if u.layout.Immediates > 0 && strings.HasPrefix(in.Opcode, "LDGSTS") {
			if w.midLDGSTS = !w.midLDGSTS; w.midLDGSTS {
				continue
			}
		}
		if gather(&w.pending, step, line[1:]) {
			if err := w.block.extend(o.warp(), seal(&w.pending)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *ungrouped) newBlock(index int) *draft {
	d := newDraft(u.layout, u.spool)
	d.At = u.layout.Grid.At(index)
	if u.layout.prefix >= ownerNumbers+clusterNumbers {
		at, size := d.At, kernel.Dim{X: u.lastInCluster.X + 1, Y: u.lastInCluster.Y + 1, Z: u.lastInCluster.Z + 1}
		within := kernel.Dim{X: at.X % size.X, Y: at.Y % size.Y, Z: at.Z % size.Z}
		d.Cluster = &kernel.Cluster{At: kernel.Dim{X: at.X / size.X, Y: at.Y / size.Y, Z: at.Z / size.Z}, Within: within, Rank: size.Index(within)}
	}
	return &d
}
