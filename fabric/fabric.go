package fabric

import (
	"fmt"
	"slices"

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
	network   network
	route     route  // of the segment in hand
	switched  []link // the network's

	nvlink, pcie, cable wire
	switchLatency       clock.Time
	messageGap          clock.Time
	buffer              clock.Time
}

// endpoint is a rank's processor.
type endpoint struct {
	seat
	rank          int
	nic           *nic
	mates         []*endpoint // the job's ranks on its node, by slot
	direct        []port      // to each of them
	self, pcieOut port
	pcieIn        link
	nvlinkOut     port
	nvlinkIn      port // where its requests for reductions wait
}

// around is the rank i n-ths of the way round the node from this one.
func (e *endpoint) around(i, n int) *endpoint {
	slot := e.slot + int(uint32(i*len(e.mates))/uint32(n))
	if slot >= len(e.mates) {
		slot -= len(e.mates)
	}
	return e.mates[slot]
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
		nvlink: newWire(spec.Node.LinkSpec), pcie: newWire(spec.PCIe.LinkSpec), cable: newWire(spec.NIC.LinkSpec),
		switchLatency: spec.Network.SwitchLatency.Time(),
		messageGap:    clock.Micros(1 / spec.NIC.MessageRate).Time(),
		buffer:        spec.NIC.Rate.Time(spec.Network.BufferBytes),
	}
	nodes := 0
	for _, s := range seats {
		nodes = max(nodes, s.jobNode+1)
	}
	f.nics = make([]nic, nodes*spec.Node.NICs)
	mates := make([][]*endpoint, nodes)
	for rank, s := range seats {
		mates[s.jobNode] = append(mates[s.jobNode], &f.endpoints[rank])
		position := spec.nicOfSlot(s.slot)
		n := &f.nics[s.jobNode*spec.Node.NICs+position]
		*n = nic{out: port{fabric: f}, attachment: attach(&spec, s.node, position)}
		idle := port{fabric: f}
		f.endpoints[rank] = endpoint{seat: s, rank: rank, nic: n, self: idle, pcieOut: idle, nvlinkOut: idle, nvlinkIn: idle}
	}
	for rank := range f.endpoints {
		e := &f.endpoints[rank]
		e.mates = mates[e.jobNode]
		if spec.Node.Wiring == Direct {
			e.direct = slices.Repeat([]port{{fabric: f}}, len(e.mates))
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

// NodeRanks counts the job's ranks on the node that holds a rank.
func (f *Fabric) NodeRanks(rank int) int { return len(f.endpoints[rank].mates) }
