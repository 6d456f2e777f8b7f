package gpu

import (
	"math/bits"

	"github.com/warpline/warpline/gpu/policy"
)

// cache is a sectored tag store with its record of open misses. L1 and each L2 slice are one. A line's place is
// taken when it misses. It is packed tight, because the host's own cache misses are most of the cost of a simulated one.
type cache struct {
	ways, stride int // ways in use, and allocated
	used         []uint16
	// Each set is a small hash table, so a lookup costs the same however many ways there are. It has a link for each
	// of its buckets, and then one for each way to the next in the same bucket.
	links                []wayLink
	buckets, linksPerSet int
	lines                []cacheLine
	replacement          policy.Replacement
	evicting             int // the first place of the set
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

func (c *cache) bucketOf(l cacheLine) int {
	bucket, _ := bits.Mul64(uint64(l>>stateBits)*0x9e3779b97f4a7c15, uint64(c.buckets))
	return int(bucket)
}

func newCache(sets, ways int, limits MissSpec, replacement policy.Policy) cache {
	buckets := 3 * ways
	return cache{
		ways: ways, stride: ways, used: make([]uint16, sets), buckets: buckets, linksPerSet: buckets + ways, links: make([]wayLink, sets*(buckets+ways)),
		lines:       make([]cacheLine, sets*ways),
		replacement: replacement.Replacement(sets, ways), misses: misses{freeMSHRs: limits.MSHRs, maxMerges: limits.MSHRMerges},
	}
}

// clear empties a cache that has no open miss.
func (c *cache) clear() {
	for set, used := range c.used {
		if used > 0 {
			clear(c.links[set*c.linksPerSet:][:c.buckets])
		}
	}
	clear(c.used)
	c.replacement.Clear()
}

// find returns the line's way, or -1.
func (c *cache) find(set int, line cacheLine) int {
	links := set * c.linksPerSet
	way := int(c.links[links+c.bucketOf(line)]) - 1
	for way >= 0 && (c.lines[set*c.stride+way]^line)>>stateBits != 0 {
		way = int(c.links[links+c.buckets+way]) - 1
	}
	return way
}

// Pinned implements [policy.Ways] for the set that is being evicted from.
func (c *cache) Pinned(way int) bool { return c.lines[c.evicting+way].pending() != 0 }

// insert returns a way for a new line, or -1 if every way is pinned.
func (c *cache) insert(set int, line cacheLine) int {
	lines, links, way := c.lines[set*c.stride:], c.links[set*c.linksPerSet:], int(c.used[set])
	if way < c.ways {
		c.used[set]++
		c.replacement.Insert(set, way)
	} else {
		c.evicting = set * c.stride
		if way = c.replacement.Replace(set, c); way < 0 {
			return -1
		}
		c.victim = lines[way]
		before := c.bucketOf(c.victim)
		for links[before] != wayLink(way+1) {
			before = c.buckets + int(links[before]) - 1
		}
		links[before] = links[c.buckets+way]
	}
	bucket := &links[c.bucketOf(line)]
	lines[way], links[c.buckets+way], *bucket = line, *bucket, wayLink(way+1)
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
	way := c.find(set, lineAt(address))
	if way >= 0 {
		place := set*c.stride + way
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
	} else if way = c.insert(set, lineAt(address)); way < 0 {
		return readOutcome{}
	}
	place := set*c.stride + way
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
	way := c.find(set, lineAt(address))
	if way >= 0 {
		c.replacement.Touch(set, way)
	} else if !allocate {
		return nil
	} else if way = c.insert(set, lineAt(address)); way < 0 {
		return nil
	}
	line := &c.lines[set*c.stride+way]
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
