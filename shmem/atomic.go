package shmem

// Atomic is an update of a word of 4 or 8 bytes. For floating-point words, pass their bits.
type Atomic struct {
	code              atomicCode
	operand, expected int64
}

type atomicCode uint8

const (
	atomicFetch atomicCode = iota
	atomicSet
	atomicAdd
	atomicAnd
	atomicOr
	atomicXor
	atomicCompareSwap
)

// Fetch changes nothing.
func Fetch() Atomic { return Atomic{code: atomicFetch} }

// Set replaces the word. Fetched, it is a swap.
func Set(value int64) Atomic { return Atomic{code: atomicSet, operand: value} }

// Add adds to the word.
func Add(value int64) Atomic { return Atomic{code: atomicAdd, operand: value} }

// Inc adds one.
func Inc() Atomic { return Add(1) }

// And clears the bits that mask lacks.
func And(mask int64) Atomic { return Atomic{code: atomicAnd, operand: mask} }

// Or sets the bits of mask.
func Or(mask int64) Atomic { return Atomic{code: atomicOr, operand: mask} }

// Xor flips the bits of mask.
func Xor(mask int64) Atomic { return Atomic{code: atomicXor, operand: mask} }

// CompareSwap replaces the word if it holds what is expected.
func CompareSwap(expected, value int64) Atomic { return Atomic{atomicCompareSwap, value, expected} }

// apply updates a word and returns what it held.
func (a Atomic) apply(word []byte) (old int64) {
	old = loadWord(word)
	switch a.code {
	case atomicSet:
		storeWord(word, a.operand)
	case atomicAdd:
		storeWord(word, old+a.operand)
	case atomicAnd:
		storeWord(word, old&a.operand)
	case atomicOr:
		storeWord(word, old|a.operand)
	case atomicXor:
		storeWord(word, old^a.operand)
	case atomicCompareSwap:
		if (old^a.expected)<<(64-8*len(word)) == 0 {
			storeWord(word, a.operand)
		}
	}
	return old
}

// Atomic updates a word on the target, and returns at once.
func (c *Context) Atomic(word Buffer, a Atomic, target int) {
	c.issue(c.newAtomic(word, a, target), false)
}

// FetchAtomic updates a word on the target, and returns what it held.
func (c *Context) FetchAtomic(word Buffer, a Atomic, target int) int64 {
	o := c.newAtomic(word, a, target)
	o.kind = fetchOp
	c.issue(o, true)
	c.pe.await()
	c.pe.polled(word, target)
	return c.pe.fetched
}

// FetchAtomicNBI is FetchAtomic that returns at once. The old value is in result, on this PE, after [Context.Quiet].
func (c *Context) FetchAtomicNBI(result, word Buffer, a Atomic, target int) {
	pe := c.pe
	o := c.newAtomic(word, a, target)
	pe.requireSameSize(result, word, "a fetch")
	pe.requireWord(result, "a fetch")
	o.kind, o.local, o.payload = fetchOp, result, pe.w.wordOf(pe.reach(result, pe.Number(), "fetch"), result)
	c.issue(o, false)
}

func (c *Context) newAtomic(word Buffer, a Atomic, target int) *op {
	o := c.newOp(atomicOp, target)
	o.setWord(word, a, "atomic")
	return o
}

func (o *op) setWord(word Buffer, a Atomic, name string) {
	pe := o.ctx.pe
	share := pe.reachRemote(word, o.target, name, o.path)
	pe.requireWord(word, name)
	o.word, o.atomic, o.memory = word, a, pe.w.wordOf(share, word)
}
