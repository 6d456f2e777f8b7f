package collective

import (
	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/shmem"
)

// lane is the channels that follow one route, as one thread. Algorithms move data only through it, and it charges
// them what the protocol costs.
type lane struct {
	*run
	thread            *shmem.PE
	context           *shmem.Context
	rate, networkRate clock.GBps
	step              clock.Time

	// What the lane has done since it last paid.
	reduced, copied int
	stepped         bool
	read, written   []shmem.Buffer // if memory is modelled
}

// slot is the place of one message in its receiver's stage.
type slot struct{ flag, offset int }

// hop is where a message goes.
type hop struct {
	rank int
	slot
}

// inLanes runs threads that each have the channels of one of a number of lanes, and at most window puts in flight.
func (r *run) inLanes(threads, lanes, window int, body func(i int, l *lane)) {
	channels := float64(r.channels) / float64(lanes)
	each := func(i int, thread *shmem.PE) {
		p := r.protocol
		l := &lane{
			run: r, thread: thread, step: r.cycles(p.StepCycles),
			rate: r.copyRate(channels), networkRate: p.NetworkRate * clock.GBps(channels),
		}
		options := shmem.ContextOptions{
			Window: window, Staged: p.Staged, Flagged: p.Flagged, Overhead: p.Overhead,
			Stripes: r.stripes, NetworkDelay: p.NetworkStep.Time(),
		}
		if !r.algorithm.paired {
			options.Pieces = int(channels) / max(1, r.stripes)
		}
		if p.Staged {
			options.StoreRate = l.rate
		}
		l.context = thread.NewContext(options)
		body(i, l)
		l.pay()
		if !p.Staged {
			l.context.Quiet()
		}
	}
	if threads == 1 {
		each(0, r.pe)
	} else {
		r.pe.Parallel(threads, each)
	}
}

func (r *run) inOneLane(body func(*lane)) { r.inLanes(1, 1, 0, func(_ int, l *lane) { body(l) }) }

func (l *lane) pay() {
	if bytes := l.reduced + l.copied; bytes > 0 {
		if l.protocol.Staged { // one pass does both
			bytes = max(l.reduced, l.copied)
		}
		l.thread.Stream(l.rate.Time(bytes), l.read, l.written, l.stripes)
		l.reduced, l.copied, l.read, l.written = 0, 0, l.read[:0], l.written[:0]
	}
}

// touch notes what the lane's next pass does to memory.
func (l *lane) touch(list *[]shmem.Buffer, b shmem.Buffer) {
	if l.thread.ModelsMemory() {
		*list = append(*list, b)
	}
}

// receive waits for a message and returns it.
func (l *lane) receive(s slot, bytes int) shmem.Buffer {
	l.pay()
	l.thread.WaitUntil(l.flag(s.flag), shmem.GE, l.calls)
	l.stepped = false
	return l.stage.data.Slice(s.offset, bytes)
}

// reduce folds each of the sources into dst, in one pass.
func (l *lane) reduce(dst shmem.Buffer, sources ...shmem.Buffer) {
	for _, src := range sources {
		l.thread.Combine(dst, src, l.Combine)
		l.touch(&l.read, src)
	}
	if !l.protocol.Staged { // otherwise the sum stays in registers, and the send or copy that follows reads dst
		l.touch(&l.read, dst)
		l.touch(&l.written, dst)
	}
	l.reduced += dst.Len()
}

func (l *lane) copy(dst, src shmem.Buffer) {
	if dst != src {
		l.thread.Copy(dst, src)
		l.touch(&l.read, src)
		l.touch(&l.written, dst)
		l.copied += dst.Len()
	}
}

// keep moves a message to where it belongs. That is free unless the protocol stages: others receive in place.
func (l *lane) keep(dst, message shmem.Buffer) {
	if l.protocol.Staged {
		l.copy(dst, message)
	} else if dst != message {
		l.thread.Copy(dst, message)
	}
}

func (l *lane) beginStep() {
	if !l.stepped {
		l.stepped = true
		l.thread.Compute(l.step)
	}
}

// send sends data on each of the hops. A staging lane stores to its own node during its pass over the data,
// but hands data to the NIC only afterwards.
func (l *lane) send(data shmem.Buffer, hops ...hop) {
	l.beginStep()
	if l.protocol.Staged {
		l.copied = max(l.copied, data.Len())
	} else {
		l.pay()
	}
	node, remote := l.layout.NodeOf(l.rank), false
	for _, h := range hops {
		if l.layout.NodeOf(h.rank) == node {
			l.put(data, h)
		} else {
			remote = true
		}
	}
	start := l.thread.Now()
	l.pay()
	if !remote {
		return
	}
	l.thread.Compute(max(0, start+l.networkRate.Time(data.Len())-l.thread.Now()))
	for _, h := range hops {
		if l.layout.NodeOf(h.rank) != node {
			l.put(data, h)
		}
	}
}

func (l *lane) put(data shmem.Buffer, h hop) {
	l.context.PutSignalNBI(l.stage.data.Slice(h.offset, data.Len()), data, l.flag(h.flag), shmem.Set(l.calls), l.team.PE(h.rank))
}

// maxChunks bounds the work of simulating a pipeline. Past it, chunks grow beyond the protocol's size.
const maxChunks = 1024

// chunks is how many pieces a pipeline of some depth cuts a lane's bytes into: enough to keep it full, if the
// protocol's sizes allow.
func (r *run) chunks(bytes, lanes, depth int) int {
	p := r.protocol
	if p.MaxChunkBytes == 0 {
		return 1
	}
	perChannel := bytes * lanes / max(lanes, r.channels)
	chunk := max(1, p.MinChunkBytes, min(p.MaxChunkBytes, perChannel/(chunksPerStage*max(1, depth))))
	return min(max(1, ceilDiv(perChannel, chunk)), maxChunks)
}

// chunksPerStage keeps the filling of a pipeline to a small part of its time.
const chunksPerStage = 4
