package gpu

import (
	"bytes"

	"github.com/warpline/warpline/gpu/policy"
)

// cache is a sectored tag store with its record of open misses. L1 and each L2 slice are one. A line's place is
// taken when it misses. W identifies a request that waits for a fill.
type cache[W any] struct {
	ways, stride int // ways in use, and allocated
	used         []uint16
	prints       []byte // a byte of each line's hash, so that a set is searched by vector instructions
	pinned       []bool // lines that wait for a fill
	lines        []cacheLine
	replacement  policy.Replacement

	freeMSHRs int
	mergeBias uint64 // makes a sector's count of waiters overflow into its top bit at the limit
	waiters   pool[waiter[W]]
	served    []W
	// victim is the line that the last allocation evicted. Its owner writes it back if it is dirty.
	victim cacheLine
}

type cacheLine struct {
	address               uint64
	waiting               uint64 // 16 bits a sector: how many requests wait for it
	firstWaiter           int32
	valid, pending, dirty sectors
}

type waiter[W any] struct {
	request W
	next    int32
	missing sectors
}

// lanesOf spreads a set of sectors to a 1 in each one's 16 bits.
func lanesOf(s sectors) uint64 { return uint64(s) * 0x0000200040008001 & 0x0001000100010001 }

func newCache[W any](sets, ways int, misses MissSpec, replacement policy.Policy) cache[W] {
	return cache[W]{
		ways: ways, stride: ways, used: make([]uint16, sets), prints: make([]byte, sets*ways), pinned: make([]bool, sets*ways),
		lines: make([]cacheLine, sets*ways), replacement: replacement.Replacement(sets, ways),
		freeMSHRs: misses.MSHRs, mergeBias: lanesOf(allSectors) * uint64(1<<15-misses.MSHRMerges),
	}
}

// clear empties a cache that has no open miss.
func (c *cache[W]) clear() {
	clear(c.used)
	c.replacement.Clear()
}

func printOf(address uint64) byte { return byte(address * 0x9e3779b97f4a7c15 >> 56) }

// find returns the line's place, or -1.
func (c *cache[W]) find(set int, address uint64) int {
	at := set * c.stride
	end, print := at+int(c.used[set]), printOf(address)
	for ; ; at++ {
		skip := bytes.IndexByte(c.prints[at:end], print)
		if skip < 0 {
			return -1
		}
		if at += skip; c.lines[at].address == address {
			return at
		}
	}
}

// claim returns a place for a line: where it was found, or else a new one. It returns -1 if every way is pinned.
func (c *cache[W]) claim(set, found int, address uint64) int {
	first := set * c.stride
	if found >= 0 {
		c.replacement.Touch(set, found-first)
		return found
	}
	way := int(c.used[set])
	if way < c.ways {
		c.used[set]++
	} else if way = c.replacement.Evict(set, c.pinned[first:first+c.ways]); way < 0 {
		return -1
	} else {
		c.victim = c.lines[first+way]
	}
	c.lines[first+way], c.prints[first+way] = cacheLine{address: address}, printOf(address)
	c.replacement.Insert(set, way)
	return first + way
}

// readOutcome says which of a read's sectors were absent, and which of those the cache's owner must now fetch.
type readOutcome struct {
	place          int32 // -1 if the read must wait for a fill and try again
	missing, fetch sectors
}

// read looks sectors up and counts them. If any is missing, the request waits for the fills.
func (c *cache[W]) read(set int, address uint64, wanted sectors, request W, counts *CacheCounters) readOutcome {
	place, missing, fetch := c.find(set, address), wanted, wanted
	if place >= 0 {
		line := &c.lines[place]
		missing &^= line.valid
		fetch = missing &^ line.pending
		if (line.waiting+c.mergeBias)&(lanesOf(missing)<<15) != 0 {
			return readOutcome{place: -1}
		}
	}
	fetched := fetch.count()
	if fetched > c.freeMSHRs {
		return readOutcome{place: -1}
	}
	if place = c.claim(set, place, address); place < 0 {
		return readOutcome{place: -1}
	}
	asked, absent := wanted.count(), missing.count()
	counts.ReadSectors += int64(asked)
	counts.ReadHits += int64(asked - absent)
	if missing != 0 {
		counts.ReadMerges += int64(absent - fetched)
		counts.ReadMisses += int64(fetched)
		line := &c.lines[place]
		id, w := c.waiters.get()
		*w = waiter[W]{request, line.firstWaiter, missing}
		line.firstWaiter, line.pending, line.waiting = id, line.pending|fetch, line.waiting+lanesOf(missing)
		c.pinned[place] = true
		c.freeMSHRs -= fetched
	}
	return readOutcome{int32(place), missing, fetch}
}

// write counts a write and returns its line, or nil if the line is absent and no place is taken for it.
// A sector that is only partly written still has to be fetched before it can be read.
func (c *cache[W]) write(set int, address uint64, written, whole sectors, allocate bool, counts *CacheCounters) *cacheLine {
	place := c.find(set, address)
	if place < 0 && !allocate {
		return nil
	}
	if place = c.claim(set, place, address); place < 0 {
		return nil
	}
	line := &c.lines[place]
	counts.WriteHits += int64((written & (line.valid | line.dirty)).count())
	line.valid |= whole
	return line
}

// fill delivers fetched sectors, and returns the requests that now lack nothing, newest first.
func (c *cache[W]) fill(place int32, arrived sectors) []W {
	line := &c.lines[place]
	line.valid |= arrived
	line.pending &^= arrived
	line.waiting &^= lanesOf(arrived) * 0xffff
	c.pinned[place] = line.pending != 0
	c.freeMSHRs += arrived.count()
	c.served = c.served[:0]
	for link := &line.firstWaiter; *link != 0; {
		w := &c.waiters.items[*link]
		if w.missing &^= arrived; w.missing != 0 {
			link = &w.next
			continue
		}
		c.served = append(c.served, w.request)
		c.waiters.put(*link)
		*link = w.next
	}
	return c.served
}
