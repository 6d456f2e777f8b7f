package policy

// Replacement picks the line that a cache evicts.
type Replacement interface {
	// Insert says that an empty way now holds a line. A set fills from way 0 up.
	Insert(set, way int)
	// Touch says that the line in a way was used again.
	Touch(set, way int)
	// Replace picks the way of a full set that a new line takes. It must not be pinned; if all are, it returns -1.
	Replace(set int, ways Ways) int
	// Clear says that the cache is empty again.
	Clear()
}

// Ways is a full set.
type Ways interface {
	// Pinned reports whether a way's line waits for a fill, and so cannot go.
	Pinned(way int) bool
}

// lru keeps each set's ways on a ring, in order of age. To replace the oldest line is then just to turn the ring.
type lru struct {
	rings  []link // for each set a link for each way, after one whose newer is the oldest way
	stride int
}

type link struct{ older, newer uint16 }

func newLRU(sets, ways int) *lru { return &lru{make([]link, sets*(ways+1)), ways + 1} }

func (l *lru) Insert(set, way int) {
	if ring := l.rings[set*l.stride:]; way == 0 {
		ring[0].newer, ring[1] = 1, link{1, 1}
	} else {
		pushNewest(ring, uint16(way+1))
	}
}

func (l *lru) Touch(set, way int) { renew(l.rings[set*l.stride:], uint16(way+1)) }

func (l *lru) Replace(set int, ways Ways) int {
	ring := l.rings[set*l.stride:]
	node := ring[0].newer
	for ways.Pinned(int(node - 1)) {
		if node = ring[node].newer; node == ring[0].newer {
			return -1
		}
	}
	renew(ring, node)
	return int(node - 1)
}

func (*lru) Clear() {} // Insert starts a set afresh

func renew(ring []link, node uint16) {
	at := ring[node]
	if node == ring[0].newer {
		ring[0].newer = at.newer
		return
	}
	ring[at.older].newer, ring[at.newer].older = at.newer, at.older
	pushNewest(ring, node)
}

func pushNewest(ring []link, node uint16) {
	oldest := ring[0].newer
	newest := ring[oldest].older
	ring[node] = link{newest, oldest}
	ring[newest].newer, ring[oldest].older = node, node
}

// fifo is lru that takes no notice of use.
type fifo struct{ *lru }

func (fifo) Touch(int, int) {}
