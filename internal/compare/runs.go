package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/warpline/warpline/internal/report"
)

// runs is a comparison of two runs. A speed-up is A's time over B's.
type runs struct {
	report.Stamp
	A           side         `json:"a"`
	B           side         `json:"b"`
	SpecChanges []specChange `json:"spec_changes"`
	PairedBy    string       `json:"paired_by"` // name, or position
	SpeedUp     float64      `json:"speed_up"`  // of the paired launches together
	GeoMean     float64      `json:"geomean_speed_up"`
	Counters    []move       `json:"counters"`
	Kernels     []kernelPair `json:"kernels"`
}

type side struct {
	File     string  `json:"file"`
	Workload string  `json:"workload"`
	GPU      string  `json:"gpu"`
	TimeUS   float64 `json:"time_us"`
	Unpaired int     `json:"unpaired"`
}

type specChange struct {
	Key string          `json:"key"`
	A   json.RawMessage `json:"a"`
	B   json.RawMessage `json:"b"`
}

type kernelPair struct {
	A        launch  `json:"a"`
	B        launch  `json:"b"`
	SpeedUp  float64 `json:"speed_up"`
	Counters []move  `json:"counters"`
}

type launch struct {
	Number int     `json:"number"`
	Name   string  `json:"name"`
	TimeUS float64 `json:"time_us"`
	Limit  string  `json:"limit"`
	short  string
}

func launchOf(k *storedKernel) launch {
	return launch{k.Number, k.Name, k.timeUS(), k.Limit, report.ShortName(k.MangledName)}
}

// move is a counter in both runs.
type move struct {
	Name string `json:"name"`
	A    int64  `json:"a"`
	B    int64  `json:"b"`
}

const (
	maxKernelMoves = 4
	maxRunMoves    = 10
)

func compareRuns(a, b input) (Comparison, error) {
	inA, inB := a.run.Kernels, b.run.Kernels
	pairs, pairedBy := pairLaunches(inA, inB)
	if len(pairs) == 0 {
		return nil, fmt.Errorf("no kernel of %s has the name of one in %s, and with %d and %d launches they cannot be paired in order",
			a.path, b.path, len(inA), len(inB))
	}
	c := &runs{
		Stamp: report.NewStamp(), PairedBy: pairedBy, SpecChanges: specChanges("", a.run.Spec, b.run.Spec),
		A: side{File: a.path, Workload: a.run.Workload, GPU: a.run.GPU, Unpaired: len(inA) - len(pairs)},
		B: side{File: b.path, Workload: b.run.Workload, GPU: b.run.GPU, Unpaired: len(inB) - len(pairs)},
	}
	var totals []move
	var logSum float64
	for _, p := range pairs {
		ka, kb := &inA[p.a], &inB[p.b]
		moves := counters(ka, kb)
		if totals == nil {
			totals = make([]move, len(moves))
		}
		for i, m := range moves {
			totals[i] = move{m.Name, totals[i].A + m.A, totals[i].B + m.B}
		}
		speedUp := ka.timeUS() / kb.timeUS()
		c.Kernels = append(c.Kernels, kernelPair{launchOf(ka), launchOf(kb), speedUp, movedMost(moves, maxKernelMoves)})
		c.A.TimeUS, c.B.TimeUS, logSum = c.A.TimeUS+ka.timeUS(), c.B.TimeUS+kb.timeUS(), logSum+math.Log(speedUp)
	}
	c.SpeedUp, c.GeoMean, c.Counters = c.A.TimeUS/c.B.TimeUS, math.Exp(logSum/float64(len(pairs))), movedMost(totals, maxRunMoves)
	return c, nil
}

func pairLaunches(a, b []storedKernel) (pairs []pair, by string) {
	// Runs of one program go by number, so that --kernels may have picked others in each.
	pairs = pairByKey(len(a), len(b), func(i int) int { return a[i].Number }, func(i int) int { return b[i].Number })
	if len(pairs) > 0 && !slices.ContainsFunc(pairs, func(p pair) bool { return a[p.a].MangledName != b[p.b].MangledName }) {
		return pairs, "name"
	}
	pairs = pairByKey(len(a), len(b), func(i int) string { return a[i].MangledName }, func(i int) string { return b[i].MangledName })
	// Two versions of one program, in which a kernel that was mended has a new name.
	if len(a) == len(b) && len(pairs) < len(a) && !slices.ContainsFunc(pairs, func(p pair) bool { return p.a != p.b }) {
		place := func(i int) int { return i }
		return pairByKey(len(a), len(b), place, place), "position"
	}
	return pairs, "name"
}

func counters(a, b *storedKernel) (moves []move) {
	inB := report.Counters(&b.KernelResult)
	for i, c := range report.Counters(&a.KernelResult) {
		moves = append(moves, move{c.Name, c.Value, inB[i].Value})
	}
	return moves
}

// movedMost weighs a counter's change against the largest of its group, such as l2 or stalls. So one that grows from
// nothing to next to nothing does not lead.
func movedMost(moves []move, most int) []move {
	const leastWeight = 0.01
	group := func(m move) string { before, _, _ := strings.Cut(m.Name, "."); return before }
	largest := map[string]int64{}
	for _, m := range moves {
		largest[group(m)] = max(largest[group(m)], m.A, m.B, 1)
	}
	weight := func(m move) float64 { return math.Abs(float64(m.B-m.A)) / float64(largest[group(m)]) }
	moves = slices.DeleteFunc(moves, func(m move) bool { return weight(m) < leastWeight })
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(weight(b), weight(a)) })
	return append([]move{}, moves[:min(most, len(moves))]...)
}

// specChanges lists the keys that both specs have and that differ.
func specChanges(key string, a, b json.RawMessage) []specChange {
	changes := []specChange{}
	var tableA, tableB map[string]json.RawMessage
	if json.Unmarshal(a, &tableA) == nil && json.Unmarshal(b, &tableB) == nil {
		for _, name := range slices.Sorted(maps.Keys(tableA)) {
			changes = append(changes, specChanges(strings.TrimPrefix(key+"."+name, "."), tableA[name], tableB[name])...)
		}
		return changes
	}
	if a == nil || b == nil || key == "name" || key == "description" {
		return changes
	}
	a, _ = json.Marshal(a) // drops the spaces of text that has been parsed already
	b, _ = json.Marshal(b)
	if string(a) != string(b) {
		changes = append(changes, specChange{key, a, b})
	}
	return changes
}
