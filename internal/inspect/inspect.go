// Package inspect counts what kernels run and touch, without timing them.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/sass"
)

// maxReaders bounds the memory of the kernels that are read side by side.
const maxReaders = 8

// Summary is the work of one kernel, or of several.
type Summary struct {
	Blocks             int64 `json:"blocks"`
	WarpInstructions   int64 `json:"warp_instructions"`
	ThreadInstructions int64 `json:"thread_instructions"`
	// Classes and Opcodes divide the warp instructions, commonest first.
	Classes   []Count   `json:"classes"`
	Opcodes   []Count   `json:"opcodes"`
	Accesses  Accesses  `json:"accesses"`
	Footprint Footprint `json:"footprint"`
}

// Count is how often one kind of instruction ran.
type Count struct {
	Name             string `json:"name"`
	WarpInstructions int64  `json:"warp_instructions"`
}

// Accesses is the warp instructions with an active lane in each memory.
type Accesses struct {
	Global int64 `json:"global"`
	Shared int64 `json:"shared"`
	Local  int64 `json:"local"`
}

var classNames = [sass.NumClasses]string{
	sass.Int: "int", sass.IntMul: "int_mul", sass.FP32: "fp32", sass.FP32Select: "fp32_select", sass.FP16: "fp16",
	sass.FP64: "fp64", sass.Special: "special", sass.Convert: "convert", sass.Shuffle: "shuffle", sass.SystemRead: "system_read",
	sass.Constant: "constant", sass.Uniform: "uniform", sass.Branch: "branch", sass.Texture: "texture", sass.Tensor: "tensor",
	sass.Control: "control", sass.Memory: "memory",
}

// Launches summarises each of the launches, and all together. An error is that of the first launch that has one.
func Launches(ctx context.Context, launches []kernel.Command) (each []Summary, all Summary, err error) {
	each = make([]Summary, len(launches))
	faults := make([]error, len(launches))
	var mu sync.Mutex
	var total tally
	readers, failed := errgroup.WithContext(ctx)
	readers.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	for i := 0; i < len(launches) && failed.Err() == nil; i++ {
		readers.Go(func() error {
			t := tally{launch: launches[i].Launch}
			if faults[i] = t.read(ctx, launches[i]); faults[i] != nil {
				return faults[i]
			}
			each[i] = t.summary()
			mu.Lock()
			defer mu.Unlock()
			total.add(&t)
			return nil
		})
	}
	if err := cmp.Or(readers.Wait(), context.Cause(ctx)); err != nil {
		return nil, Summary{}, cmp.Or(cmp.Or(faults...), err)
	}
	return each, total.summary(), nil
}

// tally is a summary in the making.
type tally struct {
	Summary
	launch   kernel.Launch
	ops      []opTally // by index into the code
	byOpcode map[string]int64
	touched  sectorSet
	scratch  [kernel.WarpSize]uint64
}

type opTally struct {
	runs int64
	name string
	sass.Op
}

func (t *tally) read(ctx context.Context, launch kernel.Command) error {
	k, err := launch.Open()
	if err != nil {
		return err
	}
	err = kernel.EachBlock(k, func(b *kernel.Block) error {
		t.Blocks++
		for _, in := range b.Code[len(t.ops):] {
			name, _, _ := strings.Cut(in.Opcode, ".")
			t.ops = append(t.ops, opTally{name: name, Op: sass.Decode(in.Opcode)})
		}
		for warp := range b.Warps {
			if err := b.Each(warp, t.count); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
	t.byOpcode = map[string]int64{}
	for _, op := range t.ops {
		t.byOpcode[op.name] += op.runs
	}
	return errors.Join(err, k.Close())
}

func (t *tally) add(other *tally) {
	t.Blocks += other.Blocks
	t.ThreadInstructions += other.ThreadInstructions
	t.Accesses = Accesses{t.Accesses.Global + other.Accesses.Global, t.Accesses.Shared + other.Accesses.Shared, t.Accesses.Local + other.Accesses.Local}
	if t.byOpcode == nil {
		t.byOpcode = map[string]int64{}
	}
	for name, runs := range other.byOpcode {
		t.byOpcode[name] += runs
	}
	t.touched.merge(&other.touched)
}

func (t *tally) summary() Summary {
	s, byClass := t.Summary, map[string]int64{}
	for name, runs := range t.byOpcode {
		class := "unknown"
		if op := sass.Decode(name); op.Known {
			class = classNames[op.Class]
		}
		byClass[class] += runs
		s.WarpInstructions += runs
	}
	s.Classes, s.Opcodes, s.Footprint = commonestFirst(byClass), commonestFirst(t.byOpcode), t.touched.footprint()
	return s
}

func commonestFirst(runs map[string]int64) []Count {
	counts := []Count{}
	for name, n := range runs {
		if n > 0 {
			counts = append(counts, Count{name, n})
		}
	}
	slices.SortFunc(counts, func(a, b Count) int {
		return cmp.Or(cmp.Compare(b.WarpInstructions, a.WarpInstructions), cmp.Compare(a.Name, b.Name))
	})
	return counts
}
