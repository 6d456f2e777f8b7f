package kernel

import "sync"

// maxShapes bounds the table at about 20 MiB. Real kernels have tens of shapes.
const maxShapes = 1 << 15

// Shape names how an access's active lanes lie relative to the first, where no one stride says it: a tile of a matrix,
// or a swizzle. Equal layouts have equal shapes throughout the process, so a shape can key a cache of work that
// depends only on the layout. 0 is no shape.
type Shape uint32

type laneOffsets struct {
	lanes   int
	offsets [WarpSize]uint64
}

var shapes struct {
	mu       sync.Mutex
	byLayout map[laneOffsets]Shape
	// An entry is written before its shape is given out, and never again, so reading it needs no lock.
	layouts [maxShapes]*laneOffsets
}

// ShapeOf returns the shape of a warp's addresses, or 0 if there is no room for a new one. Shapes are never forgotten,
// so ask only for layouts that recur.
func ShapeOf(addresses []uint64) Shape {
	layout := laneOffsets{lanes: len(addresses)}
	for i, address := range addresses {
		layout.offsets[i] = address - addresses[0]
	}
	shapes.mu.Lock()
	defer shapes.mu.Unlock()
	shape, known := shapes.byLayout[layout]
	if known || len(shapes.byLayout) == maxShapes-1 {
		return shape
	}
	if shapes.byLayout == nil {
		shapes.byLayout = map[laneOffsets]Shape{}
	}
	shape = Shape(len(shapes.byLayout) + 1)
	shapes.byLayout[layout], shapes.layouts[shape] = shape, new(layout)
	return shape
}

// AppendShaped adds an [Access] whose first active lane uses base. The shape must not be 0.
func (d Data) AppendShaped(base uint64, shape Shape) Data {
	return append(d, 2|uint64(shape)<<32, base)
}

// Shape returns the access's shape, or 0 if it was recorded as a stride or a list.
func (a Access) Shape() Shape {
	if a[0]&stridedFlag != 0 {
		return 0
	}
	return Shape(a[0] >> 32)
}

func (s Shape) addresses(base uint64, scratch *[WarpSize]uint64) []uint64 {
	layout := shapes.layouts[s]
	for i, offset := range &layout.offsets {
		scratch[i] = base + offset
	}
	return scratch[:layout.lanes]
}
