package shmem

import (
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
)

// Kind is a class of fault in a program.
type Kind string

// The kinds of fault.
const (
	// Race is two accesses to the same bytes, one a write and not both atomic, that nothing orders.
	Race Kind = "race"
	// Deadlock is PEs that wait for something that nobody is left to do.
	Deadlock Kind = "deadlock"
	// BadAccess is an access outside a region, or to one that is not open to it.
	BadAccess Kind = "bad access"
	// Misuse is a call with arguments that make no sense.
	Misuse Kind = "misuse"
)

// Finding is one fault in a program.
type Finding struct {
	Kind     Kind
	Summary  string
	Accesses []Access
	Count    int // how often the same source lines raced
}

// Access is one PE's part in a finding.
type Access struct {
	PE     int
	Op     string
	Buffer Buffer
	Owner  int // the PE whose memory it is
	File   string
	Line   int
}

func (a Access) String() string {
	text := fmt.Sprintf("PE %d: %s", a.PE, a.Op)
	if !a.Buffer.IsZero() {
		text += fmt.Sprintf(", %v at %#x on PE %d", a.Buffer, a.Buffer.Address(), a.Owner)
	}
	return fmt.Sprintf("%s, %s/%s:%d", text, filepath.Base(filepath.Dir(a.File)), filepath.Base(a.File), a.Line)
}

// Findings is the error of a program that was at fault.
type Findings []Finding

const maxAccessesShown = 8

func (fs Findings) Error() string {
	var lines []string
	for _, f := range fs {
		head := fmt.Sprintf("%s: %s", f.Kind, f.Summary)
		if f.Count > 1 {
			head += fmt.Sprintf(" (%d times)", f.Count)
		}
		lines = append(lines, head)
		for _, a := range f.Accesses[:min(len(f.Accesses), maxAccessesShown)] {
			lines = append(lines, "    "+a.String())
		}
		if more := len(f.Accesses) - maxAccessesShown; more > 0 {
			lines = append(lines, fmt.Sprintf("    and %d more", more))
		}
	}
	return strings.Join(lines, "\n")
}

// site is a call stack, deep enough to lead out of this package. It is resolved only for a finding.
type site [8]uintptr

func here() (s site) {
	runtime.Callers(3, s[:])
	return s
}

var ownFunctions = reflect.TypeFor[PE]().PkgPath() + "."

func newAccess(pe int, op string, b Buffer, owner int, s site) Access {
	frames := runtime.CallersFrames(s[:])
	frame, more := frames.Next()
	for more && strings.HasPrefix(frame.Function, ownFunctions) {
		frame, more = frames.Next()
	}
	return Access{pe, op, b, owner, frame.File, frame.Line}
}

func deadlock(stuck []Access) Finding {
	return Finding{Deadlock, "nothing is left that could end these waits", stuck, 1}
}

func (pe *PE) fault(kind Kind, summary string, a Access) {
	pe.w.findings = append(pe.w.findings, Finding{kind, summary, []Access{a}, 1})
	pe.w.abort(errFault)
	panic(unwind{})
}

func (pe *PE) misuse(format string, args ...any) {
	pe.fault(Misuse, fmt.Sprintf(format, args...), newAccess(pe.Number(), "call", Buffer{}, pe.Number(), here()))
}

func (pe *PE) badAccess(b Buffer, owner int, op string, why error) {
	pe.fault(BadAccess, fmt.Sprintf("%v on PE %d: %v", b, owner, why), newAccess(pe.Number(), op, b, owner, here()))
}
