package trace

import "github.com/warpline/warpline/kernel"

// runWindow is the aligned stretch of code, in bytes, that a run stays within. Runs then start at the same few places
// however a chunk or a loop is entered.
const runWindow = 1024

// run is the lines of straight code, with no addresses, that last began with some pattern. One comparison takes them all.
type run struct {
	text  []byte
	steps []kernel.Step
	last  *pattern
}

// successor returns the pattern that text starts with, if that has lately followed this one.
func (pat *pattern) successor(text []byte) *pattern {
	if next := pat.next; next == nil || hasPrefix(text, next.head) {
		return next
	}
	if other := pat.other; other != nil && hasPrefix(text, other.head) {
		return other
	}
	return nil
}

func (pat *pattern) precede(next *pattern) {
	if pat.next != next {
		pat.next, pat.other = next, pat.next
	}
}

// predictedLines is the fast path: it takes lines for as long as each has followed its predecessor before.
func (p *parser) predictedLines() (tookAny bool) {
	before, last := len(p.steps), p.last
	for len(p.steps)+len(p.data) < segmentWords {
		taken := p.take(last.next)
		if taken == nil {
			if taken = p.take(last.other); taken == nil {
				break
			}
			last.precede(last.other)
		}
		last = taken
	}
	p.last = last
	p.batch.lines += len(p.steps) - before
	return len(p.steps) > before
}

// take reads one or more lines if the first is the pattern's, and returns the pattern of the last.
func (p *parser) take(pat *pattern) *pattern {
	text := p.text[p.pos:]
	switch {
	case pat == nil:
		return nil
	case pat.run.last != nil && hasPrefix(text, pat.run.text):
		p.pos += len(pat.run.text)
		p.steps = append(p.steps, pat.run.steps...)
		return pat.run.last
	case !hasPrefix(text, pat.head):
		return nil
	case pat.whole:
		return p.learnRun(pat)
	case pat.ending != nil && !pat.open && p.takeEnding(pat, p.pos+len(pat.head)): // matchRest's commonest way
	case !p.matchRest(pat):
		return nil
	}
	p.steps = append(p.steps, pat.step)
	return pat
}

// learnRun takes the line of a whole pattern and then as many more as a run may hold, and remembers them.
func (p *parser) learnRun(first *pattern) *pattern {
	start, before, last := p.pos, len(p.steps), first
	complete := false
	for {
		p.pos += len(last.head)
		p.steps = append(p.steps, last.step)
		next := last.successor(p.text[p.pos:])
		if next == nil {
			// A run that stopped at a line not yet known would never grow.
			complete = p.pos < len(p.text) && p.text[p.pos] == '\n'
			break
		}
		if complete = !next.whole || next.pc <= last.pc || next.pc/runWindow != last.pc/runWindow; complete {
			break
		}
		last = next
	}
	if r := &first.run; complete {
		r.text, r.steps, r.last = append(r.text[:0], p.text[start:p.pos]...), append(r.steps[:0], p.steps[before:]...), last
	}
	return last
}
