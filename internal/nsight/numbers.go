package nsight

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// notation is how a file writes numbers. Nsight Compute follows the locale, so 1,234 may be either of two.
type notation struct{ decimal, thousands string }

var (
	withPoint = notation{".", ","}
	withComma = notation{",", "."}
	// gaps set thousands apart in either notation.
	gaps = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "")
)

func (n notation) parse(text string) (float64, bool) {
	whole, fraction, _ := strings.Cut(gaps.Replace(strings.TrimSuffix(text, "%")), n.decimal)
	if whole == "" && fraction == "" {
		return 0, false
	}
	groups := strings.Split(whole, n.thousands)
	for i, group := range groups {
		// Indian locales put two digits in every group but the last.
		fits := len(group) == 3 || i < len(groups)-1 && (len(group) == 2 || i == 0 && len(group) == 1)
		if len(groups) > 1 && (!fits || i == 0 && group[0] == '0') {
			return 0, false
		}
	}
	plain := strings.Join(groups, "")
	if fraction != "" {
		plain += "." + fraction
	}
	value, err := strconv.ParseFloat(plain, 64)
	return value, err == nil && value >= 0 && !math.IsInf(value, 0)
}

// notations works out a file's notation from the first number that can be read in only one.
type notations struct {
	known notation
	line  int
}

// ignoresLocale reports whether a number has a point and six decimals, as the raw page writes some in every locale.
func ignoresLocale(text string) bool {
	const decimals = 6
	_, fraction, _ := strings.Cut(text, ".")
	return len(fraction) == decimals && !strings.ContainsAny(fraction, ".,")
}

func (n *notations) learn(text string, line int) {
	if n.line > 0 || !strings.ContainsAny(text, ".,") || ignoresLocale(text) {
		return
	}
	_, point := withPoint.parse(text)
	if _, comma := withComma.parse(text); point && !comma {
		*n = notations{withPoint, line}
	} else if comma && !point {
		*n = notations{withComma, line}
	}
}

// parse is for when every number has been seen.
func (n *notations) parse(text string, separator rune) (float64, error) {
	point, byPoint := withPoint.parse(text)
	comma, byComma := withComma.parse(text)
	switch {
	case !byPoint && !byComma:
		return 0, fmt.Errorf("%.40q is not a number", text)
	case byPoint && ignoresLocale(text):
		return point, nil
	case n.known == withPoint && !byPoint, n.known == withComma && !byComma:
		return 0, fmt.Errorf("%.40q does not have the decimal mark %q of line %d", text, n.known.decimal, n.line)
	case n.known == withComma:
		return comma, nil
	// Nsight Compute itself never writes three decimals.
	case n.known == withPoint, point == comma, separator == ',' && strings.Contains(text, ","):
		return point, nil
	}
	return 0, fmt.Errorf("%q could be %g or %g, and no other number shows which: export again with LC_ALL=C", text, point, comma)
}
