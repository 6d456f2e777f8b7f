// Package gemm predicts the time of CUTLASS-style matrix products, and finds the fastest kernel for one.
//
// A [Problem] says what to compute and a [Config] how. Together on a GPU they make a [Plan], which can be timed, run
// as [kernel.Command]s or written as CUTLASS source. [Search] ranks the usual configs for a problem.
package gemm

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// The limits of a problem.
const (
	MaxExtent  = 1 << 27 // of M, N, K and the batch
	MaxGroups  = 4096
	maxStorage = 1 << 40 // bytes of all matrices
)

// Shape is the extents of C(M×N) = A(M×K) B(K×N), of a tile of it, or of a grid of warps.
type Shape struct {
	M int `json:"m"`
	N int `json:"n"`
	K int `json:"k"`
}

func (s Shape) String() string { return fmt.Sprintf("%dx%dx%d", s.M, s.N, s.K) }

func (s Shape) volume() int { return s.M * s.N * s.K }

// ParseShape reads "MxNxK".
func ParseShape(text string) (Shape, error) {
	if n := extents(strings.ToLower(strings.TrimSpace(text))); len(n) == 3 {
		return Shape{n[0], n[1], n[2]}, nil
	}
	return Shape{}, fmt.Errorf("%q is not a shape such as 512x4096x1024", text)
}

// Problem is a matrix product. C is row-major, and every matrix is dense.
type Problem struct {
	Shape
	// Batch is how many products of that shape there are. 0 means 1.
	Batch int `json:"batch"`
	// Groups, in place of Shape and Batch, lists products of different shapes for one launch.
	Groups []Shape `json:"groups,omitempty"`

	Input       Type   `json:"dtype"`       // "" means F16
	Output      Type   `json:"out"`         // "" means the inputs' type
	Accumulator Type   `json:"accumulator"` // "" means F32, or S32 for integers
	Layout      Layout `json:"layout"`      // "" means TN

	// The epilogue stores Activation(A B + bias) + residual.
	Bias       bool       `json:"bias"`       // one value a column
	Activation Activation `json:"activation"` // "" means Identity
	Residual   bool       `json:"residual"`   // a matrix like C
}

// Resolved fills in the defaults, and refuses a problem that makes no sense or is past the limits.
func (p Problem) Resolved() (Problem, error) {
	p.Batch, p.Input = cmp.Or(p.Batch, 1), cmp.Or(p.Input, F16)
	p.Layout, p.Activation = cmp.Or(p.Layout, TN), cmp.Or(p.Activation, Identity)
	sums := F32
	if p.Input == S8 {
		sums = S32
	}
	if p.Output, p.Accumulator = cmp.Or(p.Output, p.Input), cmp.Or(p.Accumulator, sums); p.Output == TF32 {
		p.Output = F32
	}
	if err := cmp.Or(p.checkSize(), oneOf("input type", p.Input, inputTypes), oneOf("layout", p.Layout, layouts),
		oneOf("activation", p.Activation, activations)); err != nil {
		return p, err
	}
	if err := oneOf("output type for "+string(p.Input), p.Output, p.Input.outputs()); err != nil {
		return p, err
	}
	if p.Accumulator != sums && (p.Accumulator != F16 || p.Input != F16) {
		return p, fmt.Errorf("%s inputs are summed in %s, not %.20s", p.Input, sums, p.Accumulator)
	}
	if a, b, c := p.Bytes(); a+b+c > maxStorage {
		return p, errTooLarge
	}
	return p, nil
}

var errTooLarge = errors.New("the matrices are larger than the limit of 1 TiB")

func (p *Problem) checkSize() error {
	switch {
	case len(p.Groups) > 0 && (p.Shape != Shape{} || p.Batch != 1):
		return errors.New("a grouped problem has no shape or batch of its own")
	case len(p.Groups) > MaxGroups:
		return fmt.Errorf("%d groups are more than the limit of %d", len(p.Groups), MaxGroups)
	case p.Batch < 1 || p.Batch > MaxExtent:
		return fmt.Errorf("the batch is %d, but must be from 1 to %d", p.Batch, MaxExtent)
	}
	for _, s := range p.shapes() {
		if min(s.M, s.N, s.K) < 1 || max(s.M, s.N, s.K) > MaxExtent {
			return fmt.Errorf("the shape is %v, but M, N and K must be from 1 to %d", s, MaxExtent)
		}
		if max(s.M*s.K, s.K*s.N, s.M*s.N) > maxStorage/p.Batch {
			return errTooLarge
		}
	}
	return nil
}

func (p *Problem) shapes() []Shape {
	if len(p.Groups) > 0 {
		return p.Groups
	}
	return []Shape{p.Shape}
}

// Operations counts the multiplications and additions.
func (p Problem) Operations() (n float64) {
	for _, s := range p.shapes() {
		n += 2 * float64(s.M*s.N) * float64(s.K)
	}
	return n * float64(max(1, p.Batch))
}

// Bytes is the size of a resolved problem's A, B and C. The members of a batch or group lie one after another.
func (p Problem) Bytes() (a, b, c uint64) {
	for _, s := range p.shapes() {
		a, b, c = a+uint64(s.M*s.K), b+uint64(s.K*s.N), c+uint64(s.M*s.N)
	}
	in, out := uint64(p.Batch*p.Input.bytes()), uint64(p.Batch*p.Output.bytes())
	return a * in, b * in, c * out
}

// vectorBytes is the widest access that a thread can make.
const vectorBytes = 16

// alignment is the bytes of the widest access that no row of any member splits.
func (p *Problem) alignment(t Type, row func(Shape) int) int {
	lengths := vectorBytes
	for _, s := range p.shapes() {
		lengths |= row(s) * t.bytes()
	}
	return lengths & -lengths
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }
