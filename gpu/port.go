package gpu

import (
	"fmt"

	"github.com/warpline/warpline/kernel"
)

// Transfer is a read or write of device memory by a client other than an SM, such as a copy engine or a NIC.
type Transfer struct {
	kernel.Span
	Write bool
	// BytesPerCycle is the client's own pace. 0 leaves only that of its crossbar port, which is like an SM's.
	BytesPerCycle float64
}

// Transfer queues a transfer through L2's port for outside clients. It contends with kernels for slices and DRAM.
// The port serves one transfer at a time, in the order in which they begin.
func (d *Device) Transfer(stream uint64, t Transfer) (WorkID, error) {
	if t.Address+t.Bytes < t.Address || t.Address+t.Bytes > localMemory || !(t.BytesPerCycle == 0 || t.BytesPerCycle >= 1e-6) {
		return 0, fmt.Errorf("a transfer of %d bytes at %#x, at %g bytes a cycle, is impossible", t.Bytes, t.Address, t.BytesPerCycle)
	}
	return d.submit(&work{stream: stream, transfer: &t}), nil
}

// port is the crossbar client that transfers go through.
type port struct {
	link       link
	queue      ring[*work]
	sent       uint64 // bytes of the first transfer
	unanswered int
	sendAt     tick
	lastReply  Cycle
}

func newPort(spec *Spec) port { return port{link: newLink(spec, 0)} }

func (p *port) add(w *work, now Cycle) {
	if p.queue.push(w); p.queue.len() == 1 {
		p.sendAt, p.lastReply = max(p.sendAt, now.ticks()), max(p.lastReply, now)
	}
}

func (p *port) remove() {
	p.queue.pop()
	p.sent, p.sendAt = 0, max(p.sendAt, p.lastReply.ticks())
}

func (p *port) nextSend() Cycle {
	if p.queue.len() == 0 || p.sent == (*p.queue.front()).transfer.Bytes || p.link.credits < sectorsPerLine {
		return Never
	}
	return p.sendAt.cycle()
}

func (p *port) done() bool {
	return p.queue.len() > 0 && p.sent == (*p.queue.front()).transfer.Bytes && p.unanswered == 0
}

func (p *port) next() Cycle {
	if p.done() {
		return p.lastReply
	}
	return min(p.nextSend(), p.link.replyAt)
}

// run simulates the cycles before end, and returns the first transfer if it has ended.
func (p *port) run(h *hardware, end Cycle) (*work, Cycle) {
	for !p.done() {
		switch now := p.next(); {
		case now >= end:
			return nil, Never
		case now == p.link.replyAt:
			p.link.takeReply()
			p.unanswered, p.lastReply, p.sendAt = p.unanswered-1, now, max(p.sendAt, now.ticks())
		default:
			p.sendLine(h, now)
		}
	}
	return *p.queue.front(), p.lastReply
}

func (p *port) sendLine(h *hardware, now Cycle) {
	t := (*p.queue.front()).transfer
	line, m, bytes := askForRange(t.Address+p.sent, t.Bytes-p.sent, t.Write)
	p.link.send(h, line, 0, m, now)
	p.sent, p.unanswered = p.sent+bytes, p.unanswered+1
	if t.BytesPerCycle > 0 {
		p.sendAt += ticksOf(float64(bytes) / t.BytesPerCycle)
	}
}

// askForRange is the request for as much of a range as lies in its first line.
func askForRange(start, most uint64, write bool) (line uint64, m ask, bytes uint64) {
	bytes = min(most, lineBytes-start%lineBytes)
	piece := pieceOfRange(start&^(lineBytes-1), start, start+bytes)
	m = ask{kind: messageRead, masks: piece.sectors, passes: 1}
	if write {
		m.kind, m.masks = messageWrite, piece.sectors|piece.whole<<sectorsPerLine
	}
	return piece.line, m, bytes
}
