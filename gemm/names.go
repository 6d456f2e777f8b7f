package gemm

import (
	"fmt"
	"slices"
	"strings"
)

// Type is the type of a matrix's elements.
type Type string

// The types.
const (
	F16  Type = "f16"
	BF16 Type = "bf16"
	FP8  Type = "fp8"  // E4M3
	TF32 Type = "tf32" // stored as F32, and rounded for the tensor cores
	S8   Type = "s8"
	F32  Type = "f32" // as an input, multiplied without tensor cores
	S32  Type = "s32"
)

var inputTypes = []Type{F16, BF16, FP8, TF32, S8, F32}

func (t Type) bytes() int {
	switch t {
	case FP8, S8:
		return 1
	case F16, BF16:
		return 2
	}
	return 4
}

func (t Type) outputs() []Type {
	switch t {
	case F16, BF16:
		return []Type{t, F32}
	case FP8:
		return []Type{FP8, F16, BF16, F32}
	case S8:
		return []Type{S8, S32}
	}
	return []Type{F32}
}

// Layout gives A and then B as t (row-major) or n (column-major).
type Layout string

// The layouts. TN is that of a linear layer, with K contiguous in both inputs.
const (
	TN Layout = "tn"
	TT Layout = "tt"
	NT Layout = "nt"
	NN Layout = "nn"
)

var layouts = []Layout{TN, TT, NT, NN}

// Activation is a function that the epilogue applies to each element.
type Activation string

// The activations.
const (
	Identity Activation = "none"
	ReLU     Activation = "relu"
	GELU     Activation = "gelu"
)

var activations = []Activation{Identity, ReLU, GELU}

func oneOf[T ~string](what string, value T, choices []T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return fmt.Errorf("the %s is %.40q, but must be one of %s", what, value, strings.Join(names, ", "))
}
