package shmem

import (
	"errors"
	"fmt"
)

const (
	heapBase  = 0x1000_0000
	heapAlign = 256

	maxRegionBytes = 1 << 48
	// maxHeapBytes bounds the host memory that real bytes take, over all PEs.
	maxHeapBytes = 16 << 30
)

// Buffer is a range of memory. A symmetric one means the same range on every PE of the team that allocated it.
// The zero value is no buffer.
type Buffer struct {
	region       *region
	offset, size int
}

// Len is the buffer's size in bytes.
func (b Buffer) Len() int { return b.size }

// IsZero reports whether b is no buffer.
func (b Buffer) IsZero() bool { return b.region == nil }

// Slice is size bytes from an offset. As with a pointer, it is using it that is checked against its region.
func (b Buffer) Slice(offset, size int) Buffer { return Buffer{b.region, b.offset + offset, size} }

// Word is the i-th 64-bit word.
func (b Buffer) Word(i int) Buffer { return b.Slice(8*i, 8) }

// Overlaps reports whether two buffers share a byte.
func (b Buffer) Overlaps(other Buffer) bool {
	return b.region == other.region && max(b.offset, other.offset) < min(b.offset+b.size, other.offset+other.size)
}

// Address is where the buffer starts, as findings and the fabric's memory hook give it.
func (b Buffer) Address() uint64 {
	if b.region == nil {
		return 0
	}
	return b.region.base + uint64(b.offset)
}

func (b Buffer) String() string {
	if b.region == nil {
		return "no buffer"
	}
	return fmt.Sprintf("%s[%d:%d]", b.region.name, b.offset, b.offset+b.size)
}

// region is one allocation, with a share on each PE of its group.
type region struct {
	name    string
	size    int
	base    uint64
	group   *group
	shares  []share
	private bool
	bare    bool // from Register: each PE has to bind and enable it
}

type shareState uint8

const (
	registered shareState = iota
	bound
	enabled
	freed
)

type share struct {
	bytes  []byte           // made when first touched
	sparse map[int]*[8]byte // in place of bytes, for the words of a large region in a timing-only run
	state  shareState
}

func (w *World) newRegion(name string, size int, g *group) *region {
	r := &region{name: name, size: size, base: w.heapTop, group: g, shares: make([]share, len(g.members))}
	w.heapTop += uint64(size/heapAlign+1) * heapAlign
	return r
}

// Malloc returns zeroed symmetric memory that is ready for remote access. Every member makes the same allocations in
// the same order. Setting up takes no simulated time and waits for no one. The name is for findings.
func (t *Team) Malloc(pe *PE, name string, size int) Buffer { return t.allocate(pe, name, size, false) }

// Register is [Team.Malloc] for memory outside the heap. Where the provider binds regions, each PE must call
// [PE.Bind] and then [PE.Enable] before others reach its share.
func (t *Team) Register(pe *PE, name string, size int) Buffer {
	return t.allocate(pe, name, size, true)
}

func (t *Team) allocate(pe *PE, name string, size int, bare bool) Buffer {
	if size < 0 || size > maxRegionBytes {
		pe.misuse("%s cannot have %d bytes", name, size)
	}
	g := t.group
	if t.regions == len(g.regions) {
		r := pe.w.newRegion(name, size, g)
		r.bare = bare
		g.regions = append(g.regions, r)
	}
	r := g.regions[t.regions]
	t.regions++
	if r.size != size || r.bare != bare {
		pe.misuse("the heap is not symmetric: this PE allocates %s of %d bytes where another allocated %s of %d", name, size, r.name, r.size)
	}
	return Buffer{r, 0, size}
}

// Private wraps Go memory as the local side of puts and gets. No other PE can reach it.
func (pe *PE) Private(bytes []byte) Buffer {
	r := pe.w.newRegion("private memory", len(bytes), &group{members: []int{pe.Number()}})
	r.private, r.shares[0].bytes = true, bytes
	return Buffer{r, 0, len(bytes)}
}

// Bind attaches this PE's share of a registered region to its endpoint.
func (pe *PE) Bind(b Buffer) {
	s := pe.own(b, "bind")
	s.state = max(s.state, bound)
}

// Enable opens this PE's share of a bound region to remote access.
func (pe *PE) Enable(b Buffer) {
	s := pe.own(b, "enable")
	if s.state < bound {
		pe.misuse("%s must be bound to an endpoint before it is enabled", b.region.name)
	}
	s.state = enabled
}

// Free gives up this PE's share of the region that b lies in.
func (pe *PE) Free(b Buffer) {
	s := pe.own(b, "free")
	pe.w.checker.local(pe, "free", Buffer{b.region, 0, b.region.size}, writes)
	s.state = freed // its bytes stay for operations in flight
}

func (pe *PE) own(b Buffer, op string) *share {
	pe.catchUp()
	return pe.reach(b, pe.Number(), op)
}

// Reasons why a buffer cannot be used.
var (
	errNoBuffer = errors.New("no buffer was given")
	errPrivate  = errors.New("it is private memory, not a registered region")
	errFreed    = errors.New("its region has been freed")
	errNoShare  = errors.New("that PE has no share of its region")
	errNotOpen  = errors.New("its region has not been bound to an endpoint and enabled, which the provider requires")
)

func (b Buffer) shareOn(owner int) (*share, error) {
	r := b.region
	if r == nil {
		return nil, errNoBuffer
	}
	if b.offset < 0 || b.size < 0 || b.size > r.size-b.offset {
		return nil, fmt.Errorf("it lies outside its region of %d bytes", r.size)
	}
	rank := r.group.rankOf(owner)
	switch {
	case rank < 0 && r.private:
		return nil, errPrivate
	case rank < 0:
		return nil, errNoShare
	case r.shares[rank].state == freed:
		return nil, errFreed
	}
	return &r.shares[rank], nil
}

// Exposed says why other PEs cannot access b on this one, or returns nil if they can.
func (pe *PE) Exposed(b Buffer) error {
	s, err := b.shareOn(pe.Number())
	switch w := pe.w; {
	case err != nil:
		return err
	case b.region.private:
		return errPrivate
	case b.region.bare && s.state != enabled && (w.node.BindRegions || w.network.BindRegions && w.spansNodes()):
		return errNotOpen
	}
	return nil
}

// reach returns a PE's share of b, or ends the run.
func (pe *PE) reach(b Buffer, owner int, op string) *share {
	s, err := b.shareOn(owner)
	if err != nil {
		pe.badAccess(b, owner, op, err)
	}
	return s
}

// reachRemote is reach by way of a provider.
func (pe *PE) reachRemote(b Buffer, owner int, op string, p *path) *share {
	s := pe.reach(b, owner, op)
	if b.region.bare && p.BindRegions && s.state != enabled {
		if pe.catchUp(); s.state != enabled {
			pe.badAccess(b, owner, op, errNotOpen)
		}
	}
	return s
}
