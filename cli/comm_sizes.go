package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/warpline/warpline/internal/quantity"
)

// parseSizes reads a list of sizes and of ranges FROM:TO[:FACTOR].
func parseSizes(list string) ([]int, error) {
	var sizes []int
	for item := range strings.SplitSeq(list, ",") {
		parts := strings.Split(item, ":")
		from, err := quantity.Size(parts[0])
		if err != nil {
			return nil, err
		}
		if len(parts) == 1 {
			sizes = append(sizes, from)
			continue
		}
		to, err := quantity.Size(parts[1])
		if err != nil {
			return nil, err
		}
		factor := 2
		if len(parts) > 2 {
			factor, err = strconv.Atoi(strings.TrimSpace(parts[2]))
		}
		if err != nil || len(parts) > 3 || factor < 2 || factor > 1<<20 || from < 1 || to < from {
			return nil, fmt.Errorf("%q is not a range FROM:TO[:FACTOR] that rises from 1 or more by a whole factor, such as 8:1GiB:4", item)
		}
		for size := from; size <= to; size *= factor {
			sizes = append(sizes, size)
		}
	}
	return sizes, nil
}
