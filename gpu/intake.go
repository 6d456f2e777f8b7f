package gpu

// intake is the way into a slice: a pipeline that ends in a short queue. While the queue is full nothing enters the
// pipeline, so after a stall the slice works off what it holds, and then waits for the pipeline to fill again.
//
// Requests carry no latency on their way in, so here a full queue shuts the intake one pipeline's length later.
type intake struct {
	capacity int // sectors; 0 is no limit
	length   tick

	admitted, sectors int // the first requests of the slice, which are in the queue
	free              tick
	shutAt, openAt    tick
}

// arrival is when the next request to be admitted reaches the queue.
func (in *intake) arrival(m *message) tick {
	at := max(m.at.ticks(), in.free)
	if at >= in.shutAt {
		at = max(at, in.openAt)
	}
	return at
}

// take has the slice serve its first request now.
func (in *intake) take(requests *ring[message], now, sectorTime tick) {
	for ; in.admitted < requests.len(); in.admitted++ {
		m := requests.at(in.admitted)
		at, n := in.arrival(m), m.sectors().count()
		if at > now {
			break
		}
		in.free = at + tick(n)*sectorTime
		if in.sectors += n; in.sectors >= in.capacity && in.openAt != neverTick {
			if at >= in.openAt {
				in.shutAt = at + in.length
			}
			in.openAt = neverTick
		}
	}
	in.admitted--
	if in.sectors -= requests.front().sectors().count(); in.sectors < in.capacity && in.openAt == neverTick {
		in.openAt = now + in.length
	}
}
