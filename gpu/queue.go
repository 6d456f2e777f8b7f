package gpu

// memoryQueue is a sub-core's memory instructions that the load/store unit has not finished with. Most of them know at
// their issue when they will leave, so the queue is just those times.
type memoryQueue struct {
	leftAt  []Cycle // of the last few, in a ring
	oldest  int
	untimed int // the newest, which wait behind a stall
}

// leave times the first instruction that has no time yet.
func (q *memoryQueue) leave(at Cycle) {
	q.leftAt[q.oldest] = at
	q.untimed--
	if q.oldest++; q.oldest == len(q.leftAt) {
		q.oldest = 0
	}
}

// roomAt is when there is room for one more.
func (q *memoryQueue) roomAt() Cycle {
	if q.untimed == len(q.leftAt) {
		return Never
	}
	i := q.oldest + q.untimed
	if i >= len(q.leftAt) {
		i -= len(q.leftAt)
	}
	return q.leftAt[i]
}
