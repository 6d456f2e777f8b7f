package gpu

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/warpline/warpline/kernel"
)

// WorkID numbers the work given to a device, from 0.
type WorkID int64

// Event is the end of some work.
type Event struct {
	Work       WorkID
	Start, End Cycle
	Kernel     *KernelResult // of a launch
	SMs        []int         // of a reservation
}

// Elapsed is the device's time from the start of one piece of work to the end of another, or of the same one.
func (s *Spec) Elapsed(first, last *Event) time.Duration {
	return time.Duration(math.Round(s.Microseconds(last.End-first.Start) * float64(time.Microsecond)))
}

// work is one entry on a stream. It begins when the one before it has ended.
type work struct {
	id           WorkID
	stream       uint64
	start, timer Cycle

	// Which of these is set says what kind it is.
	grid        *grid
	transfer    *Transfer
	reservation *reservation
	pause       Cycle
	fill        kernel.Span
}

type streams struct {
	queues   map[uint64][]*work
	heads    []*work // first on their streams and not begun, in order of id
	active   []*work
	grids    []*grid // the active kernels, oldest first
	events   []*Event
	nextID   WorkID
	accounts int     // that every channel has room for
	cleared  Traffic // from accounts

	cachedCode map[string]bool // by kernel name
}

// Launch queues a kernel on the stream that its launch names. The device closes the kernel, even if this fails.
func (d *Device) Launch(k kernel.Kernel) (WorkID, error) {
	g, err := newGrid(d.spec, k, d.threads)
	if err != nil {
		return 0, errors.Join(&KernelError{d.nextID, k.Launch(), err}, k.Close())
	}
	if reader, ok := k.(kernel.ReadAheader); ok {
		readers := append(slices.Clip(*d.readAhead.Load()), reader)
		d.readAhead.Store(&readers)
		d.crew.Wake()
	}
	g.work = &work{stream: g.launch.Stream, grid: g}
	return d.submit(g.work), nil
}

// CopyFromHost queues a copy over the host's link. If the spec says so, it ends with its data in L2.
func (d *Device) CopyFromHost(stream uint64, span kernel.Span) WorkID {
	w := &work{stream: stream, pause: d.spec.Cycles(d.spec.Host.CopyLatencyUS + float64(span.Bytes)/d.spec.Host.GBPerSecond/1000)}
	if d.spec.Host.CopiesFillL2 {
		w.fill = span
	}
	return d.submit(w)
}

// Pause queues a wait of some cycles, such as the host's time between two launches.
func (d *Device) Pause(stream uint64, cycles Cycle) WorkID {
	return d.submit(&work{stream: stream, pause: min(max(cycles, 0), lastCycle)})
}

func (d *Device) submit(w *work) WorkID {
	w.id, w.timer = d.nextID, Never
	d.nextID++
	if d.queues[w.stream] = append(d.queues[w.stream], w); len(d.queues[w.stream]) == 1 {
		d.heads = append(d.heads, w)
		d.beginHeads()
	}
	return w.id
}

func (d *Device) beginHeads() {
	d.heads = slices.DeleteFunc(d.heads, func(w *work) bool {
		if w.grid != nil && len(d.grids) == d.spec.Launch.MaxConcurrentKernels {
			return false
		}
		w.start, w.timer = d.now, d.now+w.pause
		if w.grid != nil {
			launch := &d.spec.Launch
			w.start += d.spec.Cycles(d.spec.Host.LaunchGapUS)
			w.timer = w.start + min(Cycle(launch.LatencyCycles)+Cycle(launch.LatencyPerBlockCycles*w.grid.launch.Grid.Size()), lastCycle)
			w.timer += d.fetchCode(w.grid.launch)
			d.openAccount(w.grid)
		}
		d.active = append(d.active, w)
		return true
	})
}

// openAccount finds a kernel a place for its counters in every channel.
func (d *Device) openAccount(g *grid) {
	for g.account = firstKernelAccount; slices.ContainsFunc(d.grids, func(other *grid) bool { return other.account == g.account }); {
		g.account++
	}
	d.growAccounts(int(g.account) + 1)
	d.clearAccount(g.account)
	d.grids = append(d.grids, g)
}

func (d *Device) clearAccount(account uint8) {
	d.cleared = d.cleared.plus(trafficOf(d.account(account)), 1)
	for _, ch := range d.channels {
		ch.accounts[account] = memoryCounters{}
	}
}

// account sums one account over the channels.
func (d *Device) account(account uint8) (l2 L2Counters, dram DRAMCounters) {
	for _, ch := range d.channels {
		counts := &ch.accounts[account]
		l2.Add(counts.l2.CacheCounters)
		l2.AtomicSectors += counts.l2.AtomicSectors
		l2.FarSectors += counts.l2.FarSectors
		dram = DRAMCounters{dram.ReadSectors + counts.dram.ReadSectors, dram.WriteSectors + counts.dram.WriteSectors,
			dram.ReadRowHits + counts.dram.ReadRowHits}
	}
	return l2, dram
}

func (d *Device) growAccounts(n int) {
	for ; d.accounts < n; d.accounts++ {
		for _, ch := range d.channels {
			ch.accounts = append(ch.accounts, memoryCounters{})
		}
	}
}

func (d *Device) firstTimer() (first *work, at Cycle) {
	at = Never
	for _, w := range d.active {
		if w.timer < at {
			first, at = w, w.timer
		}
	}
	return first, at
}

// fire does what a work's timer was set for.
func (d *Device) fire(w *work) {
	w.timer = Never
	switch {
	case w.grid != nil:
		w.grid.dealing, w.grid.readyAt = true, d.now
		d.deal(w.grid, d.sms, 0)
	case w.transfer != nil:
		d.port.add(w, d.now)
	case w.reservation != nil:
		d.reserve(w)
	default:
		d.WarmL2(w.fill)
		d.finish(w, Event{})
	}
}

func (d *Device) finish(w *work, event Event) {
	event.Work, event.Start, event.End = w.id, w.start, d.now
	d.events = append(d.events, &event)
	if d.watcher != nil {
		d.watchWork(w, &event)
	}
	d.active = slices.DeleteFunc(d.active, func(other *work) bool { return other == w })
	if queue := d.queues[w.stream]; len(queue) > 1 {
		queue[0], d.queues[w.stream] = nil, queue[1:]
		i, _ := slices.BinarySearchFunc(d.heads, queue[1], func(a, b *work) int { return cmp.Compare(a.id, b.id) })
		d.heads = slices.Insert(d.heads, i, queue[1])
	} else {
		delete(d.queues, w.stream)
	}
	d.beginHeads()
}

func (d *Device) finishKernel(g *grid) {
	result := d.resultOf(g)
	result.Warnings.MissingBlocks = int64(g.launch.Grid.Size()) - result.Blocks
	d.grids = slices.DeleteFunc(d.grids, func(other *grid) bool { return other == g })
	if reader, ok := g.source.(kernel.ReadAheader); ok {
		readers := slices.DeleteFunc(slices.Clone(*d.readAhead.Load()), func(other kernel.ReadAheader) bool { return other == reader })
		d.readAhead.Store(&readers)
	}
	if err := g.source.Close(); err != nil {
		d.fail(err)
	}
	d.finish(g.work, Event{Kernel: result})
	*g = grid{} // idle SMs still point to it
}

// resultOf sums a kernel's counters so far.
func (d *Device) resultOf(g *grid) *KernelResult {
	r := g.result
	r.Start, r.Cycles = g.work.start, max(0, d.now-g.work.start)
	r.TimeUS = d.spec.Microseconds(r.Cycles)
	g.summarise(&r)
	for _, s := range d.sms {
		for _, t := range s.tenants {
			if t.grid == g {
				t.addTo(&r, d.now)
			}
		}
	}
	if g.resident > 0 { // warps that still run have not reported their cycles
		r.WarpCycles = r.WarpInstructions + r.Stalls.Total()
	}
	if r.SMCycles > 0 {
		r.Occupancy.Achieved = float64(r.WarpCycles) / float64(r.SMCycles) / float64(d.spec.SM.MaxWarps)
	}
	r.L2, r.DRAM = d.account(g.account)
	d.addNeighbours(g, &r)
	r.Rates.finish(d.spec, &r)
	return &r
}

// Progress is how far a running kernel has come.
type Progress struct {
	Work               WorkID
	Start              Cycle
	ThreadInstructions int64
	// Done is the share of its instructions that have issued, supposing that the blocks to come are like those so far.
	Done float64
}

// Running reports on the kernels that have begun and not ended.
func (d *Device) Running() []Progress {
	running := make([]Progress, len(d.grids))
	for i, g := range d.grids {
		warps, threads := g.issued()
		running[i] = Progress{Work: g.work.id, Start: g.work.start, ThreadInstructions: threads}
		if g.steps > 0 {
			running[i].Done = float64(warps) / float64(g.steps) * float64(g.result.Blocks) / float64(g.launch.Grid.Size())
		}
	}
	return running
}

// Partial returns a running kernel's counters so far, or nil if that work is no running kernel.
func (d *Device) Partial(id WorkID) *KernelResult {
	if i := slices.IndexFunc(d.grids, func(g *grid) bool { return g.work.id == id }); i >= 0 {
		return d.resultOf(d.grids[i])
	}
	return nil
}
