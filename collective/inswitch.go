package collective

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warpline/warpline/shmem"
)

func switchReduces(r *run) error {
	if r.machine.Node.SwitchReduce == 0 {
		return fmt.Errorf("the algorithm switch needs a switch that reduces, and %s has node.switch_reduce_gbps = 0", r.machine.Name)
	}
	if r.layout.Widest*r.layout.Nodes() != r.ranks {
		return errors.New("the algorithm switch needs as many ranks on each node as on the others")
	}
	return nil
}

// reducers take turns with the chunks, so that one can use the switch while another waits for the network.
const reducers = 4

// switchStages are the copy in, the sum, the multicast and the copy out, and the wait for a flag after each.
const switchStages = 8

// inSwitch is the pipeline of an in-switch allreduce. One thread stages each chunk. Then each rank has the switch sum
// its own slice over the node, sums that round a ring of the nodes, and has the switch multicast it. A last thread
// copies the result out.
type inSwitch struct {
	*run
	src, dst    cut
	pes         []int // of this node
	local, node int
	stride      int // the largest slice
	ringSteps   int
}

func switchAllreduce(r *run) {
	node := r.layout.NodeOf(r.rank)
	width := r.layout.Widest
	chunks := r.chunks(r.size/width, 1, switchStages)
	// Each chunk pays for a trip round the nodes, so more nodes take fewer.
	chunks = max(min(chunks, reducers), chunks/r.layout.Nodes())
	s := inSwitch{
		run: r, src: r.cut(r.Src, chunks), dst: r.cut(r.Dst, chunks),
		local: slices.Index(r.layout.Ranks(node), r.rank), node: node, ringSteps: 2 * (r.layout.Nodes() - 1),
	}
	for _, rank := range r.layout.Ranks(node) {
		s.pes = append(s.pes, r.team.PE(rank))
	}
	s.stride = r.cut(r.cut(s.src.part(0), width).part(0), r.layout.Nodes()).largest()
	r.reserve(3*r.size+chunks*s.ringSteps*s.stride, chunks*(2*width+s.ringSteps))
	threads := min(reducers, chunks)
	r.inLanes(2+threads, 1, 0, func(i int, l *lane) {
		for chunk := range chunks {
			switch i {
			case threads:
				s.stageIn(l, chunk)
			case threads + 1:
				s.copyOut(l, chunk)
			case chunk % threads:
				s.reduceSlice(l, chunk)
			}
		}
	})
}

// The copies of a chunk in the stage. The first two have a flag for each rank of the node.
const (
	stagedCopy = iota
	resultCopy
	sumCopy
)

func (s *inSwitch) area(which, chunk int) shmem.Buffer {
	return s.stage.data.Slice(which*s.size+s.src.offset(chunk), s.src.part(chunk).Len())
}

func (s *inSwitch) firstFlag(which, chunk int) int {
	return chunk*(2*len(s.pes)+s.ringSteps) + which*len(s.pes)
}

func (s *inSwitch) multicast(l *lane, dst, src shmem.Buffer, which, chunk int) {
	l.beginStep()
	l.context.MulticastSignalNBI(dst, src, s.flag(s.firstFlag(which, chunk)+s.local), shmem.Set(s.calls), s.pes)
}

func (s *inSwitch) awaitNode(l *lane, which, chunk int) {
	for local := range s.pes {
		l.receive(slot{flag: s.firstFlag(which, chunk) + local}, 0)
	}
}

func (s *inSwitch) stageIn(l *lane, chunk int) {
	staged := s.area(stagedCopy, chunk)
	l.copy(staged, s.src.part(chunk))
	l.pay()
	s.multicast(l, staged.Slice(0, 0), staged.Slice(0, 0), stagedCopy, chunk)
}

func (s *inSwitch) reduceSlice(l *lane, chunk int) {
	slice := func(which int) shmem.Buffer { return s.cut(s.area(which, chunk), len(s.pes)).part(s.local) }
	sum := slice(sumCopy)
	s.awaitNode(l, stagedCopy, chunk)
	l.context.GetReduced(sum, slice(stagedCopy), s.Combine, s.pes)
	if nodes := s.layout.Nodes(); nodes > 1 {
		first := slot{s.firstFlag(sumCopy, chunk), 3*s.size + chunk*s.ringSteps*s.stride}
		across := ring{l, nodes, s.node, s.layout.Ranks((s.node + 1) % nodes)[s.local], first, s.stride}
		across.allreduce(sum, sum)
	}
	s.multicast(l, slice(resultCopy), sum, resultCopy, chunk)
}

func (s *inSwitch) copyOut(l *lane, chunk int) {
	s.awaitNode(l, resultCopy, chunk)
	l.keep(s.dst.part(chunk), s.area(resultCopy, chunk))
}
