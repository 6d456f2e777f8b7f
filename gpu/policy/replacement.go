package policy

// Replacement picks the line that a cache evicts.
type Replacement interface {
	// Insert says that a way now holds a new line.
	Insert(set, way int)
	// Touch says that the line in a way was used again.
	Touch(set, way int)
	// Evict picks a way of a full set that is not pinned, or returns -1 if all are. Insert follows for that way.
	Evict(set int, ways Ways) int
	// Clear says that the cache is empty again.
	Clear()
}

// Ways is a full set.
type Ways interface {
	// Pinned reports whether a way's line waits for a fill, and so cannot go.
	Pinned(way int) bool
}

// lru keeps each set's ways on a ring, oldest first. Node 0 anchors the ring, so zeroed memory is an empty cache.
type lru struct {
	links  []link
	stride int
}

type link struct{ older, newer uint16 }

func newLRU(sets, ways int) *lru { return &lru{make([]link, sets*(ways+1)), ways + 1} }

func (l *lru) Insert(set, way int) { pushNewest(l.links[set*l.stride:], uint16(way+1)) }

func (l *lru) Touch(set, way int) {
	ring := l.links[set*l.stride:]
	unlink(ring, uint16(way+1))
	pushNewest(ring, uint16(way+1))
}

func (l *lru) Evict(set int, ways Ways) int {
	ring := l.links[set*l.stride:]
	for node := ring[0].newer; node != 0; node = ring[node].newer {
		if !ways.Pinned(int(node - 1)) {
			unlink(ring, node)
			return int(node - 1)
		}
	}
	return -1
}

func (l *lru) Clear() {
	for anchor := 0; anchor < len(l.links); anchor += l.stride {
		l.links[anchor] = link{}
	}
}

func unlink(ring []link, node uint16) {
	at := ring[node]
	ring[at.older].newer, ring[at.newer].older = at.newer, at.older
}

func pushNewest(ring []link, node uint16) {
	newest := ring[0].older
	ring[node] = link{older: newest}
	ring[newest].newer, ring[0].older = node, node
}

// fifo is lru that takes no notice of use.
type fifo struct{ *lru }

func (fifo) Touch(int, int) {}
