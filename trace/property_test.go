package trace

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// drawReading varies all that must not change a result, and returns a number of helpers.
func drawReading(t *rapid.T) int {
	set(t, &chunkBytes, rapid.SampledFrom([]int{chunkBytes, 4096, 517, 64}).Draw(t, "chunk bytes"))
	set(t, &memoryBudget, rapid.SampledFrom([]int64{memoryBudget, 4096, -1}).Draw(t, "budget"))
	return rapid.IntRange(0, 2).Draw(t, "helpers")
}

func TestEveryDialectReadsAsItWasRecorded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawTracer(t)
		extension := rapid.SampledFrom(compressions).Draw(t, "compression")
		got, err := readFile(tempFile(t, "k.trace"+extension, pack(t, extension, g.text())), drawReading(t))
		must(t, err)
		sameLines(t, got, g.listing())
		if held := heldBytes.Load(); held != 0 {
			t.Fatalf("%d bytes still count against the budget", held)
		}
	})
}

func TestEveryFormatKeepsEveryDialect(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, helpers := drawTracer(t), drawReading(t)
		format := rapid.SampledFrom(append(Formats(), Container, Container)).Draw(t, "format")
		got, err := readFile(convert(t, tempFile(t, "k.trace", g.text()), format), helpers)
		must(t, err)
		sameLines(t, got, g.listing())
	})
}

func TestAFaultIsReportedOnItsOwnLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := bytes.SplitAfter(drawTracer(t).text(), []byte("\n"))
		isExit := func(line []byte) bool { return bytes.Contains(line, []byte("EXIT")) }
		at := rapid.IntRange(slices.IndexFunc(lines, isExit)+1, len(lines)-1).Draw(t, "line")
		text := bytes.Join(slices.Insert(lines, at, []byte("0 0 0 0 what\n")), nil)
		extension := rapid.SampledFrom(compressions).Draw(t, "compression")
		_, err := readFile(tempFile(t, "k.trace", pack(t, extension, text)), drawReading(t))
		wantFault(t, err, fmt.Sprintf("k.trace:%d: ", at+1))
	})
}

// Only a plain file that stops between blocks can pass for whole, and then the blocks that it has are right.
func TestACutFileNeverGivesWrongBlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawTracer(t)
		g.Raw = false
		format := rapid.SampledFrom(Formats()).Draw(t, "format")
		whole := contents(t, convert(t, tempFile(t, "k.traceg", g.text()), format))
		cut := whole[:len(whole)-rapid.IntRange(1, len(whole)).Draw(t, "bytes lost")]
		got, err := readFile(tempFile(t, "k."+string(format), cut), drawReading(t))
		if err != nil {
			wantFault(t, err, "k."+string(format)+":")
			return
		}
		want := append(g.listing(), "block")
		if format != Text || !strings.HasPrefix(want[len(got)], "block") {
			t.Fatalf("%d of %d bytes were read without a fault", len(cut), len(whole))
		}
		sameLines(t, got, want[:len(got)])
	})
}

func TestStepsOfAnyLengthAndSign(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.SliceOfN(rapid.OneOf(rapid.Int64(), rapid.Int64Range(-1e9, 1e9)), 0, 31).Draw(t, "steps")
		text, want := "", []uint64{1 << 40}
		for _, step := range steps {
			text, want = text+" "+strconv.FormatInt(step, 10), append(want, want[len(want)-1]+uint64(step))
		}
		d := decoder{cursor: cursor{text: []byte(text + " 7 \n")}}
		if got := d.stepsFrom(want[0], len(want)); !slices.Equal(got, want) || d.decimal("") != 7 {
			t.Fatalf("%q gives %v, want %v", text, got, want)
		}
	})
}
