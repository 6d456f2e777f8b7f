package kernel

// Assembler records pieces of one kernel's code, for a generator that hands each piece to many warps and so need not
// build it again for each. The zero value is ready to use.
type Assembler struct {
	builder Builder
	labels  map[string]uint64
}

// Record returns what body adds. Pieces with one label are forms of the same code, and start at the same PC.
// The builder's Block, Warp and Thread keep what the last body set them to.
func (a *Assembler) Record(label string, body func(w *Builder)) (Segment, error) {
	w := &a.builder
	pc, known := a.labels[label]
	if !known {
		if a.labels == nil {
			a.labels = map[string]uint64{}
		}
		pc = uint64(len(w.atPC)) * instrBytes
		a.labels[label] = pc
	}
	w.pc, w.mask, w.steps, w.data = pc, AllLanes, w.steps[:0], w.data[:0]
	body(w)
	return Segment{append([]Step(nil), w.steps...), append(Data(nil), w.data...)}, w.err
}

// Code is the [Block.Code] for all pieces recorded so far.
func (a *Assembler) Code() []Instr { return a.builder.code }
