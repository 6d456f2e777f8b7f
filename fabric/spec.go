// Package fabric is the wires of a machine: links, NICs and switches. It says when a transfer arrives.
package fabric

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/internal/preset"
	"github.com/warpline/warpline/internal/specfile"
)

// Spec describes a machine. Rates are for one direction.
type Spec struct {
	Extends     string        `toml:"extends,omitempty" json:"-"`
	Name        string        `toml:"name" json:"name"`
	Description string        `toml:"description" json:"description"`
	Nodes       int           `toml:"nodes" json:"nodes" range:"1,1048576"`
	Library     string        `toml:"library" json:"library"` // the collective library that the site uses
	Processor   ProcessorSpec `toml:"processor" json:"processor"`
	Node        NodeSpec      `toml:"node" json:"node"`
	PCIe        PCIeSpec      `toml:"pcie" json:"pcie"` // from each processor to the NICs
	NIC         NICSpec       `toml:"nic" json:"nic"`
	Network     NetworkSpec   `toml:"network" json:"network"`
}

// ProcessorSpec is what communication needs to know of the GPU or CPU that runs a rank.
type ProcessorSpec struct {
	GPU      string       `toml:"gpu" json:"gpu"` // a GPU preset; empty for a CPU
	ClockGHz float64      `toml:"clock_ghz" json:"clock_ghz" range:"0.01,100"`
	Launch   clock.Micros `toml:"launch_us" json:"launch_us" range:"0,1e6"`              // of a kernel
	CoreCopy clock.GBps   `toml:"core_copy_gbps" json:"core_copy_gbps" range:"0.01,1e6"` // by one SM or core
	Copy     clock.GBps   `toml:"copy_gbps" json:"copy_gbps" range:"0.01,1e6"`           // by all of them
}

// LinkSpec is one kind of link.
type LinkSpec struct {
	Rate        clock.GBps   `toml:"gbps" json:"gbps" range:"0.01,1e6"`
	Latency     clock.Micros `toml:"latency_us" json:"latency_us" range:"0,1e6"`
	PacketBytes int          `toml:"packet_bytes" json:"packet_bytes" range:"1,1048576"` // payload
	HeaderBytes int          `toml:"header_bytes" json:"header_bytes" range:"0,4096"`    // all else, for each packet
}

// PayloadRate is what a stream of full packets carries.
func (l LinkSpec) PayloadRate() clock.GBps {
	return l.Rate * clock.GBps(l.PacketBytes) / clock.GBps(l.PacketBytes+l.HeaderBytes)
}

// PCIeSpec is the link from a processor to its NIC.
type PCIeSpec struct {
	LinkSpec
	// ThroughCPU is set if the path crosses a CPU, which may reorder writes, and not just a PCIe switch.
	ThroughCPU bool `toml:"through_cpu" json:"through_cpu"`
}

// Wiring is how the processors of a node reach each other.
type Wiring string

// The ways to wire a node.
const (
	Switched Wiring = "nvswitch" // each has one port to a switch, of the link's rate
	Direct   Wiring = "direct"   // each pair has a link of its own
	OverPCIe Wiring = "pcie"     // they use the ports that lead to the NICs
)

// NodeSpec is the inside of a node. Its link is NVLink, from processor to processor.
type NodeSpec struct {
	Processors int    `toml:"processors" json:"processors" range:"1,256"`
	NICs       int    `toml:"nics" json:"nics" range:"1,256"`
	Wiring     Wiring `toml:"wiring" json:"wiring"`
	Provider   string `toml:"provider" json:"provider"`
	LinkSpec
	// SwitchReduce is a port's payload rate while the switch reduces or multicasts; 0 if it cannot.
	SwitchReduce clock.GBps `toml:"switch_reduce_gbps" json:"switch_reduce_gbps" range:"0,1e6"`
}

// NICSpec is a NIC and its cable. The cables between switches are of the same kind.
type NICSpec struct {
	Provider string `toml:"provider" json:"provider"`
	LinkSpec
	MessageRate float64 `toml:"million_messages_per_s" json:"million_messages_per_s" range:"0.001,1e6"`
}

// Topology is the shape of the network between nodes.
type Topology string

// The topologies.
const (
	FatTree   Topology = "fat-tree"
	Dragonfly Topology = "dragonfly"
)

// Routing is how a path is chosen among several.
type Routing string

// The ways to route.
const (
	Minimal  Routing = "minimal"  // one fixed shortest path for each pair of NICs
	Adaptive Routing = "adaptive" // the least loaded of a few, which in a dragonfly include detours
)

// NetworkSpec is the switches between nodes. A group is a dragonfly's group, or a fat tree's pod.
type NetworkSpec struct {
	Topology         Topology     `toml:"topology" json:"topology"`
	Routing          Routing      `toml:"routing" json:"routing"`
	SwitchLatency    clock.Micros `toml:"switch_latency_us" json:"switch_latency_us" range:"0,1e6"`
	NICsPerSwitch    int          `toml:"nics_per_switch" json:"nics_per_switch" range:"1,4096"`
	SwitchesPerGroup int          `toml:"switches_per_group" json:"switches_per_group" range:"1,4096"` // those with NICs
	// Rails gives each switch the NICs of one position in many nodes, not all the NICs of a few.
	Rails bool `toml:"rails" json:"rails"`
	// LocalLinks join each pair of a dragonfly group's switches, or a fat tree's leaf to the spines of its pod.
	LocalLinks int `toml:"local_links" json:"local_links" range:"1,4096"`
	// GlobalLinks join each pair of a dragonfly's groups, or each spine of a fat tree to the core.
	GlobalLinks int `toml:"global_links" json:"global_links" range:"1,4096"`
	// OtherGroups hold none of the nodes, but carry a dragonfly's detours.
	OtherGroups int `toml:"other_groups" json:"other_groups" range:"0,4096"`
	// BufferBytes may queue at a link before senders are held back.
	BufferBytes int `toml:"buffer_bytes" json:"buffer_bytes" range:"0,1e9"`
}

//go:embed systems/*.toml
var embedded embed.FS

var presets, _ = fs.Sub(embedded, "systems") // fails only for a malformed name

// Presets holds the built-in systems as NAME.toml, with the source of each number.
func Presets() fs.FS { return presets }

// Load reads a preset by name or a TOML file by path, and applies key=value overrides.
// A library or provider file that a file names is looked for beside it.
func Load(nameOrPath string, overrides ...string) (Spec, error) {
	var s Spec
	if err := specfile.Load(&s, presets, nameOrPath); err != nil {
		return s, err
	}
	for _, part := range []*string{&s.Library, &s.Node.Provider, &s.NIC.Provider} {
		if filepath.Ext(*part) != "" && !filepath.IsAbs(*part) {
			*part = filepath.Join(filepath.Dir(nameOrPath), *part)
		}
	}
	return preset.Override(s, nameOrPath, overrides)
}

// maxLinks bounds the memory that the switches' links take.
const maxLinks = 1 << 23

// Validate names the first setting that no machine could have.
func (s Spec) Validate() error {
	if err := cmp.Or(
		specfile.CheckRanges(&s),
		oneOf("node.wiring", s.Node.Wiring, Switched, Direct, OverPCIe),
		oneOf("network.topology", s.Network.Topology, FatTree, Dragonfly),
		oneOf("network.routing", s.Network.Routing, Minimal, Adaptive),
	); err != nil {
		return err
	}
	switch {
	case s.Node.NICs > s.Node.Processors:
		return fmt.Errorf("node.nics is %d, but a rank uses one NIC, so it can be at most node.processors (%d)", s.Node.NICs, s.Node.Processors)
	case s.Node.SwitchReduce > 0 && s.Node.Wiring != Switched:
		return fmt.Errorf("node.switch_reduce_gbps must be 0 unless node.wiring is %s", Switched)
	case newNetwork(&s).linkCount() > maxLinks:
		return fmt.Errorf("the network would have more than %d links between switches: lower nodes or the counts under [network]", maxLinks)
	}
	return nil
}

func oneOf[T ~string](key string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %q, but must be one of %q", key, value, allowed)
}

// NodeRate is the payload rate at which one of a node's ranks can send to the others, when it has that many.
func (s *Spec) NodeRate(ranks int) clock.GBps {
	switch s.Node.Wiring {
	case Direct:
		return s.Node.PayloadRate() * clock.GBps(max(1, ranks-1))
	case OverPCIe:
		return s.PCIe.PayloadRate()
	}
	return s.Node.PayloadRate()
}

// NICRate is the payload rate of one rank through one NIC.
func (s *Spec) NICRate() clock.GBps { return min(s.NIC.PayloadRate(), s.PCIe.PayloadRate()) }

// NICsUsed counts the NICs that serve a node's first ranks.
func (s *Spec) NICsUsed(ranks int) int { return s.nicOfSlot(ranks-1) + 1 }

func (s *Spec) nicOfSlot(slot int) int { return slot * s.Node.NICs / s.Node.Processors }
