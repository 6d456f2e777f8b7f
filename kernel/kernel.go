// Package kernel holds the work that a GPU does: launches, and the streams of instructions that their warps run.
//
// A kernel has a few thousand static instructions ([Instr]) and millions of dynamic ones. A dynamic instruction is a
// [Step]: an index and a mask, with its addresses and values kept beside it in the same [Segment].
package kernel

import (
	"fmt"

	"github.com/warpline/warpline/sass"
)

// WarpSize is the number of lanes in a warp.
const WarpSize = 32

// AllLanes is the mask of a full warp.
const AllLanes uint32 = 1<<WarpSize - 1

// Dim is an extent or a position in three dimensions.
type Dim struct {
	X int `json:"x"`
	Y int `json:"y"`
	Z int `json:"z"`
}

// Linear is the extent of n things in a row.
func Linear(n int) Dim { return Dim{n, 1, 1} }

// Size is how many positions the extent holds.
func (d Dim) Size() int { return d.X * d.Y * d.Z }

// Contains reports whether a position lies inside the extent.
func (d Dim) Contains(at Dim) bool {
	return uint(at.X) < uint(d.X) && uint(at.Y) < uint(d.Y) && uint(at.Z) < uint(d.Z)
}

// Index numbers a position within the extent, with x varying fastest.
func (d Dim) Index(at Dim) int { return at.X + d.X*(at.Y+d.Y*at.Z) }

// At is the inverse of Index.
func (d Dim) At(index int) Dim { return Dim{index % d.X, index / d.X % d.Y, index / d.X / d.Y} }

func (d Dim) String() string { return fmt.Sprintf("%d,%d,%d", d.X, d.Y, d.Z) }

// Launch is what the host says when it starts a kernel.
type Launch struct {
	Name          string // mangled, if it came from a compiler
	ID            int
	Grid, Block   Dim
	Cluster       Dim // in blocks; zero if there are no clusters, or if only the blocks say
	SharedBytes   int // a block
	Registers     int // a thread
	CodeBytes     int // of the instructions that a block runs through; 0 if unknown
	BinaryVersion int // the SM that the code was built for, such as 80
	Stream        uint64
	// SharedBase and LocalBase start the windows through which generic addresses reach those spaces. 0 means unknown.
	SharedBase, LocalBase uint64
}

// WarpsPerBlock rounds the block's threads up to whole warps.
func (l Launch) WarpsPerBlock() int { return (l.Block.Size() + WarpSize - 1) / WarpSize }

// WindowBytes is the size of the generic windows onto shared and local memory.
const WindowBytes = 1 << 24

// SpaceOf says which memory an address lies in, given the space that its opcode names.
func (l *Launch) SpaceOf(named sass.Space, address uint64) sass.Space {
	switch {
	case named != sass.Generic:
		return named
	case l.SharedBase != 0 && address-l.SharedBase < WindowBytes:
		return sass.Shared
	case l.LocalBase != 0 && address-l.LocalBase < WindowBytes:
		return sass.Local
	}
	return sass.Global
}

// Kernel is a launch whose blocks can be read once, in order.
type Kernel interface {
	Launch() Launch
	// NextBlock returns io.EOF after the last block.
	NextBlock() (*Block, error)
	// Close frees what the kernel holds. Its blocks may not be read afterwards.
	Close() error
}

// ReadAheader is a [Kernel] that can use the time of idle threads.
type ReadAheader interface {
	// ReadAhead does a small part of the work of later NextBlock calls, and reports whether there was any to do.
	// Any number of threads may call it at any time.
	ReadAhead() bool
}

// Block is one thread block's instructions.
type Block struct {
	At      Dim
	Cluster *Cluster // nil before Hopper
	// Code holds every instruction that this block's steps name. Each block's Code extends that of the one before.
	Code  []Instr
	Warps []Warp
	// Steps is how many all the warps have together, or 0 if that is not known.
	Steps int64
	// Release, if not nil, tells the block's source that its memory is no longer needed.
	Release func()
}

// Cluster places a block within its thread block cluster.
type Cluster struct {
	At, Within Dim
	Rank       int
}

// Command is one thing that a host program asks of the GPU: a launch if Open is set, and otherwise a copy to the device.
type Command struct {
	Launch Launch
	Open   func() (Kernel, error)
	Copy   Span
	Origin string // the file that a launch comes from, if any
	Size   int64  // of that file, from which progress is guessed
}

// Span is a range of device memory.
type Span struct{ Address, Bytes uint64 }
