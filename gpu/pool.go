package gpu

// pool hands out records by index, and reuses the ones that come back. Index 0 is never given, so it can mean none.
type pool[T any] struct {
	items []T
	free  []int32
}

func (p *pool[T]) get() (int32, *T) {
	if n := len(p.free); n > 0 {
		id := p.free[n-1]
		p.free = p.free[:n-1]
		return id, &p.items[id]
	}
	p.items = append(p.items, make([]T, max(1, 2-len(p.items)))...)
	return int32(len(p.items) - 1), &p.items[len(p.items)-1]
}

func (p *pool[T]) put(id int32) { p.free = append(p.free, id) }

// ring is a queue that grows as it needs to.
type ring[T any] struct {
	items      []T // a power of two of them
	head, tail uint32
}

func (r *ring[T]) len() int    { return int(r.tail - r.head) }
func (r *ring[T]) front() *T   { return &r.items[r.head&uint32(len(r.items)-1)] }
func (r *ring[T]) at(i int) *T { return &r.items[(r.head+uint32(i))&uint32(len(r.items)-1)] }
func (r *ring[T]) pop()        { r.head++ }

// rewind has an empty ring start again at the front, which is likelier to be in the host's cache.
func (r *ring[T]) rewind() {
	if r.head == r.tail {
		r.head, r.tail = 0, 0
	}
}

func (r *ring[T]) push(item T) { *r.pushed() = item }

// pushed adds an item for the caller to fill in.
func (r *ring[T]) pushed() *T {
	if r.len() == len(r.items) {
		r.grow()
	}
	r.tail++
	return &r.items[(r.tail-1)&uint32(len(r.items)-1)]
}

func (r *ring[T]) grow() {
	grown := make([]T, max(32, 2*len(r.items)))
	n := 0
	for ; r.len() > 0; r.pop() {
		grown[n] = *r.front()
		n++
	}
	r.items, r.head, r.tail = grown, 0, uint32(n)
}
