package cli

import "runtime"

// Most runs are over in a fraction of a second, and a tenth of that would go on growing the heap.
const (
	ballastBytes  = 12 << 20 // never touched; it puts off the first collections
	hugeHeapBytes = 96 << 20
)

var ballast []byte

// prepareHeap leaves the runtime a free region that is backed by huge pages, which it then allocates from.
func prepareHeap() {
	ballast = make([]byte, ballastBytes)
	adviseHugePages(make([]byte, hugeHeapBytes))
	runtime.GC()
	runtime.KeepAlive(ballast)
}
