package kernel

import (
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/warpline/warpline/sass"
)

// instrBytes is the step between PCs from Volta on.
const instrBytes = 16

// Build makes a kernel from the code that each of its warps runs. Blocks are built as they are read.
func Build(launch Launch, body func(w *Builder)) Kernel {
	return &built{launch: launch, body: body}
}

// Command wraps [Build] as a command, which can be run any number of times.
func (l Launch) Command(body func(w *Builder)) Command {
	return Command{Launch: l, Open: func() (Kernel, error) { return Build(l, body), nil }}
}

type built struct {
	launch  Launch
	body    func(*Builder)
	builder Builder
	next    int
}

func (k *built) Launch() Launch { return k.launch }

func (k *built) Close() error { return nil }

func (k *built) NextBlock() (*Block, error) {
	if k.next >= k.launch.Grid.Size() {
		return nil, io.EOF
	}
	block := &Block{At: k.launch.Grid.At(k.next), Warps: make([]Warp, k.launch.WarpsPerBlock())}
	block.Cluster = k.launch.ClusterOf(block.At)
	w := &k.builder
	for i := range block.Warps {
		threads := k.launch.Block.Size()
		w.Block, w.Warp, w.Thread = k.next, i, k.next*threads+i*WarpSize
		w.pc, w.mask = 0, AllLanes>>max(0, (i+1)*WarpSize-threads)
		w.steps, w.data = w.steps[:0], w.data[:0]
		k.body(w)
		if w.err != nil {
			return nil, fmt.Errorf("kernel %s: %w", k.launch.Name, w.err)
		}
		if !slices.Equal(w.steps, w.shared) {
			w.shared = slices.Clone(w.steps)
		}
		block.Warps[i].First = Segment{w.shared, slices.Clone(w.data)}
		block.Steps += int64(len(w.steps))
	}
	block.Code = w.code
	k.next++
	return block, nil
}

// Builder records what one warp runs. Each call is one instruction at the next PC.
// Registers are plain numbers, and [RZ] as a destination means none.
type Builder struct {
	Block  int // the block's index in the grid
	Warp   int // the warp's index in the block
	Thread int // lane 0's index in the grid

	pc     uint64
	mask   uint32
	steps  []Step
	data   Data
	shared []Step // the last warp's steps, which the next will most often repeat
	code   []Instr
	atPC   [][]int // the indexes in code of the instructions seen at each PC
	recent []recent
	form   form // of the next instruction
	err    error
}

// Op adds an instruction that touches no memory.
func (w *Builder) Op(opcode string, dest Reg, sources ...Reg) {
	w.emit(opcode, dest, sources, nil, false)
}

// Imm adds an instruction that has only immediates, such as DEPBAR.LE with its count or BAR.SYNC with its id and threads.
func (w *Builder) Imm(opcode string, immediates ...int64) {
	w.emit(opcode, RZ, nil, immediates, false)
}

// Strided adds a memory instruction whose k-th active lane uses base + k*stride. The first source holds the address.
func (w *Builder) Strided(opcode string, base uint64, stride int32, dest Reg, sources ...Reg) {
	w.emit(opcode, dest, sources, nil, true)
	w.data = w.data.AppendStrided(base, stride)
}

// Scattered adds a memory instruction with any address for each active lane.
func (w *Builder) Scattered(opcode string, address func(lane int) uint64, dest Reg, sources ...Reg) {
	w.emit(opcode, dest, sources, nil, true)
	w.data = w.data.AppendList(w.addresses(address, new([WarpSize]uint64)))
}

// Shaped is [Builder.Scattered] for lanes that lie in a way that recurs, as in a tile of a matrix. It simulates faster.
func (w *Builder) Shaped(opcode string, address func(lane int) uint64, dest Reg, sources ...Reg) {
	w.emit(opcode, dest, sources, nil, true)
	list := w.addresses(address, new([WarpSize]uint64))
	if len(list) == 0 {
		w.data = w.data.AppendStrided(0, 0)
	} else if shape := ShapeOf(list); shape != 0 {
		w.data = w.data.AppendShaped(list[0], shape)
	} else {
		w.data = w.data.AppendList(list)
	}
}

func (w *Builder) addresses(address func(lane int) uint64, scratch *[WarpSize]uint64) []uint64 {
	list := scratch[:0]
	for lanes := w.mask; lanes != 0; lanes &= lanes - 1 {
		list = append(list, address(bits.TrailingZeros32(lanes)))
	}
	return list
}

// Loop runs body n times over the same PCs. It adds no counter or branch of its own.
func (w *Builder) Loop(n int, body func(i int)) {
	top := w.pc
	for i := range n {
		w.pc = top
		body(i)
	}
}

// Masked runs body with only those lanes active that are also in mask.
func (w *Builder) Masked(mask uint32, body func()) {
	outer := w.mask
	w.mask &= mask
	body()
	w.mask = outer
}

// recent is the instruction that was last added at a PC. Most often the next one there is the same.
type recent struct {
	opcode    string
	registers uint64 // the destination and the sources, after a 1 that marks their start
	addressed bool
	index     int
}

const packedBits, packedSources = 10, 5

func (w *Builder) emit(opcode string, dest Reg, sources []Reg, immediates []int64, addressed bool) {
	slot := int(w.pc / instrBytes)
	if slot == len(w.atPC) {
		w.atPC, w.recent = append(w.atPC, nil), append(w.recent, recent{})
	}
	last, registers, all := &w.recent[slot], 1<<packedBits|uint64(dest), dest
	for _, r := range sources {
		registers, all = registers<<packedBits|uint64(r), all|r
	}
	packs := len(immediates) == 0 && len(sources) <= packedSources && all < 1<<packedBits && w.form == form{}
	index := last.index
	if !packs || last.registers != registers || last.addressed != addressed || last.opcode != opcode {
		if index = w.find(slot, opcode, dest, sources, immediates, addressed); packs {
			*last = recent{opcode, registers, addressed, index}
		}
	}
	w.steps = append(w.steps, NewStep(index, w.mask))
	w.pc, w.form = w.pc+instrBytes, form{}
}

// find returns an instruction's index in the code, to which it is added if it is new.
func (w *Builder) find(slot int, opcode string, dest Reg, sources []Reg, immediates []int64, addressed bool) int {
	var dests []Reg
	if dest != RZ {
		dests = []Reg{dest}
	}
	for _, i := range w.atPC[slot] {
		if in := &w.code[i]; in.Opcode == opcode && (in.Width != 0) == addressed && (form{in.Bulk, in.HasValues, in.ClosesGroup}) == w.form &&
			slices.Equal(in.Dests, dests) && slices.Equal(in.Sources, sources) && slices.Equal(in.Immediates, immediates) {
			return i
		}
	}
	w.atPC[slot] = append(w.atPC[slot], len(w.code))
	w.define(Instr{PC: w.pc, Opcode: opcode, Dests: slices.Concat(dests), Sources: slices.Concat(sources),
		Immediates: slices.Concat(immediates), Bulk: w.form.bulk, HasValues: w.form.values, ClosesGroup: w.form.closesGroup}, addressed)
	return len(w.code) - 1
}

func (w *Builder) define(in Instr, addressed bool) {
	op := sass.Decode(in.Opcode)
	in.Width = op.Bytes
	switch {
	case !op.Known:
		w.err = fmt.Errorf("%s is not a SASS opcode", in.Opcode)
	case in.Bulk != (op.Effect == sass.BulkCopy):
		w.err = fmt.Errorf("%s: Transfer adds TMA instructions, and no others", in.Opcode)
	case addressed && op.Bytes == 0:
		w.err = fmt.Errorf("%s takes no address: add it with Op", in.Opcode)
	case !addressed && op.Bytes != 0:
		w.err = fmt.Errorf("%s needs addresses: add it with Strided or Scattered", in.Opcode)
	case slices.ContainsFunc(slices.Concat(in.Dests, in.Sources), func(r Reg) bool { return int(r) >= NumRegs }):
		w.err = fmt.Errorf("%s names a register that does not exist", in.Opcode)
	}
	w.code = append(w.code, in)
}
