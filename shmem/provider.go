package shmem

import (
	"embed"
	"io/fs"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/internal/preset"
	"github.com/warpline/warpline/internal/specfile"
)

// Provider is what a NIC, or the link inside a node, guarantees and costs.
type Provider struct {
	Extends     string `toml:"extends,omitempty" json:"-"`
	Name        string `toml:"name" json:"name"`
	Description string `toml:"description" json:"description"`

	// Ordered operations of one context reach a target in the order they were issued, so a fence costs nothing.
	Ordered bool `toml:"ordered" json:"ordered"`
	// DeliveryComplete acknowledges a write once the target can see it. Without it, quiet orders no more than fence.
	DeliveryComplete bool `toml:"delivery_complete" json:"delivery_complete"`
	// BindRegions requires a region from [Team.Register] to be bound and enabled before anyone uses it.
	BindRegions bool `toml:"bind_regions" json:"bind_regions"`
	// ManualProgress sends the signal of a non-blocking put only while the sender is not computing,
	// unless its library has a proxy to do so.
	ManualProgress bool `toml:"manual_progress" json:"manual_progress"`
	// FetchByAdd performs an atomic fetch as a fetch-and-add of zero, not as a read.
	FetchByAdd bool `toml:"fetch_by_add" json:"fetch_by_add"`

	// InjectBytes is the largest put that is copied as it is issued, so that even a blocking one returns at once.
	InjectBytes int `toml:"inject_bytes" json:"inject_bytes" range:"0,1e9"`
	// InlineBytes is the largest payload that comes with the command. For a longer one the NIC first reads memory.
	InlineBytes int `toml:"inline_bytes" json:"inline_bytes" range:"0,1e9"`
	QueueDepth  int `toml:"queue_depth" json:"queue_depth" range:"1,1e6"` // operations in flight for each context

	Post       clock.Micros `toml:"post_us" json:"post_us" range:"0,1e6"`               // to hand over one command
	SourceRead clock.Micros `toml:"source_read_us" json:"source_read_us" range:"0,1e6"` // beyond InlineBytes
	TargetRead clock.Micros `toml:"target_read_us" json:"target_read_us" range:"0,1e6"` // to serve a get
	Atomic     clock.Micros `toml:"atomic_us" json:"atomic_us" range:"0,1e6"`           // to serve an atomic
	Delivery   clock.Micros `toml:"delivery_us" json:"delivery_us" range:"0,1e6"`       // to make a write visible
	Poll       clock.Micros `toml:"poll_us" json:"poll_us" range:"0.001,1e6"`           // to notice a change in memory

	// Proxy is what each operation takes of a library's proxy thread, if it has one, beside the library's own time.
	Proxy clock.Micros `toml:"proxy_us" json:"proxy_us" range:"0,1e6"`

	Messages MessageCosts `toml:"messages" json:"messages"`
}

// MessageCosts is what sends and receives cost, for libraries that use those in place of puts.
type MessageCosts struct {
	Latency    clock.Micros `toml:"latency_us" json:"latency_us" range:"0,1e6"`
	EagerBytes int          `toml:"eager_bytes" json:"eager_bytes" range:"0,1e12"`
	Rendezvous clock.Micros `toml:"rendezvous_us" json:"rendezvous_us" range:"0,1e6"` // of the proxy, beyond EagerBytes
}

//go:embed providers/*.toml
var embedded embed.FS

var presets, _ = fs.Sub(embedded, "providers") // fails only for a malformed name

// ProviderPresets holds the built-in providers as NAME.toml, with the source of each number.
func ProviderPresets() fs.FS { return presets }

// LoadProvider reads a preset by name or a TOML file by path, and applies key=value overrides.
func LoadProvider(nameOrPath string, overrides ...string) (Provider, error) {
	return preset.Load[Provider](presets, nameOrPath, overrides)
}

// Validate names the first setting that is out of range.
func (p Provider) Validate() error { return specfile.CheckRanges(&p) }

// Software is what a communication library adds to its providers' costs. The zero value is the bare hardware.
type Software struct {
	Node    Costs `toml:"node" json:"node"`
	Network Costs `toml:"network" json:"network"`
	// BounceBytes is the largest put that the library copies to a buffer of its own, as if it were injected.
	BounceBytes int `toml:"bounce_bytes" json:"bounce_bytes" range:"0,1e9"`
	// SignalWaits makes put-with-signal a put, a fence and an atomic, which on an unordered provider holds the caller.
	SignalWaits bool `toml:"signal_waits" json:"signal_waits"`
}

// Costs is a library's time for one operation, inside a node or across the network.
type Costs struct {
	Issue   clock.Micros `toml:"issue_us" json:"issue_us" range:"0,1e6"`     // of the calling thread
	Proxy   clock.Micros `toml:"proxy_us" json:"proxy_us" range:"0,1e6"`     // of the one thread that serves a PE; 0 for none
	Latency clock.Micros `toml:"latency_us" json:"latency_us" range:"0,1e6"` // that holds up nothing else
	PutRate clock.GBps   `toml:"put_gbps" json:"put_gbps" range:"0,1e6"`     // of one operation; 0 for no limit
	GetRate clock.GBps   `toml:"get_gbps" json:"get_gbps" range:"0,1e6"`
	// Messages carries puts as sends and receives, whose completion is also the signal.
	Messages bool `toml:"messages" json:"messages"`
}
