package job

import (
	"fmt"

	"github.com/warpline/warpline/collective"
	"github.com/warpline/warpline/gemm"
	"github.com/warpline/warpline/internal/specfile"
)

// Form is how a [MoE] layer combines its communication with its GEMMs.
type Form string

// The forms.
const (
	Sequential Form = "sequential" // alltoall, GEMMs, alltoall
	Overlapped Form = "overlapped" // the same in chunks, with the alltoalls on a second stream
	Fused      Form = "fused"      // a tile starts when its tokens have come, and leaves when it is computed
)

// Layer is what the examples have in common: two GEMMs with an activation between them.
type Layer struct {
	Tokens int       `toml:"tokens" range:"1,16777216"` // on each GPU
	Hidden int       `toml:"hidden" range:"1,1048576"`
	Width  int       `toml:"width" range:"1,1048576"`
	Input  gemm.Type `toml:"dtype"`
	// Chunks is how many parts the tokens are cut into, to overlap one's communication with another's GEMMs.
	Chunks int    `toml:"chunks" range:"1,256"`
	Kernel string `toml:"kernel"`              // as in [GEMM]
	SMs    int    `toml:"sms" range:"-1,4096"` // that a collective takes; -1 leaves it to the library
}

const commStream = "comm"

// part names the steps and buffers of one of several parts.
func part(name string, i, parts int) string {
	if parts == 1 {
		return name
	}
	return fmt.Sprint(name, i)
}

// products are the two GEMMs from the buffer in to the buffer out.
func (l *Layer) products(rows, width, batch int, in, inner, out, weights string) (up, down *GEMM) {
	both := GEMM{M: rows, Input: l.Input, Kernel: l.Kernel}
	if batch > 1 {
		both.Batch = batch
	}
	up, down = new(both), new(both)
	up.N, up.K, up.A, up.B, up.C, up.Activation = width, l.Hidden, in, "up-"+weights, inner, gemm.ReLU
	down.N, down.K, down.A, down.B, down.C = l.Hidden, width, inner, "down-"+weights, out
	return up, down
}

// rowBytes is the size of one token.
func (l *Layer) rowBytes() (Bytes, error) {
	problem, err := gemm.Problem{Shape: gemm.Shape{M: 1, N: 1, K: l.Hidden}, Input: lower(l.Input)}.Resolved()
	a, _, _ := problem.Bytes()
	return Bytes(a), err
}

func (l *Layer) collective(op collective.Op, algorithm string, bytes Bytes, src, dst string) *Collective {
	c := &Collective{Op: op, Algorithm: algorithm, Bytes: bytes, Src: src, Dst: dst}
	if l.SMs >= 0 {
		c.SMs = new(l.SMs)
	}
	return c
}

// MoE is a mixture-of-experts layer. Routing is even: every expert gets as many tokens from every GPU, rounded up.
type MoE struct {
	Layer
	TopK    int  `toml:"top_k" range:"1,256"`
	Experts int  `toml:"experts" range:"1,256"` // on each GPU
	Form    Form `toml:"form"`
}

// NewMoE returns the layer's defaults.
func NewMoE(form Form) *MoE {
	return &MoE{Layer{Tokens: 1024, Hidden: 2048, Width: 4096, Input: gemm.F16, Chunks: 2, SMs: -1}, 2, 1, form}
}

// Job builds the layer for a number of ranks.
func (m *MoE) Job(ranks int) (*Job, error) {
	rowBytes, err := m.rowBytes()
	if err == nil {
		err = specfile.CheckRanges(m)
	}
	form, parts, batch := lower(m.Form), 1, m.Experts
	switch {
	case err != nil:
		return nil, err
	case ranks < 1:
		return nil, fmt.Errorf("a layer cannot have %d ranks", ranks)
	case form == Overlapped:
		parts = m.Chunks
	case form == Fused: // each expert has its own signals
		parts, batch = m.Experts, 1
	case form != Sequential:
		return nil, fmt.Errorf("the form is %q, but must be %s, %s or %s", m.Form, Sequential, Overlapped, Fused)
	}
	rows := ceilDiv(m.Tokens*m.TopK, parts*batch*ranks) * ranks // for one expert, in one part
	bytes := Bytes(rows*batch) * rowBytes
	var dispatches, products, combines []Step
	for i := range parts {
		name := func(s string) string { return part(s, i, parts) }
		up, down := m.products(rows, m.Width, batch, name("received"), name("inner"), name("results"), "weights")
		dispatch, combine := Step{Name: name("dispatch"), Stream: commStream}, Step{Name: name("combine"), Stream: commStream}
		first := Step{Name: name("up"), GEMM: up}
		if form == Fused {
			up.B, down.B = name(up.B), name(down.B)
			dispatch.Put = &Put{To: Each(), Bytes: bytes, Src: name("tokens"), Dst: up.A, Signal: name("dispatched")}
			up.Wait, down.Send, down.Signal = name("dispatched"), name("outputs"), name("returned")
			combine.Wait = &Wait{Signal: down.Signal}
		} else {
			dispatch.Collective = m.collective(collective.Alltoall, "onesided", bytes, name("tokens"), up.A)
			combine.Collective = m.collective(collective.Alltoall, "onesided", bytes, down.C, name("outputs"))
			first.After = []string{dispatch.Name}
		}
		combine.After = []string{name("down")}
		dispatches, products, combines = append(dispatches, dispatch), append(products, first, Step{Name: name("down"), GEMM: down}), append(combines, combine)
	}
	return &Job{Name: "moe-" + string(form), Ranks: ranks, Library: "nvshmem", Steps: append(append(dispatches, products...), combines...)}, nil
}

// MLP is a tensor-parallel perceptron: each GPU has a share of the width, and an allreduce sums their outputs.
type MLP struct {
	Layer
	TeamSize int `toml:"team_size" range:"0,65536"` // the GPUs that share one copy of it; 0 means all
}

// NewMLP returns the layer's defaults.
func NewMLP() *MLP {
	return &MLP{Layer: Layer{Tokens: 2048, Hidden: 4096, Width: 16384, Input: gemm.F16, Chunks: 1, SMs: -1}}
}

// Job builds the layer for a number of ranks.
func (m *MLP) Job(ranks int) (*Job, error) {
	rowBytes, err := m.rowBytes()
	if err == nil {
		err = specfile.CheckRanges(m)
	}
	if err != nil {
		return nil, err
	}
	j, rows, sharers := &Job{Name: "mlp", Ranks: ranks}, ceilDiv(m.Tokens, m.Chunks), max(1, ranks)
	if m.TeamSize > 0 {
		sharers = m.TeamSize
	}
	for i := range m.Chunks {
		name := func(s string) string { return part(s, i, m.Chunks) }
		up, down := m.products(rows, ceilDiv(m.Width, sharers), 1, name("tokens"), name("inner"), name("outputs"), "weights")
		j.Steps = append(j.Steps, Step{Name: name("up"), GEMM: up}, Step{Name: name("down"), GEMM: down}, Step{
			Name: name("allreduce"), Stream: commStream, After: []string{name("down")}, TeamSize: m.TeamSize,
			Collective: m.collective(collective.Allreduce, "", Bytes(rows)*rowBytes, down.C, down.C),
		})
	}
	return j, nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
