package gpu

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/warpline/warpline/gpu/policy"
)

// sm is a streaming multiprocessor. Between two exchanges of messages it runs alone, on any thread.
type sm struct {
	*hardware
	id         int
	now        Cycle // all earlier cycles are done
	next       Cycle // when anything next happens here
	freeAt     Cycle // when a block next ends, which pauses the SM until blocks have been dealt
	woken      bool  // it is on the engine's list of SMs to run
	err        error
	prefetched uint64

	link link
	mail
	wheel
	warps  *[maxWarps]warp
	cores  []subCore
	coreOf [maxWarps]uint8 // by slot
	infos  []policy.Warp
	residents
	tma    tma
	lsu    lsu
	remote *remoteWork // made by its first put or wait
}

// hardware is what all parts of a device share, and none changes.
type hardware struct {
	spec      *Spec
	policies  chosenPolicies
	addresses policy.AddressMap
	portTime  tick              // for a sector to pass an SM's port
	signals   map[uint64]uint64 // by address; the caller changes them between windows
}

// equip builds the parts of an SM. One that never gets a block costs next to nothing.
func (s *sm) equip() {
	spec := &s.spec.SM
	s.warps, s.infos, s.cores = new([maxWarps]warp), make([]policy.Warp, spec.MaxWarps), make([]subCore, spec.SubCores)
	for slot := range spec.MaxWarps {
		s.coreOf[slot] = uint8(slot % len(s.cores))
		s.cores[s.coreOf[slot]].warps |= 1 << slot
	}
	for i := range s.cores {
		s.cores[i].scheduler = s.policies.scheduler.WarpScheduler(s.infos)
		s.cores[i].queue.leftAt = make([]Cycle, spec.MemoryQueue, spec.MemoryQueue+hostLineWords)
	}
	s.lsu.equip(s.hardware)
}

// hostLineWords pads small, busy slices, so that two threads never write to one line of the host's cache.
const hostLineWords = 8

// run simulates the cycles before end, or stops early at the end of a block.
func (s *sm) run(worker int, end Cycle) {
	for _, t := range s.tenants {
		t.ops = t.grid.opsFor(worker)
	}
	s.prefetch(end)
	now := s.nextEvent()
	for ; now < min(end, s.freeAt); now = s.nextEvent() {
		if s.link.replyAt <= now {
			s.receive(now)
		}
		if s.mailAt <= now {
			s.readMail(now)
		}
		if s.farAt <= now {
			s.searchFar(now)
		}
		if eligible := s.turn(now); eligible != 0 {
			s.issue(eligible, now)
		}
		s.now = now + 1
	}
	s.next = min(now, s.freeAt)
}

func (s *sm) nextEvent() Cycle { return min(s.link.replyAt, s.mailAt, s.nextChange(s.now)) }

// refill moves a warp to its next segment, and reports whether there is one.
func (s *sm) refill(w *warp) bool {
	for w.rest != nil {
		segment, err := w.rest.NextSegment()
		if err != nil {
			if w.rest = nil; !errors.Is(err, io.EOF) {
				s.fail(err)
			}
		} else if len(segment.Steps) > 0 {
			w.steps, w.at, w.data = segment.Steps, 0, segment.Data
			return true
		}
	}
	return false
}

// finish ends a warp whose last instruction has issued, once all that it started is complete.
func (s *sm) finish(w *warp, floor stamp, now Cycle) {
	b := w.block
	if !w.exited {
		w.exited = true
		b.running--
		b.exitAt, b.exited = now, b.exited|w.bit
		s.leaveCluster(w, now)
		for i := range b.barriers {
			s.releaseIfFull(b, &b.barriers[i], now)
		}
		s.forgiveGuess(b, now)
	}
	if w.inFlight > 0 {
		w.idle.hold(w, stallDrain)
		return
	}
	end := max(floor.cycle(), w.settledAt, slices.Max(w.regs).cycle())
	w.tenant.ops[w.steps[len(w.steps)-1].Instr()].stalls[stallDrain] += int64(end - w.since)
	w.tenant.warpCycles += int64(end - b.start)
	b.end = max(b.end, end)
	if b.unfinished--; b.unfinished == 0 {
		s.freeAt = min(s.freeAt, b.end)
	}
}

func (s *sm) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *sm) badPick() {
	s.fail(fmt.Errorf("the warp scheduler %s picked a warp that is not ready", s.policies.scheduler.Name))
	s.ready = 0
}
