package report

import (
	"bufio"
	"fmt"
	"io"

	"github.com/warpline/warpline/internal/inspect"
	"github.com/warpline/warpline/kernel"
)

// Inspection is the result of `warpline inspect`.
type Inspection struct {
	Workload    string            `json:"workload"`
	Copies      int               `json:"copies"`
	CopiedBytes uint64            `json:"copied_bytes"`
	Kernels     []InspectedKernel `json:"kernels"`
	// Total is nil if only the headers were read, and so is each kernel's summary.
	Total *inspect.Summary `json:"total,omitempty"`
}

// InspectedKernel is one launch and what it holds.
type InspectedKernel struct {
	Launch
	File          string  `json:"file,omitempty"`
	BinaryVersion int     `json:"binary_version"`
	TracerVersion float64 `json:"tracer_version"`
	*inspect.Summary
}

// WriteText prints a row for each launch, and then what they hold together.
func (r *Inspection) WriteText(out io.Writer) error {
	w := bufio.NewWriter(out) // keeps the first fault for Flush
	fmt.Fprintf(w, "%s: %s launch(es), and %s copy command(s) that move %s\n\n", Printable(r.Workload), grouped(len(r.Kernels)), grouped(r.Copies), bytesText(int64(r.CopiedBytes)))
	table := Table{{"#", "<kernel", "SM", "stream", "grid", "block", "registers", "shared"}}
	if r.Total != nil {
		table[0] = append(table[0], "instructions", "lanes", "footprint", "<mix")
	}
	for _, k := range r.Kernels {
		row := []string{fmt.Sprint(k.Number), k.Short, fmt.Sprint(k.BinaryVersion), fmt.Sprint(k.Stream), dimText(k.Grid), dimText(k.Block),
			fmt.Sprint(k.Registers), bytesText(int64(k.SharedBytes))}
		if s := k.Summary; s != nil {
			row = append(row, grouped(s.WarpInstructions), activeLanes(s), bytesText(s.Footprint.Bytes), mix(s.Classes, 3))
		}
		table.Add(row...)
	}
	_ = table.Write(w, "")
	if s := r.Total; s != nil {
		fmt.Fprintln(w)
		_ = Table{
			{"<instructions", fmt.Sprintf("<%s in %s block(s), with %s of lanes active", grouped(s.WarpInstructions), grouped(s.Blocks), activeLanes(s))},
			{"classes", mix(s.Classes, len(s.Classes))},
			{"opcodes", Printable(mix(s.Opcodes, 10))},
			{"accesses", fmt.Sprintf("%s global, %s shared, %s local", grouped(s.Accesses.Global), grouped(s.Accesses.Shared), grouped(s.Accesses.Local))},
			{"footprint", fmt.Sprintf("%s: %s read, %s written", bytesText(s.Footprint.Bytes), bytesText(s.Footprint.ReadBytes), bytesText(s.Footprint.WrittenBytes))},
		}.Write(w, "")
	}
	return w.Flush()
}

func activeLanes(s *inspect.Summary) string {
	return percent(s.ThreadInstructions, kernel.WarpSize*s.WarpInstructions)
}

func mix(counts []inspect.Count, most int) string {
	shares := make([]share, len(counts))
	for i, c := range counts {
		shares[i] = share{c.Name, c.WarpInstructions}
	}
	return largestShares(shares, most)
}
