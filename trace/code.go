package trace

import (
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/warpline/warpline/kernel"
)

// codeTable numbers a kernel's static instructions for all the threads that parse it.
type codeTable struct {
	mu      sync.Mutex
	instrs  []kernel.Instr
	indexes map[string]int
	key     []byte
}

func (t *codeTable) intern(in kernel.Instr) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.key = appendKey(t.key[:0], &in)
	if index, ok := t.indexes[string(t.key)]; ok {
		return index, nil
	}
	if len(t.instrs) == maxStaticInstrs {
		return 0, fmt.Errorf("the kernel has more than the limit of %d distinct instructions", maxStaticInstrs)
	}
	if t.indexes == nil {
		t.indexes = map[string]int{}
	}
	t.indexes[string(t.key)] = len(t.instrs)
	t.instrs = append(t.instrs, in)
	return len(t.instrs) - 1, nil
}

func (t *codeTable) snapshot() []kernel.Instr {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.instrs[:len(t.instrs):len(t.instrs)]
}

func appendKey(key []byte, in *kernel.Instr) []byte {
	key = binary.AppendUvarint(binary.AppendUvarint(key, in.PC), uint64(in.Line))
	key = append(key, byte(in.Width), oneIf(in.HasValues), oneIf(in.ClosesGroup), byte(len(in.Immediates)))
	for _, immediate := range in.Immediates {
		key = binary.AppendVarint(key, immediate)
	}
	for _, regs := range [...][]kernel.Reg{in.Dests, in.Sources} {
		key = append(key, byte(len(regs)))
		for _, reg := range regs {
			key = binary.AppendUvarint(key, uint64(reg))
		}
	}
	return append(key, in.Opcode...)
}

func oneIf(set bool) byte {
	if set {
		return 1
	}
	return 0
}
