package gemm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Schedule is how a Hopper kernel that loads with TMA shares tiles between its two consumer warpgroups.
type Schedule string

// The schedules. With none, every warp both loads and multiplies.
const (
	Cooperative Schedule = "cooperative" // each takes half of every tile
	PingPong    Schedule = "pingpong"    // they take turns, so that one's epilogue hides behind the other's main loop
)

// Cluster is how many blocks share their loads, along M and along N.
type Cluster struct{ M, N int }

func (c Cluster) size() int { return c.M * c.N }

// Config is the tuning parameters of a kernel.
type Config struct {
	Tile   Shape // that a block takes at a time
	Stages int   // of such tiles in shared memory

	// Warps is the grid of warps in a block. If it is zero, WarpCount warps are arranged in the best grid.
	Warps     Shape
	WarpCount int

	// A kernel with a Schedule has a Cluster in place of warps.
	Schedule Schedule
	Cluster  Cluster

	SplitK  int  // above 1, K is cut into that many slices, and a second kernel sums them
	StreamK bool // the last waves' iterations are shared evenly among the SMs
}

// The limits of a config, which are far beyond any that fits an SM.
const (
	maxTileExtent = 4096
	maxStages     = 48
	maxWarps      = 32
	maxSplitK     = 1024
)

// ParseConfig reads a kernel such as "128x128x32/s3/w2x2", "64x64x64/s5/w4/splitk4" or "128x256x64/s4/c2x1/cooperative".
func ParseConfig(text string) (Config, error) {
	var c Config
	parts := strings.Split(strings.ToLower(strings.Join(strings.Fields(text), "")), "/")
	var err error
	c.Tile, err = ParseShape(parts[0])
	seen := map[string]bool{}
	for _, part := range parts[1:] {
		word := strings.TrimRight(part, "0123456789x")
		err = cmp.Or(err, c.set(word, extents(part[len(word):]), part))
		if seen[word] {
			err = cmp.Or(err, fmt.Errorf("it has two parts that start with %q", word))
		}
		seen[word] = true
	}
	if err = cmp.Or(err, c.check()); err != nil {
		return c, fmt.Errorf("kernel %.80q: %w (kernels look like 128x128x32/s3/w2x2 or 128x256x64/s4/c2x1/cooperative)", text, err)
	}
	return c, nil
}

func (c *Config) set(word string, n []int, part string) error {
	switch {
	case word == "s" && len(n) == 1:
		c.Stages = n[0]
	case word == "w" && len(n) == 1:
		c.WarpCount = n[0]
	case word == "w" && (len(n) == 2 || len(n) == 3):
		c.Warps = Shape{n[0], n[1], append(n, 1)[2]}
	case word == "c" && len(n) == 2:
		c.Cluster = Cluster{n[0], n[1]}
	case word == "splitk" && len(n) == 1:
		c.SplitK = n[0]
	case part == "streamk":
		c.StreamK = true
	case c.Schedule == "" && (part == string(Cooperative) || part == string(PingPong)):
		c.Schedule = Schedule(part)
	default:
		return fmt.Errorf("%.40q is not understood", part)
	}
	return nil
}

// extents reads numbers joined by x. It returns none if any is malformed.
func extents(text string) (numbers []int) {
	for word := range strings.SplitSeq(text, "x") {
		n, err := strconv.ParseUint(word, 10, 40)
		if err != nil {
			return nil
		}
		numbers = append(numbers, int(n))
	}
	return numbers
}

// check refuses what is no kernel on any GPU.
func (c *Config) check() error {
	upTo := func(most int, numbers ...int) bool { return slices.Min(numbers) >= 1 && slices.Max(numbers) <= most }
	hasGrid, hasCluster := c.Warps != Shape{}, c.Cluster != Cluster{} && c.Cluster != Cluster{1, 1}
	switch {
	case !upTo(maxTileExtent, c.Tile.M, c.Tile.N, c.Tile.K):
		return fmt.Errorf("a tile's extents must be from 1 to %d", maxTileExtent)
	case c.Stages < 2 || c.Stages > maxStages:
		return fmt.Errorf("it needs from 2 to %d stages", maxStages)
	case c.SplitK < 0 || c.SplitK > maxSplitK:
		return fmt.Errorf("there can be at most %d slices of K", maxSplitK)
	case c.SplitK > 1 && c.StreamK:
		return errors.New("split-K and stream-K exclude each other")
	case c.Schedule == "" && hasCluster:
		return errors.New("a cluster needs a schedule, cooperative or pingpong")
	case c.Schedule == "" && (hasGrid && !upTo(maxWarps, c.Warps.M, c.Warps.N, c.Warps.K, c.Warps.volume()) || !hasGrid && !upTo(maxWarps, c.WarpCount)):
		return fmt.Errorf("it needs from 1 to %d warps", maxWarps)
	case c.Schedule == "":
		return nil
	case hasGrid || c.WarpCount != 0:
		return errors.New("a schedule fixes the warps")
	case hasCluster && !upTo(maxClusterBlocks, c.Cluster.M, c.Cluster.N, c.Cluster.size()):
		return fmt.Errorf("a cluster has from 1 to %d blocks", maxClusterBlocks)
	}
	return oneOf("schedule", c.Schedule, []Schedule{Cooperative, PingPong})
}

// maxClusterBlocks is the most that CUDA promises on every Hopper part.
const maxClusterBlocks = 8

// String is the form that [ParseConfig] reads.
func (c Config) String() string {
	text := fmt.Sprintf("%v/s%d/", c.Tile, c.Stages)
	switch {
	case c.Schedule != "":
		text += fmt.Sprintf("c%dx%d/%s", max(1, c.Cluster.M), max(1, c.Cluster.N), c.Schedule)
	case c.Warps == Shape{}:
		text += fmt.Sprint("w", c.WarpCount)
	case c.Warps.K == 1:
		text += fmt.Sprintf("w%dx%d", c.Warps.M, c.Warps.N)
	default:
		text += "w" + c.Warps.String()
	}
	if c.SplitK > 1 {
		text += fmt.Sprint("/splitk", c.SplitK)
	}
	if c.StreamK {
		text += "/streamk"
	}
	return text
}
