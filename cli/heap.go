package cli

import (
	"runtime"
	"runtime/debug"
)

// Most runs are over in a fraction of a second, and a tenth of that would go on growing the heap.
const hugeHeapBytes = 96 << 20

// ballast is never touched. It takes up the small pages that the heap starts with, and puts off the first collection.
var ballast [48]*[256 << 10]byte

// prepareHeap leaves the runtime a free region that is backed by huge pages, which it then allocates from.
func prepareHeap() {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for i := range ballast {
		ballast[i] = new([256 << 10]byte)
	}
	adviseHugePages(make([]byte, hugeHeapBytes))
	runtime.GC()
}
