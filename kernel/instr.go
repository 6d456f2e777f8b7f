package kernel

import "strconv"

// Reg names a register: R0 to R255, then the uniform registers, the predicates and the uniform predicates.
type Reg uint16

// Where each file of registers starts, and the registers that always read as zero or true.
const (
	RZ      Reg = 255
	UR0     Reg = 256
	URZ     Reg = UR0 + 63
	P0      Reg = URZ + 1
	PT      Reg = P0 + 7
	UP0     Reg = PT + 1
	UPT     Reg = UP0 + 7
	NumRegs     = int(UPT) + 1
)

var registerFiles = [...]struct {
	prefix          string
	first, constant Reg
}{{"R", 0, RZ}, {"UR", UR0, URZ}, {"P", P0, PT}, {"UP", UP0, UPT}}

// ParseReg reads a name such as "R12" or "UR4".
func ParseReg(name string) (Reg, bool) {
	for _, file := range registerFiles {
		if len(name) > len(file.prefix) && name[:len(file.prefix)] == file.prefix {
			n, err := strconv.ParseUint(name[len(file.prefix):], 10, 8)
			return file.first + Reg(n), err == nil && file.first+Reg(n) <= file.constant
		}
	}
	return 0, false
}

func (r Reg) file() int {
	i := 0
	for i < len(registerFiles)-1 && r > registerFiles[i].constant {
		i++
	}
	return i
}

func (r Reg) String() string {
	file := registerFiles[r.file()]
	return file.prefix + strconv.Itoa(int(r-file.first))
}

// Widen appends the registers of an operand that starts at r and spans count of them.
// A constant register holds nothing, so it adds none.
func (r Reg) Widen(regs []Reg, count int) []Reg {
	for end := min(r+Reg(count), registerFiles[r.file()].constant); r < end; r++ {
		regs = append(regs, r)
	}
	return regs
}

// Instr is a static instruction.
type Instr struct {
	PC             uint64
	Line           int // in the source; 0 if unknown
	Opcode         string
	Dests, Sources []Reg // a wide operand shows only its first register
	Immediates     []int64
	Width          int  // bytes a lane as the tracer guessed them; if not 0, each step has an [Access]
	Bulk           bool // each step has a [Bulk]
	HasValues      bool // each step ends with its [Values]
	ClosesGroup    bool // a warpgroup MMA that ends a commit group
}

// Records is how many records each step of the instruction has in its segment's data.
func (in *Instr) Records() int {
	n := 0
	if in.Width != 0 || in.Bulk {
		n++
	}
	if in.HasValues {
		n++
	}
	return n
}
