package compare

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// pair is the places of one launch in two lists.
type pair struct{ a, b int }

// pairByKey joins the n-th launch of a key in one list with the n-th of that key in the other.
func pairByKey[K comparable](countA, countB int, keyA, keyB func(i int) K) (pairs []pair) {
	waiting := map[K][]int{}
	for b := range countB {
		key := keyB(b)
		waiting[key] = append(waiting[key], b)
	}
	for a := range countA {
		key := keyA(a)
		if queue := waiting[key]; len(queue) > 0 {
			pairs, waiting[key] = append(pairs, pair{a, queue[0]}), queue[1:]
		}
	}
	return pairs
}

// functionName is the bare name in any spelling of a C++ function. Nsight Compute spells types in its own way, and may
// leave out namespaces.
func functionName(name string) string {
	const maxNameBits = 16
	var outside strings.Builder
	depth := 0
	for _, r := range demangle.Filter(name, demangle.NoParams, demangle.NoTemplateParams, demangle.MaxLength(maxNameBits)) {
		switch {
		case strings.ContainsRune("<([", r):
			depth++
		case strings.ContainsRune(">)]", r):
			depth--
		case depth == 0:
			outside.WriteRune(r)
		}
	}
	bare := strings.TrimSpace(outside.String())
	return bare[strings.LastIndexAny(bare, " :")+1:]
}
