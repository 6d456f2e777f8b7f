package job

import "github.com/warpline/warpline/clock"

// use is what a rank is doing. It can do several things at once.
type use uint8

const (
	computing use = iota
	communicating
	hosting  // on its CPU
	starving // all its kernels wait for signals
	uses
)

// ledger adds up a rank's time by what it was doing.
type ledger struct {
	open  [uses]int
	since clock.Time

	compute, overlapped, exposed clock.Time
	starved                      clock.Time
}

// count starts or ends uses.
func (l *ledger) count(u use, change int, now clock.Time) {
	passed, computes := now-l.since, l.open[computing] > 0 && l.open[starving] == 0
	if l.open[starving] > 0 {
		l.starved += passed
	}
	switch communicates := l.open[communicating]+l.open[starving] > 0; {
	case computes && communicates:
		l.compute, l.overlapped = l.compute+passed, l.overlapped+passed
	case computes:
		l.compute += passed
	case communicates:
		l.exposed += passed
	}
	l.open[u], l.since = l.open[u]+change, now
}

// working is a clock that stands still while the rank starves.
func (l *ledger) working(now clock.Time) clock.Time {
	l.count(starving, 0, now)
	return now - l.starved
}
