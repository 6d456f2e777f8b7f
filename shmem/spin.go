package shmem

import "github.com/warpline/warpline/clock"

// spinDetector finds the deadlock in which threads poll memory that nothing is left to change.
type spinDetector struct {
	epoch   int // of memory: it counts changes
	pollers int // threads that have polled in this epoch
	idle    int // polls in a row with nothing but pollers on the clock
}

// maxIdlePolls is more than a loop that gives up by itself is likely to make.
const maxIdlePolls = 1 << 20

func (s *spinDetector) reset() { *s = spinDetector{epoch: s.epoch + 1} }

func (pe *PE) polled(word Buffer, owner int) {
	w, s := pe.w, &pe.w.spin
	pe.wait.polled, pe.wait.polledOn = word, owner
	if pe.pollEpoch != s.epoch {
		pe.pollEpoch = s.epoch
		s.pollers++
	}
	if w.clock.Pending() >= s.pollers {
		s.idle = 0
	} else if s.idle++; s.idle > maxIdlePolls {
		w.abort(errSpinning)
		pe.park()
	}
}

// rereads finds the loop that waits by ordinary reads. They take no time, so nothing else would ever happen.
type rereads struct {
	at      clock.Time
	epoch   int
	address uint64 // of the last read
	count   int    // of reads that did not move on to a higher address
}

func (pe *PE) looked(b Buffer) {
	r := &pe.rereads
	switch {
	case r.at != pe.now || r.epoch != pe.w.spin.epoch:
		*r = rereads{at: pe.now, epoch: pe.w.spin.epoch}
	case b.Address() <= r.address:
		if r.count++; r.count > maxIdlePolls {
			pe.misuse("a loop keeps reading %v while no time passes: wait with WaitUntil, Test or Signal", b)
		}
	}
	r.address = b.Address()
}
