package job

import (
	"errors"
	"fmt"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/fabric"
)

// maxDelay and maxTime keep a chain of steps within the clock's reach.
const (
	maxDelay = 24 * 3600 * clock.Second
	maxTime  = 29 * maxDelay
)

// delay is a step whose time is known.
type delay struct {
	time clock.Time
	use  use
}

func newDelay(_ *graph, n *node) (action, error) {
	c := n.Compute
	if !(c.Time >= 0 && c.Time <= maxDelay.Micros()) {
		return nil, fmt.Errorf("its time is %g us, but must be from 0 to a day", c.Time)
	}
	if c.Host {
		n.kind = KindHost
		return delay{c.Time.Time(), hosting}, nil
	}
	return delay{c.Time.Time(), computing}, nil
}

func (d delay) start(t *trial, a *activity) {
	if a.start > maxTime {
		t.fail(a, errors.New("the job runs past the limit of 29 days"))
	}
	a.rank.count(d.use, 1, a.start)
	t.finishAt(a.start+d.time, a, d.use)
}

// hostCopy is a copy over the host's link. Each direction serves one at a time.
type hostCopy struct {
	*Copy
	buffer *buffer
}

func newCopy(g *graph, n *node) (action, error) {
	if err := checkBytes(n.Copy.Bytes); err != nil {
		return nil, err
	}
	return hostCopy{n.Copy, g.memory.use(n.Copy.Buffer, int(n.Copy.Bytes))}, g.needGPU()
}

func checkBytes(b Bytes) error {
	if b < 0 || b > collective.MaxBytes {
		return fmt.Errorf("its size is %d bytes, but must be from 0 to 1 TiB", b)
	}
	return nil
}

func (c hostCopy) start(t *trial, a *activity) {
	host, free := &t.machine.GPU.Host, &a.rank.hostFree[0]
	if c.ToHost {
		free = &a.rank.hostFree[1]
	}
	start, length := max(a.start, *free)+clock.Micros(host.CopyLatencyUS).Time(), clock.GBps(host.GBPerSecond).Time(int(c.Bytes))
	*free = start + length
	a.rank.count(communicating, 1, a.start)
	t.Access(fabric.Access{
		Rank: a.rank.number, Address: c.buffer.address, Bytes: int(c.Bytes), Write: !c.ToHost, Origin: fabric.Local,
		Start: start, Length: length, Posted: true, Tag: a.node.tag(),
	}, clock.Func(func() { t.finishAt(max(t.clock.Now(), start+length), a, communicating) }))
}
