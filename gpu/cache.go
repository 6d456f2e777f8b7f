package gpu

import (
	"math/bits"

	"github.com/warpline/warpline/gpu/policy"
)

// cache is a sectored tag store with its record of open misses. L1 and each L2 slice are one. A line's place is
// taken when it misses. Each set is a small hash table, so a lookup costs the same however many ways there are.
type cache struct {
	ways, stride int // ways in use, and allocated
	bucketBits   uint8
	buckets      []wayLink
	lines        []cacheLine
	used         []uint16
	replacement  policy.Replacement

	freeMSHRs, maxMerges int
	waiters              pool[waiter]
	served               []request
	evicting             []cacheLine
	// victim is the last dirty line that was evicted. The cache's owner writes it back.
	victim struct {
		address uint64
		dirty   sectors
	}
}

// wayLink is a way plus one, or 0 for none.
type wayLink uint16

type cacheLine struct {
	address               uint64
	oldest                waiter // most lines have no other; the rest follow it, newest first
	sameBucket            wayLink
	waiters               uint16
	valid, pending, dirty sectors
}

type waiter struct {
	request
	next int32
}

func newCache(sets, ways int, misses MissSpec, replacement policy.Policy) cache {
	bucketBits := bits.Len(uint(max(ways, 1)-1)) + 1
	return cache{
		ways: ways, stride: ways, bucketBits: uint8(bucketBits), buckets: make([]wayLink, sets<<bucketBits),
		lines: make([]cacheLine, sets*ways), used: make([]uint16, sets), replacement: replacement.Replacement(sets, ways),
		freeMSHRs: misses.MSHRs, maxMerges: misses.MSHRMerges,
	}
}

// clear empties a cache that has no open miss.
func (c *cache) clear() {
	for set, used := range c.used {
		if used > 0 {
			clear(c.buckets[set<<c.bucketBits : (set+1)<<c.bucketBits])
		}
	}
	clear(c.used)
	c.replacement.Clear()
}

func (c *cache) bucket(set int, address uint64) *wayLink {
	return &c.buckets[set<<(c.bucketBits&63)|int(address*0x9e3779b97f4a7c15>>(-c.bucketBits&63))]
}

// find returns the line's place, or -1.
func (c *cache) find(set int, address uint64) int {
	for way := *c.bucket(set, address); way != 0; {
		place := set*c.stride + int(way) - 1
		if c.lines[place].address == address {
			return place
		}
		way = c.lines[place].sameBucket
	}
	return -1
}

// Pinned implements [policy.Ways] for the set that is being evicted from.
func (c *cache) Pinned(way int) bool { return c.evicting[way].pending != 0 }

// insert returns a place for a new line, or -1 if every way is pinned.
func (c *cache) insert(set int, address uint64) int {
	lines, way := c.lines[set*c.stride:], int(c.used[set])
	if way < c.ways {
		c.used[set]++
	} else {
		c.evicting = lines
		if way = c.replacement.Evict(set, c); way < 0 {
			return -1
		}
		old := &lines[way]
		link := c.bucket(set, old.address)
		for *link != wayLink(way+1) {
			link = &lines[*link-1].sameBucket
		}
		*link = old.sameBucket
		c.victim.address, c.victim.dirty = old.address, old.dirty
	}
	bucket := c.bucket(set, address)
	lines[way], *bucket = cacheLine{address: address, sameBucket: *bucket}, wayLink(way+1)
	c.replacement.Insert(set, way)
	return set*c.stride + way
}

// readOutcome says which of a read's sectors were absent, and which of those the cache's owner must now fetch.
type readOutcome struct {
	place          int32 // -1 if the read must wait for a fill and try again
	missing, fetch sectors
}

// read looks sectors up and counts them. If any is missing, the request waits for the fills.
func (c *cache) read(set int, address uint64, wanted sectors, r request, counts *CacheCounters) readOutcome {
	place, missing, fetch := c.find(set, address), wanted, wanted
	if place >= 0 {
		line := &c.lines[place]
		missing &^= line.valid
		fetch = missing &^ line.pending
		if fetch.count() > c.freeMSHRs || int(line.waiters) >= c.maxMerges && c.crowded(line, missing) {
			return readOutcome{place: -1}
		}
		c.replacement.Touch(set, place-set*c.stride)
	} else if fetch.count() > c.freeMSHRs {
		return readOutcome{place: -1}
	} else if place = c.insert(set, address); place < 0 {
		return readOutcome{place: -1}
	}
	asked, absent, fetched := wanted.count(), missing.count(), fetch.count()
	counts.ReadSectors += int64(asked)
	counts.ReadHits += int64(asked - absent)
	if missing != 0 {
		counts.ReadMerges += int64(absent - fetched)
		counts.ReadMisses += int64(fetched)
		line := &c.lines[place]
		if r.missing = missing; line.waiters == 0 {
			line.oldest.request = r
		} else {
			id, w := c.waiters.get()
			w.request, w.next, line.oldest.next = r, line.oldest.next, id
		}
		line.waiters++
		line.pending |= fetch
		c.freeMSHRs -= fetched
	}
	return readOutcome{int32(place), missing, fetch}
}

// crowded reports whether any of the sectors has as many waiters as it may.
func (c *cache) crowded(line *cacheLine, wanted sectors) bool {
	for ; wanted != 0; wanted &= wanted - 1 {
		n := 0
		for w := &line.oldest; ; w = &c.waiters.items[w.next] {
			if w.missing&wanted&-wanted != 0 {
				n++
			}
			if w.next == 0 {
				break
			}
		}
		if n >= c.maxMerges {
			return true
		}
	}
	return false
}

// write counts a write and returns its line, or nil if the line is absent and no place is taken for it.
// A sector that is only partly written still has to be fetched before it can be read.
func (c *cache) write(set int, address uint64, written, whole sectors, allocate bool, counts *CacheCounters) *cacheLine {
	place := c.find(set, address)
	if place >= 0 {
		c.replacement.Touch(set, place-set*c.stride)
	} else if !allocate {
		return nil
	} else if place = c.insert(set, address); place < 0 {
		return nil
	}
	line := &c.lines[place]
	counts.WriteHits += int64((written & (line.valid | line.dirty)).count())
	line.valid |= whole
	return line
}

// fill delivers fetched sectors, and returns the requests that now lack nothing, newest first.
func (c *cache) fill(place int32, arrived sectors) []request {
	line := &c.lines[place]
	line.valid |= arrived
	line.pending &^= arrived
	c.freeMSHRs += arrived.count()
	c.served = c.served[:0]
	for link := &line.oldest.next; *link != 0; {
		w := &c.waiters.items[*link]
		if w.missing &^= arrived; w.missing != 0 {
			link = &w.next
			continue
		}
		c.served = append(c.served, w.request)
		c.waiters.put(*link)
		*link = w.next
	}
	if w := &line.oldest; w.missing != 0 {
		if w.missing &^= arrived; w.missing == 0 {
			c.served = append(c.served, w.request)
		}
	}
	line.waiters -= uint16(len(c.served))
	return c.served
}
