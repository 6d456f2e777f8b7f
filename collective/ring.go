package collective

import "github.com/warpline/warpline/shmem"

// ring is a member's view of one ring. Its messages use consecutive slots.
type ring struct {
	*lane
	length, position, next int
	slot                   slot
	stride                 int // the largest piece
}

// pass sends a piece to the next member, and returns one of the given size from the member before.
func (r *ring) pass(piece shmem.Buffer, bytes int) shmem.Buffer {
	s := r.slot
	r.slot = slot{s.flag + 1, s.offset + r.stride}
	r.send(piece, hop{r.next, s})
	return r.receive(s, bytes)
}

// reduceScatter returns the sum, over the ring, of the piece for this member's position.
func (r *ring) reduceScatter(piece func(position int) shmem.Buffer) shmem.Buffer {
	sum := piece(wrap(r.position-1, r.length))
	for step := 1; step < r.length; step++ {
		own := piece(wrap(r.position-1-step, r.length))
		sum = r.pass(sum, own.Len())
		r.reduce(sum, own)
	}
	return sum
}

// allgather fills each position's piece with that member's data.
func (r *ring) allgather(data shmem.Buffer, piece func(position int) shmem.Buffer) {
	r.copy(piece(r.position), data)
	for step := 1; step < r.length; step++ {
		dst := piece(wrap(r.position-step, r.length))
		data = r.pass(data, dst.Len())
		r.keep(dst, data)
	}
}

func (r *ring) allreduce(dst, src shmem.Buffer) {
	r.allgather(r.reduceScatter(r.cut(src, r.length).part), r.cut(dst, r.length).part)
}

// inRings runs one ring for each route, with room for rounds trips round it with pieces of up to stride bytes.
func (r *run) inRings(routes, rounds, stride int, body func(route int, ring *ring)) {
	steps := rounds * (r.ranks - 1)
	r.reserve(routes*steps*stride, routes*steps)
	r.inLanes(routes, routes, r.protocol.RingSlots, func(route int, l *lane) {
		position := r.ringPosition(route, r.rank)
		next := r.onRing(route, wrap(position+1, r.ranks))
		body(route, &ring{l, r.ranks, position, next, slot{route * steps, route * steps * stride}, stride})
	})
}

func ringAllreduce(r *run) {
	routes := r.routes()
	src, dst := r.cut(r.Src, routes), r.cut(r.Dst, routes)
	r.inRings(routes, 2, r.cut(src.part(0), r.ranks).largest(), func(route int, ring *ring) {
		ring.allreduce(dst.part(route), src.part(route))
	})
}

// blockShares gives, for a position on a route's ring, that route's share of that rank's block of a buffer.
func (r *run) blockShares(blocks shmem.Buffer, share cut, route int) func(position int) shmem.Buffer {
	offset, bytes := share.offset(route), share.part(route).Len()
	return func(position int) shmem.Buffer {
		return blocks.Slice(r.onRing(route, position)*share.whole.Len()+offset, bytes)
	}
}

func ringAllgather(r *run) {
	routes := r.routes()
	own := r.cut(r.Src, routes)
	r.inRings(routes, 1, own.largest(), func(route int, ring *ring) {
		ring.allgather(own.part(route), r.blockShares(r.Dst, own, route))
	})
}

func ringReduceScatter(r *run) {
	routes := r.routes()
	own := r.cut(r.Dst, routes)
	r.inRings(routes, 1, own.largest(), func(route int, ring *ring) {
		ring.keep(own.part(route), ring.reduceScatter(r.blockShares(r.Src, own, route)))
	})
}
