package kernel

// Put sends memory to another GPU of a job, and then adds to a signal there. Every GPU has the same addresses.
type Put struct {
	Ahead          int // how many ranks on the target is in the kernel's team, which wraps round; 0 is this GPU
	Source, Target uint64
	// Both ends are Rows rows of RowBytes, which start Pitch bytes apart. A put of no bytes only signals.
	Rows, RowBytes, Pitch uint64
	// Signal, unless 0, is the address of a counter that grows by the put's bytes, or by 1 if it has none.
	Signal uint64
}

// Bytes is the size of the put's payload.
func (p Put) Bytes() uint64 { return p.Rows * p.RowBytes }

// Wait is a condition on one of this GPU's signals.
type Wait struct{ Signal, AtLeast uint64 }

// Put starts a put and goes on. It does not wait for earlier stores: a MEMBAR does, and then a barrier for other warps'.
func (w *Builder) Put(p Put) {
	w.remote("RDMA.PUT", uint64(p.Ahead), p.Source, p.Target, p.Rows, p.RowBytes, p.Pitch, p.Signal)
}

// Wait is the loop that polls a signal until it has reached a count.
func (w *Builder) Wait(until Wait) { w.remote("RDMA.WAIT", until.Signal, until.AtLeast) }

// remote records each operand as a value that all lanes share.
func (w *Builder) remote(opcode string, operands ...uint64) {
	w.form.values = true
	w.Op(opcode, RZ)
	words := make([]uint64, 0, 2*len(operands))
	for _, operand := range operands {
		words = append(words, 1, operand)
	}
	w.data = w.data.AppendList(words)
}

// shared is the n-th operand of those that remote recorded, or 0 if there are fewer.
func (v Values) shared(n int) uint64 {
	if i := 2 + 2*n; i < len(v) {
		return v[i]
	}
	return 0
}

// Put is what a step that [Builder.Put] added sends.
func (v Values) Put() Put {
	return Put{int(v.shared(0)), v.shared(1), v.shared(2), v.shared(3), v.shared(4), v.shared(5), v.shared(6)}
}

// Wait is what a step that [Builder.Wait] added waits for.
func (v Values) Wait() Wait { return Wait{v.shared(0), v.shared(1)} }
