package gpu

import (
	"math/bits"
	"slices"

	"github.com/warpline/warpline/gpu/policy"
)

// cache is a sectored tag store with its record of open misses. L1 and each L2 slice are one. A line's place is
// taken when it misses.
//
// The host's own cache misses are much of the cost of a simulated one. So lines are packed tight, and every table has
// the sets side by side: neighbouring lines fall in neighbouring sets, and then mostly in the same way and bucket.
type cache struct {
	sets, ways int // ways in use; more may be allocated
	used       []uint16
	lines      []cacheLine
	// Each set is a small hash table, so a lookup costs the same however many ways there are.
	buckets, sameBucket []wayLink
	bucketsPerSet       uint64
	neighbourBits       uint8 // of a line, which its bucket does not depend on
	replacement         policy.Replacement
	evicting            int // the set
	// victim is the line that the last allocation evicted. The cache's owner writes it back if it is dirty.
	victim cacheLine
	misses
}

// wayLink is a way plus one, or 0 for none.
type wayLink uint16

// cacheLine is a line's number, and below it which sectors are dirty, on their way, and valid.
type cacheLine uint64

const (
	pendingShift = sectorsPerLine
	dirtyShift   = 2 * sectorsPerLine
	stateBits    = 3 * sectorsPerLine
)

func lineAt(address uint64) cacheLine { return cacheLine(address / lineBytes << stateBits) }

func (l cacheLine) address() uint64  { return uint64(l>>stateBits) * lineBytes }
func (l cacheLine) valid() sectors   { return sectors(l & allSectors) }
func (l cacheLine) pending() sectors { return sectors(l >> pendingShift & allSectors) }
func (l cacheLine) dirty() sectors   { return sectors(l >> dirtyShift & allSectors) }

func (l *cacheLine) soil(s sectors) { *l |= cacheLine(s) << dirtyShift }

func newCache(sets, ways int, limits MissSpec, replacement policy.Policy) cache {
	const bucketsPerWay, mostNeighbourBits = 3, 4
	return cache{
		sets: sets, ways: ways, used: make([]uint16, sets), lines: make([]cacheLine, sets*ways),
		buckets: make([]wayLink, sets*ways*bucketsPerWay), sameBucket: make([]wayLink, sets*ways), bucketsPerSet: uint64(ways * bucketsPerWay),
		neighbourBits: uint8(stateBits + min(mostNeighbourBits, bits.Len(uint(sets))-1)),
		replacement:   replacement.Replacement(sets, ways), misses: misses{freeMSHRs: limits.MSHRs, maxMerges: limits.MSHRMerges},
	}
}

// clear empties a cache that has no open miss.
func (c *cache) clear() {
	if slices.Max(c.used) > 0 {
		clear(c.buckets)
		clear(c.used)
		c.replacement.Clear()
	}
}

func (c *cache) place(set, way int) int { return way*c.sets + set }

func (c *cache) bucket(set int, line cacheLine) *wayLink {
	bucket, _ := bits.Mul64(uint64(line>>(c.neighbourBits&63))*0x9e3779b97f4a7c15, c.bucketsPerSet)
	return &c.buckets[c.place(set, int(bucket))]
}

// find returns the line's way, or -1.
func (c *cache) find(set int, line cacheLine, bucket *wayLink) int {
	way := int(*bucket) - 1
	for way >= 0 && (c.lines[c.place(set, way)]^line)>>stateBits != 0 {
		way = int(c.sameBucket[c.place(set, way)]) - 1
	}
	return way
}

// Pinned implements [policy.Ways] for the set that is being evicted from.
func (c *cache) Pinned(way int) bool { return c.lines[c.place(c.evicting, way)].pending() != 0 }

// insert returns a way for a new line, or -1 if every way is pinned.
func (c *cache) insert(set int, line cacheLine, bucket *wayLink) int {
	way := int(c.used[set])
	if way < c.ways {
		c.used[set]++
		c.replacement.Insert(set, way)
	} else {
		c.evicting = set
		if way = c.replacement.Replace(set, c); way < 0 {
			return -1
		}
		c.victim = c.lines[c.place(set, way)]
		link := c.bucket(set, c.victim)
		for *link != wayLink(way+1) {
			link = &c.sameBucket[c.place(set, int(*link)-1)]
		}
		*link = c.sameBucket[c.place(set, way)]
	}
	place := c.place(set, way)
	c.lines[place], c.sameBucket[place], *bucket = line, *bucket, wayLink(way+1)
	return way
}

// readOutcome says which of a read's sectors were absent, and which of those the cache's owner must now fetch.
type readOutcome struct {
	line           *cacheLine // nil if the read must wait for a fill and try again
	miss           int32      // to give back with the fill
	missing, fetch sectors
}

// read looks sectors up and counts them. If any is missing, the request waits for the fills.
func (c *cache) read(set int, address uint64, wanted sectors, r request, counts *CacheCounters) readOutcome {
	out := readOutcome{missing: wanted, fetch: wanted}
	bucket := c.bucket(set, lineAt(address))
	way := c.find(set, lineAt(address), bucket)
	if way >= 0 {
		place := c.place(set, way)
		line := c.lines[place]
		out.missing &^= line.valid()
		out.fetch = out.missing &^ line.pending()
		if out.missing != 0 && line.pending() != 0 {
			if out.miss = c.missAt(place); c.crowded(out.miss, out.missing) {
				return readOutcome{}
			}
		}
	}
	asked, absent, fetched := wanted.count(), out.missing.count(), out.fetch.count()
	if fetched > c.freeMSHRs {
		return readOutcome{}
	}
	if way >= 0 {
		c.replacement.Touch(set, way)
	} else if way = c.insert(set, lineAt(address), bucket); way < 0 {
		return readOutcome{}
	}
	place := c.place(set, way)
	out.line = &c.lines[place]
	counts.ReadSectors += int64(asked)
	counts.ReadHits += int64(asked - absent)
	if absent > 0 {
		counts.ReadMerges += int64(absent - fetched)
		counts.ReadMisses += int64(fetched)
		*out.line |= cacheLine(out.fetch) << pendingShift
		c.freeMSHRs -= fetched
		out.miss = c.wait(out.miss, place, r, out.missing)
	}
	return out
}

// write counts a write and returns its line, or nil if the line is absent and no place is taken for it.
// A sector that is only partly written still has to be fetched before it can be read.
func (c *cache) write(set int, address uint64, written, whole sectors, allocate bool, counts *CacheCounters) *cacheLine {
	bucket := c.bucket(set, lineAt(address))
	way := c.find(set, lineAt(address), bucket)
	if way >= 0 {
		c.replacement.Touch(set, way)
	} else if !allocate {
		return nil
	} else if way = c.insert(set, lineAt(address), bucket); way < 0 {
		return nil
	}
	line := &c.lines[c.place(set, way)]
	counts.WriteHits += int64((written & (line.valid() | line.dirty())).count())
	*line |= cacheLine(whole)
	return line
}

// fill delivers fetched sectors, and returns the requests that now lack nothing, newest first.
func (c *cache) fill(miss int32, arrived sectors) []request {
	line := &c.lines[c.open.items[miss].place]
	*line = *line&^(cacheLine(arrived)<<pendingShift) | cacheLine(arrived)
	c.freeMSHRs += arrived.count()
	return c.serve(miss, arrived)
}
