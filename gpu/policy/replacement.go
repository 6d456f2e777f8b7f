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
	oldest []uint16
	links  []link // by way and then by set, since neighbouring sets tend to be used together
}

type link struct{ older, newer uint16 }

func newLRU(sets, ways int) *lru { return &lru{make([]uint16, sets), make([]link, sets*ways)} }

func (l *lru) link(set int, way uint16) *link { return &l.links[int(way)*len(l.oldest)+set] }

func (l *lru) Insert(set, way int) {
	if way == 0 {
		l.oldest[set], l.links[set] = 0, link{}
	} else {
		l.pushNewest(set, uint16(way))
	}
}

func (l *lru) Touch(set, way int) {
	at := *l.link(set, uint16(way))
	switch oldest := l.oldest[set]; oldest {
	case uint16(way):
		l.oldest[set] = at.newer
	case at.newer: // it is the newest already
	default:
		l.link(set, at.older).newer, l.link(set, at.newer).older = at.newer, at.older
		l.pushNewest(set, uint16(way))
	}
}

func (l *lru) Replace(set int, ways Ways) int {
	way := l.oldest[set]
	for ways.Pinned(int(way)) {
		if way = l.link(set, way).newer; way == l.oldest[set] {
			return -1
		}
	}
	l.Touch(set, int(way))
	return int(way)
}

func (*lru) Clear() {} // Insert starts a set afresh

func (l *lru) pushNewest(set int, way uint16) {
	oldest := l.link(set, l.oldest[set])
	*l.link(set, way) = link{oldest.older, l.oldest[set]}
	l.link(set, oldest.older).newer, oldest.older = way, way
}

// fifo is lru that takes no notice of use.
type fifo struct{ *lru }

func (fifo) Touch(int, int) {}
