package gpu

import (
	"cmp"
	"math/bits"
	"slices"
)

type messageKind uint8

const (
	messageFill messageKind = iota // a read for a line of L1
	messageRead
	messageWrite
	messageAtomic
)

const senderBits = 16

// message is a request to an L2 slice, or its answer.
type message struct {
	order   int64 // the time, and below it the sender: messages are taken in this order, whichever thread made them
	line    uint64
	tag     int32 // the requester's own
	kind    messageKind
	account uint8   // whose counters it goes to
	masks   sectors // the sectors wanted, and above them those that are wholly written
	passes  uint8   // how many times over a slice must do it
}

func orderOf(at Cycle, sender int) int64 { return int64(at)<<senderBits | int64(sender) }

func (m *message) at() Cycle        { return Cycle(m.order >> senderBits) }
func (m *message) sender() int      { return int(m.order & (1<<senderBits - 1)) }
func (m *message) sectors() sectors { return m.masks & allSectors }
func (m *message) whole() sectors   { return m.masks >> sectorsPerLine }

// outbox is the messages that one thread has made in this window, by destination.
type outbox struct {
	to      [][]message
	touched []int32 // the destinations that have any
}

func (o *outbox) post(destination int, m message) {
	box := &o.to[destination]
	if len(*box) == 0 {
		o.touched = append(o.touched, int32(destination))
	}
	*box = append(*box, m)
}

// worker is one thread's own scratch space.
type worker struct {
	id       int
	requests outbox // by slice
	replies  outbox // by client
	sorter   sorter
	_        [hostLineWords]uint64
}

// inbox is the messages that have reached one destination, in order.
type inbox struct {
	queue []message
	head  int
}

func (in *inbox) empty() bool     { return in.head == len(in.queue) }
func (in *inbox) front() *message { return &in.queue[in.head] }

// collect empties this destination's part of every outbox into the inbox.
func (in *inbox) collect(outboxes []*outbox, destination int, s *sorter) {
	if in.head >= len(in.queue)-in.head {
		in.queue, in.head = in.queue[:copy(in.queue, in.queue[in.head:])], 0
	}
	old := len(in.queue)
	for _, o := range outboxes {
		if box := &o.to[destination]; len(*box) > 0 {
			in.queue = append(in.queue, *box...)
			*box = (*box)[:0]
		}
	}
	if len(in.queue) == old {
		return
	}
	earliest := in.queue[old].order
	for i := old + 1; i < len(in.queue); i++ {
		earliest = min(earliest, in.queue[i].order)
	}
	for old > in.head && in.queue[old-1].order > earliest {
		old--
	}
	s.sort(in.queue[old:], earliest)
}

// sorter is a stable sort in about linear time, for messages whose times are spread over a short span.
type sorter struct {
	copied []message
	starts []int32
}

const (
	fewMessages  = 12
	manyInBucket = 64
)

func (s *sorter) sort(messages []message, earliest int64) {
	if len(messages) > fewMessages && !s.bucket(messages, earliest) {
		slices.SortStableFunc(messages, func(a, b message) int { return cmp.Compare(a.order, b.order) })
		return
	}
	for i := 1; i < len(messages); i++ {
		if m := messages[i]; m.order < messages[i-1].order {
			j := i
			for ; j > 0 && m.order < messages[j-1].order; j-- {
				messages[j] = messages[j-1]
			}
			messages[j] = m
		}
	}
}

// bucket puts the messages nearly in order. It gives up if they bunch, when finishing by insertion would be slow.
func (s *sorter) bucket(messages []message, earliest int64) bool {
	latest := earliest
	for i := range messages {
		latest = max(latest, messages[i].order)
	}
	shift := max(0, bits.Len64(uint64(latest-earliest))-bits.Len(uint(len(messages)))-1) & 63
	buckets := int((latest-earliest)>>shift) + 1
	s.starts = slices.Grow(s.starts[:0], buckets)[:buckets]
	starts := s.starts
	clear(starts)
	for i := range messages {
		starts[(messages[i].order-earliest)>>shift]++
	}
	var total, most int32
	for i, n := range starts {
		starts[i], total, most = total, total+n, max(most, n)
	}
	if most > manyInBucket {
		return false
	}
	s.copied = append(s.copied[:0], messages...)
	for i := range s.copied {
		start := &starts[(s.copied[i].order-earliest)>>shift]
		messages[*start] = s.copied[i]
		*start++
	}
	return true
}
