package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/warpline/warpline/gemm"
)

// problemColumn is a part of a problem, as an argument, a flag or a cell of a shapes file gives it.
type problemColumn struct {
	name, help string
	set        func(p *gemm.Problem, text string) error
}

// apply leaves the problem as it is if the text is blank.
func (c problemColumn) apply(p *gemm.Problem, text string) error {
	if text = strings.ToLower(strings.TrimSpace(text)); text == "" {
		return nil
	}
	return c.set(p, text)
}

var shapeColumns = []problemColumn{
	{name: "m", set: func(p *gemm.Problem, text string) error { return parseCount(&p.M, text) }},
	{name: "n", set: func(p *gemm.Problem, text string) error { return parseCount(&p.N, text) }},
	{name: "k", set: func(p *gemm.Problem, text string) error { return parseCount(&p.K, text) }},
}

var problemColumns = []problemColumn{
	{"batch", "how many products of that shape, as a `COUNT` (default 1)",
		func(p *gemm.Problem, text string) error { return parseCount(&p.Batch, text) }},
	{"dtype", "the inputs' `TYPE`: f16, bf16, fp8, tf32, s8, or f32 without tensor cores (default f16)",
		func(p *gemm.Problem, text string) error { p.Input = typeNamed(text); return nil }},
	{"out", "the `TYPE` of C (default: that of the inputs)",
		func(p *gemm.Problem, text string) error { p.Output = typeNamed(text); return nil }},
	{"acc", "the `TYPE` of the sums, which for f16 inputs can be f16 (default f32, or s32)",
		func(p *gemm.Problem, text string) error { p.Accumulator = typeNamed(text); return nil }},
	{"layout", "`AB`, each as t for row-major or n for column-major (default tn)",
		func(p *gemm.Problem, text string) error { p.Layout = gemm.Layout(text); return nil }},
	{"epilogue", "a `LIST` of bias, relu or gelu, and residual, which are applied in that order", setEpilogue},
}

// typeNamed also takes the names that frameworks use.
func typeNamed(name string) gemm.Type {
	return cmp.Or(map[string]gemm.Type{
		"fp16": gemm.F16, "float16": gemm.F16, "half": gemm.F16, "bfloat16": gemm.BF16, "e4m3": gemm.FP8, "float8_e4m3fn": gemm.FP8,
		"int8": gemm.S8, "int32": gemm.S32, "fp32": gemm.F32, "float32": gemm.F32, "float": gemm.F32,
	}[strings.TrimPrefix(name, "torch.")], gemm.Type(name))
}

func setEpilogue(p *gemm.Problem, text string) error {
	p.Bias, p.Activation, p.Residual = false, "", false
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",+ _", r) }) {
		switch activation := gemm.Activation(word); {
		case word == "bias":
			p.Bias = true
		case word == "residual":
			p.Residual = true
		case activation != gemm.ReLU && activation != gemm.GELU && activation != gemm.Identity:
			return fmt.Errorf("%.40q is none of bias, relu, gelu, residual and none", word)
		case p.Activation != "":
			return fmt.Errorf("%s and %s are both activations, and there can be only one", p.Activation, word)
		default:
			p.Activation = activation
		}
	}
	return nil
}

// wholeNumber is one as spreadsheets show it: with its thousands set apart, or with a fraction of zeros.
var wholeNumber = regexp.MustCompile(`^\+?(\d+|\d{1,3}(?:[,_' \x{a0}\x{202f}]\d{3})+|\d{1,3}(?:\.\d{3})+)(?:[.,]0{1,2})?$`)

// scientific is exact only if it shows every digit: 1.02e+03 may be 1,024.
var scientific = regexp.MustCompile(`^(\d)\.(\d+)e\+?(\d\d?)$`)

func parseCount(n *int, text string) error {
	if match := scientific.FindStringSubmatch(text); match != nil {
		if power, _ := strconv.Atoi(match[3]); power <= len(match[2]) && strings.Trim(match[2][power:], "0") == "" {
			text = match[1] + match[2][:power]
		}
	}
	match := wholeNumber.FindStringSubmatch(text)
	if match == nil || strings.HasSuffix(match[1], ".000") { // which could be a thousand, or one
		return fmt.Errorf("%.40q is not a plain whole number", text)
	}
	digits := strings.Join(strings.FieldsFunc(match[1], func(r rune) bool { return r < '0' || r > '9' }), "")
	value, err := strconv.Atoi(digits)
	if err != nil || value < 1 || value > gemm.MaxExtent {
		return fmt.Errorf("%.40s is not from 1 to %d", text, gemm.MaxExtent)
	}
	*n = value
	return nil
}
