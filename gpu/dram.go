package gpu

import (
	"github.com/warpline/warpline/gpu/policy"
)

// dram is one channel's controller and banks. An access is some sectors of one line, which lie in one row.
//
// Accesses wait in order for room in the scheduler's queue. There each bank picks one and opens its row, and the bus
// goes to whichever bank can start first. Every rule is a timestamp, so nothing happens between two accesses.
type dram struct {
	*dramTiming
	issueAt, answerAt tick
	winner            int // the turn that gets the bus at issueAt

	accesses         pool[dramAccess]
	arrivals         ring[int32]
	answers          ring[int32]
	queued, inFlight int

	scheduler    policy.DRAMScheduler
	banks        []bank
	turns        []turn  // of the banks that have picked an access, in order
	busFree      [2]tick // for a read and for a write
	groupFree    []tick
	nextActivate tick
}

type dramAccess struct {
	line    uint64
	doneAt  tick
	slice   *slice
	miss    int32 // in the slice's cache
	sectors sectors
	account uint8
	write   bool
}

// entries is the room that an access takes in the controller's queues.
func (a *dramAccess) entries() int {
	if a.write {
		return 1
	}
	return a.sectors.count()
}

const closedRow = ^uint64(0)

// turn is when a bank is ready for the first sector of the access that it has picked, and below that, which bank.
type turn uint64

const bankBits = 6

func (t turn) readyAt() tick { return tick(t >> bankBits) }
func (t turn) bank() int     { return int(t & (1<<bankBits - 1)) }

type bank struct {
	active    bool  // it has picked an access
	direction uint8 // 1 for a write
	rowHit    bool
	index     uint8
	group     uint8
	picked    int32

	openRow                   uint64
	prechargeOK, activationOK tick
	waiting                   []policy.DRAMRequest
}

// dramTiming is a spec's DRAM timing in ticks.
type dramTiming struct {
	sector, sectorInGroup   tick
	rrd, rc, ras, rp        tick
	toColumn, toPrecharge   [2]tick // for a read and for a write
	turnaround, toCompleted [2]tick
}

func newDRAMTiming(spec *Spec) *dramTiming {
	t, burst := spec.DRAM.Timing, SectorBytes/spec.DRAM.BytesPerClock
	ticks := func(clocks float64) tick { return max(0, ticksOf(clocks*spec.ClockMHz/spec.DRAM.ClockMHz)) }
	fixed := Cycle(spec.DRAM.LatencyCycles).ticks()
	return &dramTiming{
		sector: max(1, ticks(max(burst, t.CCD)/(1-spec.DRAM.RefreshShare))), sectorInGroup: ticks(max(burst, t.CCD, t.CCDL)),
		rrd: ticks(t.RRD), rc: ticks(t.RC), ras: ticks(t.RAS), rp: ticks(t.RP),
		toColumn:    [2]tick{ticks(t.RCD), ticks(t.RCD - t.WL - 1)},
		toPrecharge: [2]tick{ticks(max(burst, t.RTP)), ticks(t.WL + burst + t.WR)},
		turnaround:  [2]tick{ticks(t.ReadToWrite), ticks(t.WriteToRead)},
		toCompleted: [2]tick{ticks(t.CL+burst) + fixed, ticks(t.WL+burst) + fixed},
	}
}

func newDRAM(h *hardware, timing *dramTiming) dram {
	spec := &h.spec.DRAM
	d := dram{
		dramTiming: timing, issueAt: neverTick, answerAt: neverTick, scheduler: h.policies.dram.DRAMScheduler(),
		banks: make([]bank, spec.Banks), turns: make([]turn, 0, spec.Banks+hostLineWords),
		groupFree: make([]tick, spec.BankGroups, spec.BankGroups+hostLineWords),
	}
	for i := range d.banks {
		group := i % spec.BankGroups
		if spec.GroupsByHigh {
			group = i * spec.BankGroups / spec.Banks
		}
		d.banks[i] = bank{index: uint8(i), group: uint8(group), openRow: closedRow}
	}
	return d
}

// request reads sectors for one of a slice's misses, or with noMiss writes them.
func (ch *channel) request(s *slice, line uint64, moved sectors, miss int32, account uint8, now tick) {
	id, a := ch.dram.accesses.get()
	a.line, a.slice, a.miss, a.sectors, a.account, a.write = line, s, miss, moved, account, miss == noMiss
	if counts := &ch.accounts[account].dram; a.write {
		counts.WriteSectors += int64(moved.count())
	} else {
		counts.ReadSectors += int64(moved.count())
	}
	s.backlog += a.entries()
	ch.dram.arrivals.push(id)
	ch.admit(now)
}

// admit moves arrivals to their banks while there is room.
func (ch *channel) admit(now tick) {
	d, spec := &ch.dram, &ch.spec.DRAM
	for d.arrivals.len() > 0 && d.queued < spec.Queue && d.inFlight < spec.MaxInFlight {
		id := *d.arrivals.front()
		d.arrivals.pop()
		a := &d.accesses.items[id]
		n := a.entries()
		d.queued, d.inFlight = d.queued+n, d.inFlight+n
		if a.slice.backlog -= n; a.slice.backlog+n >= ch.spec.L2.MissQueue {
			a.slice.retry(now)
		}
		index, row := ch.addresses.Bank(a.line)
		b := &d.banks[index]
		b.waiting = append(b.waiting, policy.DRAMRequest{Row: row, Write: a.write, ID: id})
		if !b.active {
			d.pick(b, now)
			d.arbitrate()
		}
	}
}

// pick has a bank choose its next access, and opens that row.
func (d *dram) pick(b *bank, now tick) {
	i := d.scheduler.Pick(b.waiting, b.openRow)
	r := b.waiting[i]
	b.waiting = append(b.waiting[:i], b.waiting[i+1:]...)
	d.queued -= d.accesses.items[r.ID].entries()
	b.active, b.picked, b.rowHit, b.direction = true, r.ID, r.Row == b.openRow, 0
	if r.Write {
		b.direction = 1
	}
	readyAt := now
	if !b.rowHit {
		readyAt = d.open(b, r.Row, now)
	}
	mine, at := turn(readyAt)<<bankBits|turn(b.index), len(d.turns)
	for d.turns = d.turns[:at+1]; at > 0 && d.turns[at-1].readyAt() > readyAt; at-- {
		d.turns[at] = d.turns[at-1]
	}
	d.turns[at] = mine
}

// open changes a bank's row, and returns when it is ready for an access.
func (d *dram) open(b *bank, row uint64, now tick) tick {
	soonest, closedAt := now, now
	if b.openRow != closedRow {
		soonest, closedAt = now+d.rp, max(now, b.prechargeOK)+d.rp
	}
	// A turn to activate is taken now, so that a bank that must still wait for its own timing holds up no other.
	granted := max(d.nextActivate, soonest)
	d.nextActivate = granted + d.rrd
	activate := max(granted, closedAt, b.activationOK)
	b.openRow, b.activationOK, b.prechargeOK = row, activate+d.rc, activate+d.ras
	return activate + d.toColumn[b.direction&1]
}

func (d *dram) startOf(t turn) tick {
	b := &d.banks[t.bank()]
	return max(t.readyAt(), d.busFree[b.direction&1], d.groupFree[b.group])
}

// issue gives the bus to the winning bank. Its sectors go at its group's pace, and other groups' fill the gaps.
func (ch *channel) issue(now tick) {
	d := &ch.dram
	b := &d.banks[d.turns[d.winner].bank()]
	d.turns = append(d.turns[:d.winner], d.turns[d.winner+1:]...)
	a := &d.accesses.items[b.picked]
	n, direction := tick(a.sectors.count()), b.direction&1
	last := now + (n-1)*d.sectorInGroup
	d.busFree[direction] = now + n*d.sector
	d.busFree[1-direction] = max(d.busFree[direction], now+(n-1)*d.sector+d.turnaround[direction])
	d.groupFree[b.group] = last + d.sectorInGroup
	b.prechargeOK = max(b.prechargeOK, last+d.toPrecharge[direction])
	if !a.write {
		hits := n
		if !b.rowHit {
			hits--
		}
		ch.accounts[a.account].dram.ReadRowHits += int64(hits)
	}
	a.doneAt = last + d.toCompleted[direction]
	if d.answers.push(b.picked); d.answers.len() == 1 {
		d.answerAt = a.doneAt
	}

	if b.active = false; len(b.waiting) > 0 {
		d.pick(b, now)
	}
	d.arbitrate()
	ch.admit(now)
}

// arbitrate finds the bank that can start first, and among those the one that has been ready longest.
func (d *dram) arbitrate() {
	first, soonest := neverTick, min(d.busFree[0], d.busFree[1])
	for i, turn := range d.turns {
		if max(turn.readyAt(), soonest) >= first {
			break
		}
		if start := d.startOf(turn); start < first {
			d.winner, first = i, start
		}
	}
	d.issueAt = first
}

// takeAnswer returns the access that finishes at answerAt. It is valid until the next request.
func (d *dram) takeAnswer() *dramAccess {
	id := *d.answers.front()
	d.answers.pop()
	d.accesses.put(id)
	a := &d.accesses.items[id]
	d.inFlight -= a.entries()
	if now := d.answerAt; d.answers.len() > 0 {
		d.answerAt = max(now, d.accesses.items[*d.answers.front()].doneAt)
	} else {
		d.answerAt = neverTick
	}
	return a
}
