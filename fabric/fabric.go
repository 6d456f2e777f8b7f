package fabric

import (
	"fmt"

	"github.com/warpline/warpline/clock"
)

// Fabric is a machine with a job placed on it.
type Fabric struct {
	// Memory, if set, adds the time that the ranks' memories take.
	Memory Memory

	spec      Spec
	clock     *clock.Clock
	endpoints []endpoint
	nics      []nic
	pairs     []port // direct wiring: by rank, then by the target's slot
	network   network
	switched  []link // the network's

	nvlink, pcie, cable wire
	switchLatency       clock.Time
	messageGap          clock.Time
	buffer              clock.Time
}

// endpoint is a rank's processor.
type endpoint struct {
	seat
	nic                      *nic
	self, nvlinkOut, pcieOut port
	nvlinkIn, pcieIn         link
}

type nic struct {
	out        port
	in         link
	attachment attachment
}

// New places a job on a machine. Time passes only as the caller advances c.
func New(c *clock.Clock, spec Spec, placement Placement) (*Fabric, error) {
	if err := spec.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", spec.Name, err)
	}
	seats, err := placement.seats(&spec)
	if err != nil {
		return nil, err
	}
	f := &Fabric{
		spec: spec, clock: c, endpoints: make([]endpoint, len(seats)),
		nvlink: newWire(spec.Node.LinkSpec), pcie: newWire(spec.PCIe), cable: newWire(spec.NIC.LinkSpec),
		switchLatency: spec.Network.SwitchLatency.Time(),
		messageGap:    clock.Micros(1 / spec.NIC.MessageRate).Time(),
		buffer:        spec.NIC.Rate.Time(spec.Network.BufferBytes),
	}
	nodes := 0
	for _, s := range seats {
		nodes = max(nodes, s.jobNode+1)
	}
	f.nics = make([]nic, nodes*spec.Node.NICs)
	for rank, s := range seats {
		position := spec.nicOfSlot(s.slot)
		n := &f.nics[s.jobNode*spec.Node.NICs+position]
		*n = nic{out: port{fabric: f}, attachment: attach(&spec, s.node, position)}
		f.endpoints[rank] = endpoint{seat: s, nic: n, self: port{fabric: f}, nvlinkOut: port{fabric: f}, pcieOut: port{fabric: f}}
	}
	if spec.Node.Wiring == Direct {
		f.pairs = make([]port, len(seats)*spec.Node.Processors)
		for i := range f.pairs {
			f.pairs[i].fabric = f
		}
	}
	f.network = newNetwork(&f.spec)
	if nodes > 1 {
		f.switched = make([]link, f.network.linkCount())
	}
	return f, nil
}

// Clock is the clock that the fabric runs on.
func (f *Fabric) Clock() *clock.Clock { return f.clock }

// Spec is the machine. It must not be changed.
func (f *Fabric) Spec() *Spec { return &f.spec }

// Ranks is the size of the job.
func (f *Fabric) Ranks() int { return len(f.endpoints) }

// Node is the node that holds a rank.
func (f *Fabric) Node(rank int) int { return f.endpoints[rank].node }
