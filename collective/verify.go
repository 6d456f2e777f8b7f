package collective

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/warpline/warpline/shmem"
)

// Limits of [Benchmark.Verify], at either of which it takes a few GiB.
const (
	MaxVerifiedBytes = 256 << 20 // the ranks times the size
	MaxVerifiedRanks = 256       // the checker remembers every message, and a ring's grow with the square
)

// verifiedCalls is enough to use each staging buffer again.
const verifiedCalls = 3

// Verify moves real data through a few calls back to back, under the checker, and compares every byte of the results.
// A seed other than 0 shuffles the order of delivery. The error wraps [shmem.Findings] if the checker has any.
func (b Benchmark) Verify(ctx context.Context, seed uint64) error {
	t, err := b.newTrial(true)
	if err != nil {
		return err
	}
	var calls [verifiedCalls]sample
	for i := range calls {
		calls[i] = t.newSample(i)
	}
	var wrong error
	_, _, err = t.run(ctx, shmem.Config{Check: true, Seed: seed}, func(m *member) {
		for i := range calls {
			if err := m.verifyCall(&calls[i]); err != nil && wrong == nil {
				wrong = fmt.Errorf("call %d: %w", i+1, err)
			}
		}
	})
	return errors.Join(wrong, err)
}

// sample is the input of one call.
type sample struct {
	number  int
	sources [][]byte
	sum     []byte // of a reduction
}

func (t *trial) newSample(number int) sample {
	s := sample{number: number, sum: make([]byte, t.sizes.Src)}
	random := rand.NewChaCha8([32]byte{byte(number)})
	for range t.Placement.Ranks {
		source := make([]byte, t.sizes.Src)
		_, _ = random.Read(source) // never fails
		s.sources = append(s.sources, source)
		addWords(s.sum, source)
	}
	return s
}

func addWords(dst, src []byte) {
	for i := 0; i+reducedBytes <= len(dst); i += reducedBytes {
		binary.LittleEndian.PutUint32(dst[i:], binary.LittleEndian.Uint32(dst[i:])+binary.LittleEndian.Uint32(src[i:]))
	}
}

func (m *member) verifyCall(s *sample) error {
	pe, rank := m.pe, m.pe.Number()
	point := slices.Contains(PointOps(), m.Op)
	pe.Write(m.src, s.sources[rank])
	if point {
		pe.Barrier(pe.World())
	}
	m.call()
	if point {
		pe.Barrier(pe.World())
	}
	want := m.expected(s, rank)
	got := pe.Read(m.dst.Slice(0, len(want)))
	if bytes.Equal(got, want) {
		return nil
	}
	i := 0
	for got[i] == want[i] {
		i++
	}
	return fmt.Errorf("byte %d of rank %d's result is %#02x, but should be %#02x", i, rank, got[i], want[i])
}

// expected is what a rank's destination should start with.
func (t *trial) expected(s *sample, rank int) (want []byte) {
	last := len(s.sources) - 1
	switch {
	case t.Op == Allreduce:
		return s.sum
	case t.Op == ReduceScatter:
		return s.sum[rank*t.sizes.Dst:][:t.sizes.Dst]
	case t.Op == Allgather:
		return bytes.Join(s.sources, nil)
	case t.Op == Broadcast, t.Op == Put && rank == last:
		return s.sources[0]
	case t.Op == Get && rank == 0:
		return s.sources[last]
	case t.Op == FetchAdd && rank == last:
		return binary.LittleEndian.AppendUint64(nil, uint64(s.number+1))[:t.sizes.Whole]
	case t.Op == Alltoall || t.Op == Alltoallv:
		for from, source := range s.sources {
			offset, size := rank*t.sizes.Whole/len(s.sources), t.sizes.Whole/len(s.sources)
			if t.sizes.Traffic != nil {
				offset, size = t.sizes.Traffic.place(t.sizes.Traffic.sent, from, rank)
			}
			want = append(want, source[offset:][:size]...)
		}
	}
	return want
}
