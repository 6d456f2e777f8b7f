// Package suggest finds the name that a user most likely meant.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestName bounds the quadratic comparison when the "name" is really a run of garbage.
const longestName = 128

// Nearest returns the first of the known names that are fewest edits from name, ignoring case.
func Nearest(name string, known []string) string {
	name = strings.ToLower(name[:min(len(name), longestName)])
	best, fewest := "", 0
	for _, candidate := range known {
		if edits := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); best == "" || edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best
}
