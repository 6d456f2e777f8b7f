// Package gpu is the timing model of one GPU: a [Spec] that holds its numbers, and a [Device] that runs kernels on it.
//
// A device is driven from outside. Work is put on streams, and [Device.Advance] simulates up to the next event or a
// given time. No result depends on the number of threads.
package gpu

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/warpline/warpline/gpu/policy"
	"github.com/warpline/warpline/internal/crew"
	"github.com/warpline/warpline/kernel"
)

// defaultMaxThreads is about where a window's work stops being worth dividing further.
const defaultMaxThreads = 16

// readAheadKernels is how many of the oldest kernels spare threads read ahead in.
const readAheadKernels = 3

// Options are the choices that are not part of the GPU.
type Options struct {
	// Threads is how many to simulate on. 0 means one a core, up to 16.
	Threads int
	// Policies are those that the spec may name besides the built-in ones.
	Policies []policy.Policy
	// Window shortens the cycles that SMs and channels run between exchanges. 0 means the longest possible, which is fastest.
	Window Cycle
	// RDMA connects the port that [Device.Access] needs. It changes no kernel's result while it is idle.
	RDMA bool
}

// Device is a GPU in simulation. One goroutine at a time may use it.
type Device struct {
	hardware
	sms        []*sm
	channels   []*channel
	port       port
	rdma       rdma
	dispatcher dispatcher
	streams
	engine
	watch

	readAhead atomic.Pointer[[]kernel.ReadAheader]
}

// New builds an idle device at cycle 0. Close it to stop its threads.
func New(spec *Spec, options Options) (*Device, error) {
	own := *spec
	own.Shared.CarveoutsKiB = slices.Clone(spec.Shared.CarveoutsKiB)
	spec = &own
	if err := spec.Validate(options.Policies...); err != nil {
		return nil, err
	}
	d := &Device{hardware: hardware{spec: spec, portTime: ticksOf(SectorBytes / spec.Crossbar.BytesPerCycle)}}
	d.policies, _ = spec.resolvePolicies(options.Policies) // checked above
	d.addresses = d.policies.addresses.AddressMap(policy.Geometry{
		Channels: spec.DRAM.Channels, SlicesPerChannel: spec.L2.SlicesPerChannel, Sets: spec.l2Sets(), Banks: spec.DRAM.Banks,
		InterleaveBytes: spec.Map.InterleaveBytes, Layout: spec.Map.Layout, SetHash: spec.Map.SetHash, BankHash: spec.Map.BankHash,
	})
	for id := range spec.SMs {
		d.sms = append(d.sms, &sm{hardware: &d.hardware, id: id, next: Never, freeAt: Never, mail: mail{mailAt: Never}, wheel: wheel{farAt: Never}, link: newLink(spec, id)})
	}
	timing := newDRAMTiming(spec)
	for range spec.DRAM.Channels {
		d.channels = append(d.channels, newChannel(&d.hardware, timing))
	}
	d.port, d.rdma, d.signals = newPort(spec), newRDMA(spec, options.RDMA), map[uint64]uint64{}
	d.growAccounts(int(firstKernelAccount))
	d.dispatcher = dispatcher{policy: d.policies.dispatch.BlockDispatcher(), gpcFree: make([]tick, spec.GPCs)}
	d.queues = map[uint64][]*work{}

	d.window = min(Cycle(spec.L2.LatencyCycles), maxWindow)
	if options.Window > 0 {
		d.window = min(d.window, options.Window)
	}
	d.connect()
	threads := options.Threads
	if threads <= 0 {
		threads = defaultMaxThreads
	}
	d.hire(min(threads, runtime.GOMAXPROCS(0)))
	return d, nil
}

// With calls use on a new device, and closes that afterwards.
func With(spec *Spec, options Options, use func(*Device) error) error {
	d, err := New(spec, options)
	if err != nil {
		return err
	}
	return errors.Join(use(d), d.Close())
}

// connect joins the clients to the slices. The whole round trip's latency is put on the way back, which changes no
// result and lets a window be as long as that round trip.
func (d *Device) connect() {
	var clients, slices []*endpoint
	for _, s := range d.sms {
		clients = append(clients, &s.link.endpoint)
	}
	clients = append(clients, &d.port.link.endpoint)
	for i := range d.rdma.links {
		clients = append(clients, &d.rdma.links[i].endpoint)
	}
	for _, ch := range d.channels {
		for i := range ch.slices {
			slices = append(slices, &ch.slices[i].endpoint)
		}
	}
	there, back := newCrossbar(clients, slices, d.window), newCrossbar(slices, clients, d.window)
	there.inTime, there.outTime = d.portTime, d.channels[0].sectorTime
	back.inTime, back.outTime = there.outTime, there.inTime
	there.blocks, back.blocks = d.spec.Crossbar.HeadOfLineBlocking, d.spec.Crossbar.HeadOfLineBlocking
	back.tailTime, back.latency = max(back.inTime, back.outTime), Cycle(d.spec.L2.LatencyCycles)
	d.requests, d.replies = there, back
}

func (d *Device) hire(threads int) {
	d.threads = threads
	d.smTask, d.channelTask = d.runSM, d.runChannel
	d.readAhead.Store(new([]kernel.ReadAheader))
	d.crew = crew.Start(threads, d.readSome)
}

// readSome does a little of the reading that kernels will need, and reports whether there was any to do.
func (d *Device) readSome() bool {
	readers := *d.readAhead.Load()
	return slices.ContainsFunc(readers[:min(len(readers), readAheadKernels)], kernel.ReadAheader.ReadAhead)
}

// Spec is the device's GPU. It must not be changed.
func (d *Device) Spec() *Spec { return d.spec }

// Now is the device's time.
func (d *Device) Now() Cycle { return d.now }

// Close stops the device's threads, and closes the kernels that have not finished.
func (d *Device) Close() error {
	d.crew.Stop()
	var first error
	for _, queue := range d.queues {
		for _, w := range queue {
			if w.grid == nil {
				continue
			}
			if err := w.grid.source.Close(); first == nil {
				first = err
			}
		}
	}
	clear(d.queues)
	d.fail(errClosed)
	return first
}
