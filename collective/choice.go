package collective

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/internal/specfile"
)

// Choice is one algorithm that a library may pick. Of those that apply, it picks the one with the lowest estimate, or
// else the first. The estimate is the library's own guess, and as in the real one it may be wrong: it never enters a
// predicted time.
type Choice struct {
	Ops       []Op   `toml:"ops" json:"ops"`
	Algorithm string `toml:"algorithm" json:"algorithm"`
	Protocol  string `toml:"protocol" json:"protocol,omitempty"` // empty: simple

	// When it applies; 0 for no bound. A block is the size divided by the ranks.
	MaxBytes        int `toml:"max_bytes" json:"max_bytes,omitempty" range:"0,1e15"`
	MaxBlockBytes   int `toml:"max_block_bytes" json:"max_block_bytes,omitempty" range:"0,1e15"`
	MinRanksPerNode int `toml:"min_ranks_per_node" json:"min_ranks_per_node,omitempty" range:"0,256"`

	// The estimate: a latency for each step, and the size over a share of the links' rate.
	Base        clock.Micros `toml:"base_us" json:"base_us,omitempty" range:"0,1e6"`
	NodeStep    clock.Micros `toml:"node_step_us" json:"node_step_us,omitempty" range:"0,1e6"`
	NetworkStep clock.Micros `toml:"network_step_us" json:"network_step_us,omitempty" range:"0,1e6"`
	ProxyStep   clock.Micros `toml:"proxy_step_us" json:"proxy_step_us,omitempty" range:"0,1e6"` // the least NodeStep across nodes
	Efficiency  float64      `toml:"efficiency" json:"efficiency,omitempty" range:"0,1"`
	// MaxRate caps that share on one node, on two, and so on; the last holds for all more. 0 for no cap.
	MaxRate []clock.GBps `toml:"max_gbps" json:"max_gbps,omitempty"`
	// Correction scales it for sizes from 64 B, from 128 B, and so on in powers of two.
	Correction []float64 `toml:"correction" json:"correction,omitempty"`
}

func (c *Choice) validate() error {
	if len(c.Ops) == 0 {
		return errors.New(`it needs ops, such as ["allreduce"]`)
	}
	for _, op := range c.Ops {
		if _, err := findAlgorithm(op, c.Algorithm); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(c.MaxRate, func(rate clock.GBps) bool { return !(rate >= 0) }) {
		return errors.New("max_gbps cannot be negative")
	}
	if slices.ContainsFunc(c.Correction, func(factor float64) bool { return !(factor >= 0.01) }) {
		return errors.New("each correction must be at least 0.01")
	}
	return cmp.Or(checkProtocol(c.Protocol), specfile.CheckRanges(c))
}

func checkProtocol(name string) error {
	if name != "" && !slices.Contains(protocolNames, name) {
		return fmt.Errorf("there is no protocol %q: choose from %s", name, strings.Join(protocolNames, ", "))
	}
	return nil
}

// CheckAlgorithm says whether an operation has an algorithm, given as NAME or NAME/PROTOCOL.
func CheckAlgorithm(op Op, algorithm string) error {
	name, protocol, _ := strings.Cut(algorithm, "/")
	_, err := findAlgorithm(op, name)
	return cmp.Or(err, checkProtocol(protocol))
}

// choose settles the algorithm, the protocol and the channels. Every member comes to the same answer.
func (r *run) choose() error {
	name, protocol, _ := strings.Cut(r.Algorithm, "/")
	best := Choice{Algorithm: name, Protocol: protocol}
	if protocol == "" {
		lowest := clock.Never
		for _, c := range r.library.Choices {
			if (name == "" || name == c.Algorithm) && r.applies(&c) {
				if guess := r.estimate(&c); guess < lowest {
					best, lowest = c, guess
				}
			}
		}
	}
	if known := algorithms[r.Op]; best.Algorithm == "" && known != nil {
		best.Algorithm = known[0].name
	}
	if err := CheckAlgorithm(r.Op, best.Algorithm+"/"+best.Protocol); err != nil {
		return err
	}
	r.adopt(&best)
	if r.protocolName != simple && *r.protocol == (Protocol{}) {
		return fmt.Errorf("the library %s has no protocol %s", r.library.Name, r.protocolName)
	}
	if r.algorithm.inSwitch {
		return switchReduces(r)
	}
	return nil
}

func (r *run) adopt(c *Choice) {
	r.algorithm, _ = findAlgorithm(r.Op, c.Algorithm) // validated
	r.protocolName = cmp.Or(c.Protocol, simple)
	r.protocol = r.library.Protocols.named(r.protocolName)
	share := max(1, r.protocol.ChannelBytes)
	if r.algorithm.ring {
		share = max(share, r.protocol.ChannelBytesPerRank*r.ranks)
	}
	r.channels = max(1, r.size/share)
	if r.algorithm.paired {
		r.channels = max(1, min(r.ranks-1, r.library.Window)) * max(1, r.size/r.ranks/max(1, r.library.PairChannelBytes))
	}
	r.channels = min(r.channels, r.mostChannels())
}

func (r *run) mostChannels() int {
	if r.layout.Nodes() == 1 {
		return r.library.Channels
	}
	return min(r.library.Channels, r.library.ChannelsPerNIC*r.nics())
}

func (r *run) applies(c *Choice) bool {
	if !slices.Contains(c.Ops, r.Op) || r.layout.Widest < c.MinRanksPerNode ||
		c.MaxBytes > 0 && r.size > c.MaxBytes || c.MaxBlockBytes > 0 && r.size/r.ranks > c.MaxBlockBytes {
		return false
	}
	r.adopt(c)
	if r.protocol.NeedsOrder && r.network != nil && (!r.network.Ordered || r.machine.PCIe.ThroughCPU) {
		return false
	}
	return !r.algorithm.inSwitch || switchReduces(r) == nil
}

// shape is what a library knows of an algorithm before it runs.
type shape struct {
	nodeSteps, networkSteps float64
	passes                  float64    // of the whole buffer over the busiest links
	rate                    clock.GBps // of those
}

func (r *run) estimate(c *Choice) clock.Time {
	if r.algorithm.shape == nil || c.Efficiency == 0 {
		return c.Base.Time()
	}
	s := r.algorithm.shape(r)
	rate := s.rate * clock.GBps(c.Efficiency)
	if channels := r.copyRate(float64(r.mostChannels())); channels > 0 {
		rate = min(rate, channels)
	}
	if n := min(r.layout.Nodes(), len(c.MaxRate)); n > 0 && c.MaxRate[n-1] > 0 {
		rate = min(rate, c.MaxRate[n-1])
	}
	if i := max(0, bits.Len(uint(r.size/64))-1); i < len(c.Correction) {
		rate *= clock.GBps(c.Correction[i])
	}
	nodeStep := c.NodeStep
	if r.layout.Nodes() > 1 {
		nodeStep = max(nodeStep, c.ProxyStep)
	}
	latency := c.Base + clock.Micros(s.nodeSteps)*nodeStep + clock.Micros(s.networkSteps)*c.NetworkStep
	return latency.Time() + rate.Time(int(s.passes*float64(r.size)))
}

// linkRate is the rate at which the team's nodes, or in one node its ranks, can each send. A library goes by
// what the NICs are rated at, whatever PCIe lets through.
func (r *run) linkRate() clock.GBps {
	if r.layout.Nodes() == 1 {
		return r.machine.NodeRate(r.ranks)
	}
	return r.machine.NIC.PayloadRate() * clock.GBps(r.nics())
}

func ringShape(rounds float64) func(*run) shape {
	return func(r *run) shape {
		n, nodes := float64(r.ranks), float64(r.layout.Nodes())
		return shape{rounds * (n - nodes), rounds * (nodes - 1), rounds * (n - 1) / n, r.linkRate()}
	}
}

func treeShape(r *run) shape {
	s := shape{2 * float64(r.layout.Widest-1), 2 * math.Log2(float64(r.layout.Nodes())), 2, r.linkRate()}
	if r.layout.Nodes() == 2 { // a NIC then carries its share only once each way, if a channel can keep up
		s.rate = min(2*s.rate, r.machine.Processor.CoreCopy*clock.GBps(r.nics()))
	}
	return s
}

func switchShape(r *run) shape {
	nodes := float64(r.layout.Nodes())
	s := shape{1, 2 * (nodes - 1), 1 + 1/float64(r.layout.Widest), r.machine.Node.SwitchReduce}
	if across := 2 * (nodes - 1) / nodes; across/float64(r.linkRate()) > s.passes/float64(s.rate) {
		s.passes, s.rate = across, r.linkRate()
	}
	return s
}
