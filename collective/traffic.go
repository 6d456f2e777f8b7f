package collective

import (
	"errors"
	"fmt"

	"github.com/warpline/warpline/shmem"
)

// Traffic is the size of every block of an alltoallv. A rank's blocks lie packed in its buffers, in order of rank.
// All members share one.
type Traffic struct {
	ranks   int
	largest int // block
	widest  int // buffer
	// Running totals, ranks+1 for each rank. Without them every block is the largest.
	sent, received []int
}

// MaxTrafficRanks is the largest team that a [Traffic] describes, in 256 MiB.
const MaxTrafficRanks = 4096

// NewTraffic asks for the bytes that each rank sends to each.
func NewTraffic(ranks int, bytes func(from, to int) int) (*Traffic, error) {
	if ranks < 1 || ranks > MaxTrafficRanks {
		return nil, fmt.Errorf("an alltoallv has from 1 to %d ranks, not %d", MaxTrafficRanks, ranks)
	}
	row := ranks + 1
	t := &Traffic{ranks: ranks, sent: make([]int, ranks*row), received: make([]int, ranks*row)}
	for from := range ranks {
		for to := range ranks {
			n := bytes(from, to)
			if n < 0 || n > MaxBytes {
				return nil, fmt.Errorf("rank %d cannot send %d bytes to rank %d", from, n, to)
			}
			out, in := from*row+to, to*row+from
			t.sent[out+1], t.received[in+1] = t.sent[out]+n, t.received[in]+n
			t.largest, t.widest = max(t.largest, n), max(t.widest, t.sent[out+1], t.received[in+1])
		}
	}
	return t, nil
}

// BufferBytes is the most that any rank sends or receives in all: the size for symmetric buffers.
func (t *Traffic) BufferBytes() int { return t.widest }

func (t *Traffic) place(totals []int, owner, peer int) (offset, bytes int) {
	if totals == nil {
		return peer * t.largest, t.largest
	}
	i := owner*(t.ranks+1) + peer
	return totals[i], totals[i+1] - totals[i]
}

// Sent is the block for to in the source of from.
func (t *Traffic) Sent(src shmem.Buffer, from, to int) shmem.Buffer {
	return src.Slice(t.place(t.sent, from, to))
}

// Received is the block from from in the destination of to.
func (t *Traffic) Received(dst shmem.Buffer, from, to int) shmem.Buffer {
	return dst.Slice(t.place(t.received, to, from))
}

func (r *run) adoptTraffic() error {
	switch t := r.Traffic; {
	case t == nil || t.ranks != r.ranks:
		return errors.New("it needs a Traffic for as many ranks as the team has")
	case min(r.Src.Len(), r.Dst.Len()) < t.widest:
		return fmt.Errorf("the traffic needs buffers of %d bytes, not %d and %d", t.widest, r.Src.Len(), r.Dst.Len())
	}
	r.size = r.Traffic.widest
	return nil
}
