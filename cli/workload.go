package cli

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warpline/warpline/internal/report"
	"github.com/warpline/warpline/kernel"
	"github.com/warpline/warpline/trace"
	"github.com/warpline/warpline/workloads"
)

func loadWorkload(name string) ([]trace.Entry, error) {
	example, ok := strings.CutPrefix(name, workloads.Prefix)
	if !ok {
		return trace.Load(name)
	}
	commands, err := workloads.Find(example)
	return trace.NewEntries(commands), err
}

// numberedEntry is a command, with its number if it is a launch.
type numberedEntry struct {
	trace.Entry
	number int
}

// loadSelection loads a workload's copies, and those of its launches that --kernels picks.
func loadSelection(workload, list string) (picked []numberedEntry, err error) {
	entries, err := loadWorkload(workload)
	if err != nil {
		return nil, err
	}
	selected, err := parseSelection(list, entries)
	if err != nil {
		return nil, err
	}
	number := 0
	for _, e := range entries {
		if e.Open == nil {
			picked = append(picked, numberedEntry{Entry: e})
		} else if number++; selected == nil || selected(number, e.Launch) {
			picked = append(picked, numberedEntry{e, number})
		}
	}
	return picked, nil
}

func workloadHelp() string {
	help := "WORKLOAD is a trace folder, a command list, one kernel file, or one of these:\n"
	for _, e := range workloads.Examples() {
		help += fmt.Sprintf("\n  %-18s %s", workloads.Prefix+e.Name, e.Description)
	}
	return help
}

const selectionHelp = "only these launches: a `LIST` of numbers from 1, ranges such as 5-9 or 5-, and regular expressions for names"

type selector func(number int, launch kernel.Launch) bool

// parseSelection reads --kernels. It fails if any part picks none of the launches, since that is a slip.
func parseSelection(list string, entries []trace.Entry) (selector, error) {
	if list == "" {
		return nil, nil
	}
	picked, names, parts := map[int]bool{}, report.Names{}, splitOutsideBrackets(list)
	if len(parts) == 0 {
		return nil, usageErrorf("--kernels: %q names no launch", list)
	}
	for _, part := range parts {
		matches, err := parseSelector(part, names)
		if err != nil {
			return nil, usageErrorf("--kernels: %w", err)
		}
		number, found := 0, false
		for _, e := range entries {
			if e.Open == nil {
				continue
			}
			if number++; matches(number, e.Launch) {
				picked[number], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("--kernels: %q picks none of the %d launches", part, number)
		}
	}
	return func(number int, _ kernel.Launch) bool { return picked[number] }, nil
}

func parseSelector(part string, names report.Names) (selector, error) {
	firstText, lastText, isRange := strings.Cut(strings.ReplaceAll(part, " ", ""), "-")
	first, firstErr := strconv.Atoi(firstText)
	last, lastErr := strconv.Atoi(lastText)
	switch {
	case !isRange:
		last, lastErr = first, nil
	case lastText == "":
		last, lastErr = math.MaxInt, nil
	}
	if firstErr == nil && lastErr == nil {
		return func(number int, _ kernel.Launch) bool { return number >= first && number <= last }, nil
	}
	pattern, err := regexp.Compile(part)
	return func(number int, launch kernel.Launch) bool {
		return pattern.MatchString(launch.Name) || pattern.MatchString(names.Describe(number, launch).Name)
	}, err
}

// splitOutsideBrackets cuts at commas, except those of a pattern such as x{1,3} or add<int, 4>.
func splitOutsideBrackets(list string) []string {
	parts, depth := []string{""}, 0
	for _, r := range list {
		switch {
		case r == ',' && depth <= 0:
			parts = append(parts, "")
			continue
		case strings.ContainsRune("([{<", r):
			depth++
		case strings.ContainsRune(")]}>", r):
			depth--
		}
		parts[len(parts)-1] += string(r)
	}
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}
