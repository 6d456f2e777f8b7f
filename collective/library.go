package collective

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/internal/preset"
	"github.com/warpline/warpline/internal/specfile"
	"github.com/warpline/warpline/shmem"
)

// Library is the profile of a communication library: what its software costs, and which algorithms it picks.
type Library struct {
	Extends     string `toml:"extends,omitempty" json:"-"`
	Name        string `toml:"name" json:"name"`
	Description string `toml:"description" json:"description"`

	Kernel bool         `toml:"kernel" json:"kernel"`                 // a collective launches one
	Call   clock.Micros `toml:"call_us" json:"call_us" range:"0,1e6"` // for each collective
	// A channel is an SM or a core that works on a share of a collective. These are the most that one uses.
	Channels       int `toml:"channels" json:"channels" range:"1,256"`
	ChannelsPerNIC int `toml:"channels_per_nic" json:"channels_per_nic" range:"1,256"` // across nodes
	// Window is how many peers a pairwise or windowed alltoall serves at once.
	Window int `toml:"window" json:"window" range:"1,1e6"`
	// A pairwise alltoall pays for its list of sends and receives, and for each peer on it.
	// It gives a peer a further channel for each PairChannelBytes.
	ListCycles       int `toml:"list_cycles" json:"list_cycles" range:"0,1e9"`
	PeerCycles       int `toml:"peer_cycles" json:"peer_cycles" range:"0,1e9"`
	PairChannelBytes int `toml:"pair_channel_bytes" json:"pair_channel_bytes" range:"0,1e12"`
	// WindowPercent, unless 0, sizes the windowed alltoall's window by UCC's rule for this share of the bandwidth.
	WindowPercent float64 `toml:"window_percent" json:"window_percent" range:"0,100"`

	shmem.Software
	Protocols Protocols `toml:"protocol" json:"protocol"`
	Choices   []Choice  `toml:"choice" json:"choice"`
}

// Protocols are the ways in which a library can move a chunk. Most have only Simple.
type Protocols struct {
	Simple Protocol `toml:"simple" json:"simple"`
	LL     Protocol `toml:"ll" json:"ll"`
	LL128  Protocol `toml:"ll128" json:"ll128"`
}

const simple = "simple"

var protocolNames = []string{simple, "ll", "ll128"}

func (p *Protocols) named(name string) *Protocol {
	return [...]*Protocol{&p.Simple, &p.LL, &p.LL128}[slices.Index(protocolNames, name)]
}

// Protocol is one way to move a chunk. Cycles are the processor's.
type Protocol struct {
	// Staged channels pass every byte through buffers of their own, reducing as they go.
	// Otherwise the NIC moves data in place, and only reductions and packing take the processor's time.
	Staged bool `toml:"staged" json:"staged"`
	// Flagged data carries its own signal, at the price of Overhead more bytes for each.
	Flagged  bool    `toml:"flagged" json:"flagged"`
	Overhead float64 `toml:"overhead" json:"overhead" range:"0,16"`
	// NeedsOrder keeps the library from choosing it on a network that may reorder.
	NeedsOrder bool `toml:"needs_order" json:"needs_order"`

	SetupCycles int          `toml:"setup_cycles" json:"setup_cycles" range:"0,1e9"` // for each collective
	StepCycles  int          `toml:"step_cycles" json:"step_cycles" range:"0,1e9"`   // between receiving and sending on
	NetworkStep clock.Micros `toml:"network_step_us" json:"network_step_us" range:"0,1e6"`
	// CopyShare is the part of a core's copy rate that a channel reaches; 0 makes copies and reductions free.
	CopyShare float64 `toml:"copy_share" json:"copy_share" range:"0,100"`
	// NetworkRate limits a channel that stages data for the NIC; 0 for no limit.
	NetworkRate clock.GBps `toml:"network_gbps" json:"network_gbps" range:"0,1e6"`

	// A further channel starts for each ChannelBytes, and in a ring not before ChannelBytesPerRank for each rank.
	ChannelBytes        int `toml:"channel_bytes" json:"channel_bytes" range:"0,1e12"`
	ChannelBytesPerRank int `toml:"channel_bytes_per_rank" json:"channel_bytes_per_rank" range:"0,1e12"`
	// Pipelines cut a channel's data into chunks between these sizes; with 0 they do not cut it.
	MinChunkBytes int `toml:"min_chunk_bytes" json:"min_chunk_bytes" range:"0,1e12"`
	MaxChunkBytes int `toml:"max_chunk_bytes" json:"max_chunk_bytes" range:"0,1e12"`
	Slots         int `toml:"slots" json:"slots" range:"0,1e6"`           // a pipeline's chunks in flight; 0 for no limit
	RingSlots     int `toml:"ring_slots" json:"ring_slots" range:"0,1e6"` // likewise, a ring's steps
}

//go:embed libraries/*.toml
var embedded embed.FS

var presets, _ = fs.Sub(embedded, "libraries") // fails only for a malformed name

// LibraryPresets holds the built-in libraries as NAME.toml, with the source of each number.
func LibraryPresets() fs.FS { return presets }

// LoadLibrary reads a preset by name or a TOML file by path, and applies key=value overrides.
func LoadLibrary(nameOrPath string, overrides ...string) (Library, error) {
	return preset.Load[Library](presets, nameOrPath, overrides)
}

// Validate names the first setting that makes no sense.
func (l Library) Validate() error {
	if err := specfile.CheckRanges(&l); err != nil {
		return err
	}
	for i := range l.Choices {
		if err := l.Choices[i].validate(); err != nil {
			return fmt.Errorf("choice %d: %w", i+1, err)
		}
	}
	return nil
}
