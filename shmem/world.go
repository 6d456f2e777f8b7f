// Package shmem runs OpenSHMEM programs, written in Go, on a simulated fabric.
//
// Each processing element (PE) is an ordinary function that is handed a [PE]. Only one runs at a time, in order of
// simulated time, so a run is deterministic. PEs must affect each other only through the operations here.
//
// Operations do not return errors. A misuse, such as an access outside a region, ends the run, and [World.Finish]
// reports it as one of the [Findings].
package shmem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
)

// MaxCheckedPEs is the largest job that the checker takes: each operation costs it time in proportion to the job.
const MaxCheckedPEs = 512

// Config says how to run a program. The zero value moves real bytes on the bare hardware, without the checker.
type Config struct {
	// Node and Network replace the providers that the machine names.
	Node, Network *Provider
	Software      Software
	// TimingOnly moves no payload, and takes the same simulated time. Atomics, signals and values still work.
	TimingOnly bool
	// Check reports accesses that nothing orders.
	Check bool
	// Seed, unless 0, delays operations and PEs at random, so that things arrive in any order that the providers
	// allow. The times of such a run mean nothing.
	Seed uint64
	// Observe is told of each message as it arrives.
	Observe func(Message)
	// Updated is told of each atomic or signal that changes a word, as that takes effect.
	Updated func(Update)
}

// Message is one transfer between PEs.
type Message struct {
	From, To        int
	Bytes           int
	Issued, Arrived clock.Time
	Tag             int32 // see [PE.SetTag]
	Reply           bool  // to a get or a fetch, so that To asked for it
	Signal          bool  // it carries only an atomic or a signal, or asks for data
	// As in [fabric.Transfer]. The group must not be kept.
	Stripes int
	Group   *fabric.Group
}

// Update is a change that one PE made to a word of another.
type Update struct {
	From, To int
	Address  uint64
	Old, New int64
	Issued   clock.Time
	Tag      int32
}

// World is one run of a program.
type World struct {
	config        Config
	fabric        *fabric.Fabric
	clock         *clock.Clock
	node, network path
	poll          clock.Time
	processes     []process
	threads       []*PE // that have not ended
	everyone      *group
	heapTop       uint64
	heapBytes     int // that really exist
	spareOps      []*op
	shuffle       *rand.Rand
	checker       *checker
	spin          spinDetector
	findings      Findings
	err           error // that ended the run
	messages      int
	end           clock.Time
}

// process is what the threads of one PE share.
type process struct {
	number, node int
	world        *Team
	watchers     []watcher
	proxyFree    clock.Time
}

// path is the provider and the software between two PEs.
type path struct {
	Provider
	software              Costs
	issue, proxy, latency clock.Time
	callerProgresses      bool
}

func newPath(given *Provider, name string, software Costs) (path, error) {
	p := path{software: software}
	var err error
	if given != nil {
		p.Provider, err = *given, given.Validate()
	} else {
		p.Provider, err = LoadProvider(name)
	}
	p.issue, p.latency = (p.Post + software.Issue).Time(), software.Latency.Time()
	if software.Proxy > 0 {
		p.proxy = (software.Proxy + p.Proxy).Time()
	}
	p.callerProgresses = p.ManualProgress && p.proxy == 0
	if software.Messages {
		p.latency += p.Messages.Latency.Time()
	}
	return p, err
}

// NewWorld makes one PE for each rank of a fabric.
func NewWorld(f *fabric.Fabric, config Config) (*World, error) {
	w := &World{config: config, fabric: f, clock: f.Clock(), processes: make([]process, f.Ranks()), heapTop: heapBase}
	var nodeErr, networkErr error
	w.node, nodeErr = newPath(config.Node, f.Spec().Node.Provider, config.Software.Node)
	w.network, networkErr = newPath(config.Network, f.Spec().NIC.Provider, config.Software.Network)
	if err := cmp.Or(nodeErr, networkErr); err != nil {
		return nil, fmt.Errorf("provider: %w", err)
	}
	if config.Check {
		if f.Ranks() > MaxCheckedPEs {
			return nil, fmt.Errorf("the checker takes at most %d PEs, not %d", MaxCheckedPEs, f.Ranks())
		}
		w.checker = newChecker(w)
	}
	if config.Seed != 0 {
		w.shuffle = rand.New(rand.NewPCG(config.Seed, 0))
	}
	members := make([]int, f.Ranks())
	for i := range members {
		members[i] = i
		w.processes[i] = process{number: i, node: f.Node(i)}
	}
	w.everyone = newGroup(w, members)
	for i := range w.processes {
		w.processes[i].world = &Team{group: w.everyone, rank: i}
	}
	w.poll = w.node.Poll.Time()
	if w.spansNodes() {
		w.poll = max(w.poll, w.network.Poll.Time())
	}
	return w, nil
}

func (w *World) spansNodes() bool { return w.everyone.layout.Nodes() > 1 }

// Start makes every PE begin the program at the clock's present time. The caller then advances the clock, and calls
// [World.Finish] in the end.
func (w *World) Start(program func(*PE)) {
	for number := range w.processes {
		w.Go(number, program)
	}
}

// Go starts a thread on one PE at the clock's present time. Any event may call it, until [World.Finish]. The PE's
// memory, teams and communicators outlive its threads. To the checker, the new thread is ordered after nothing.
func (w *World) Go(number int, body func(*PE)) {
	switch {
	case w.err != nil:
	case number < 0 || number >= len(w.processes):
		w.abort(noSuchPE(number, len(w.processes)))
	default:
		w.checker.begin(w.startThread(&w.processes[number], w.clock.Now(), body), nil)
	}
}

func noSuchPE(number, pes int) error {
	return fmt.Errorf("there is no PE %d: they are numbered from 0 to %d", number, pes-1)
}

// Failed reports whether something has ended the run early. [World.Finish] says what.
func (w *World) Failed() bool { return w.err != nil }

// Done reports whether every thread has returned, or the run has failed.
func (w *World) Done() bool { return len(w.threads) == 0 || w.err != nil }

// Result is what a run measured.
type Result struct {
	End      clock.Time // when the last PE returned
	Messages int
}

// Finish ends the run and frees its threads. PEs that have not returned are deadlocked.
// The error wraps [Findings] if the program was at fault.
func (w *World) Finish() (Result, error) {
	deadlocked := !w.Done() || errors.Is(w.err, errSpinning)
	if deadlocked {
		w.err = nil
	}
	stuck := w.stopThreads(deadlocked)
	if deadlocked {
		w.findings = append(w.findings, deadlock(stuck))
	}
	err := w.err
	if len(w.findings) > 0 {
		if errors.Is(err, errFault) {
			err = nil
		}
		err = errors.Join(err, w.findings)
	}
	w.abort(errFinished)
	return Result{w.end, w.messages}, err
}

// Run is [World.Start], the clock until nothing is left to happen, and [World.Finish].
func (w *World) Run(ctx context.Context, program func(*PE)) (Result, error) {
	w.Start(program)
	for steps := 0; w.err == nil && w.clock.Step(); steps++ {
		if steps%4096 == 0 && ctx.Err() != nil {
			w.abort(ctx.Err())
		}
	}
	return w.Finish()
}

// Reasons to stop. Finish turns the first two into findings.
var (
	errFault    = errors.New("the program was at fault")
	errSpinning = errors.New("every PE is waiting or polling")
	errFinished = errors.New("the run is over: make a new world for the next")
)

func (w *World) abort(err error) {
	if w.err == nil {
		w.err = err
	}
}

// jitter is a seeded run's delay: evenly spread over the powers of two up to 0.2 ms, which outlasts any round trip.
func (w *World) jitter() clock.Time {
	if w.shuffle == nil {
		return 0
	}
	return clock.Time(w.shuffle.Int64N(int64(50*clock.Nanosecond) << w.shuffle.IntN(13)))
}
