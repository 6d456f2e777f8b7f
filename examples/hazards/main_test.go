package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheCheckerFindsBothHazardsAndPassesTheMendedForm(t *testing.T) {
	var out strings.Builder
	for name, call := range map[string]alltoall{"original": original, "mended": mended} {
		if err := report(&out, name, call); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range []string{
		`original: .* 100 have findings and [1-9]\d* hang`,
		`destination: put and read.*\n.*hazards/main.go:\d+`,
		`counter: (store and atomic|atomic and store)`,
		`mended: .* 0 have findings and 0 hang`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("nothing matches %s in\n%s", want, &out)
		}
	}
}
