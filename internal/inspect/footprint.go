package inspect

import (
	"math/bits"
	"strings"

	"github.com/warpline/warpline/gpu"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// Footprint is the global memory that was touched, in whole sectors, each counted once.
type Footprint struct {
	Bytes        int64 `json:"bytes"`
	ReadBytes    int64 `json:"read_bytes"`
	WrittenBytes int64 `json:"written_bytes"`
}

// use is how memory is touched.
type use struct{ reads, writes bool }

func (t *tally) count(x kernel.Executed) {
	op := &t.ops[x.Index]
	op.runs++
	t.ThreadInstructions += int64(bits.OnesCount32(x.Mask))
	switch {
	case x.Mask == 0:
	case x.Bulk != nil:
		t.countBulk(x.Instr.Opcode, x.Bulk)
	case x.Access != nil:
		t.countAccess(&op.Op, x)
	}
}

func (t *tally) countAccess(op *sass.Op, x kernel.Executed) {
	switch t.launch.SpaceOf(op.Space, x.Access.First()) {
	case sass.Shared:
		t.Accesses.Shared++
	case sass.Local:
		t.Accesses.Local++
	case sass.Global:
		t.Accesses.Global++
		how, width := use{reads: op.Effect != sass.Store, writes: op.Effect == sass.Store || op.Effect == sass.Atomic}, uint64(op.Bytes)
		if base, stride, ok := x.Access.Strided(); ok && base != 0 && uint64(stride) <= gpu.SectorBytes { // no sector is skipped
			t.touched.add(base, uint64(stride)*uint64(bits.OnesCount32(x.Mask)-1)+width, how)
			return
		}
		t.addEach(x.Access.Addresses(x.Mask, &t.scratch), width, how)
	}
}

func (t *tally) countBulk(opcode string, bulk kernel.Bulk) {
	t.Accesses.Global++
	reduces := strings.HasPrefix(opcode, "UTMAREDG") || strings.HasPrefix(opcode, "UBLKRED")
	stores := strings.HasPrefix(opcode, "UTMASTG") || strings.HasPrefix(opcode, "UBLKCP.G") // the destination is named first
	t.addEach(bulk.Addresses(), max(1, bulk.Info().ElementBytes), use{reads: !stores, writes: stores || reduces})
}

func (t *tally) addEach(addresses []uint64, width uint64, how use) {
	for _, address := range addresses {
		if address != 0 {
			t.touched.add(address, width, how)
		}
	}
}

const (
	wordSectors = 64
	pageWords   = 8
)

// sectorSet has two bits for each sector near one that was touched.
type sectorSet struct {
	pages      map[uint64]*page
	last       *page
	lastNumber uint64
}

type page [pageWords]struct{ read, written uint64 }

func (s *sectorSet) page(number uint64) *page {
	if s.last != nil && number == s.lastNumber {
		return s.last
	}
	if s.lastNumber, s.last = number, s.pages[number]; s.last == nil {
		if s.pages == nil {
			s.pages = map[uint64]*page{}
		}
		s.last = new(page)
		s.pages[number] = s.last
	}
	return s.last
}

func (s *sectorSet) add(address, bytes uint64, how use) {
	first := address / gpu.SectorBytes
	for sector := first; sector <= first+(address%gpu.SectorBytes+bytes-1)/gpu.SectorBytes; sector++ {
		word, bit := &s.page(sector / wordSectors / pageWords)[sector/wordSectors%pageWords], uint64(1)<<(sector%wordSectors)
		if how.reads {
			word.read |= bit
		}
		if how.writes {
			word.written |= bit
		}
	}
}

func (s *sectorSet) merge(other *sectorSet) {
	for number, theirs := range other.pages {
		mine := s.page(number)
		for i, word := range theirs {
			mine[i].read |= word.read
			mine[i].written |= word.written
		}
	}
}

func (s *sectorSet) footprint() (f Footprint) {
	bytes := func(sectors uint64) int64 { return int64(bits.OnesCount64(sectors)) * gpu.SectorBytes }
	for _, p := range s.pages {
		for _, word := range p {
			f.Bytes += bytes(word.read | word.written)
			f.ReadBytes += bytes(word.read)
			f.WrittenBytes += bytes(word.written)
		}
	}
	return f
}
