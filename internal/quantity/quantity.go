// Package quantity reads sizes and lists of numbers as people type them, on command lines and in files.
package quantity

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const maxBytes = 1 << 40

// Size reads a number of bytes. As in nccl-tests, a bare K, M, G or T is a power of two.
func Size(text string) (int, error) {
	text = strings.TrimSpace(text)
	spelled := text
	if text != "" && strings.ContainsAny(text[len(text)-1:], "kmgtKMGT") {
		spelled += "iB"
	}
	size, err := humanize.ParseBytes(spelled)
	if err != nil || size > maxBytes {
		return 0, fmt.Errorf("%q is not a size from 0 to 1TiB, such as 4096, 64K or 1GiB", text)
	}
	return int(size), nil
}

// List reads up to most numbers of some things, singly and in ranges as Slurm writes them, with or without its brackets.
func List(list, thing string, most int) ([]int, error) {
	var numbers []int
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune(",[] \t\r\n", r) }) {
		firstText, lastText, isRange := strings.Cut(item, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.Atoi(firstText)
		last, lastErr := strconv.Atoi(lastText)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%q is not a %s's number or a rising range, such as 7 or 0-3", item, thing)
		}
		if last-first >= most-len(numbers) {
			return nil, fmt.Errorf("a job has at most %d %ss", most, thing)
		}
		for i := range last - first + 1 {
			numbers = append(numbers, first+i)
		}
	}
	return numbers, nil
}

// Ranges writes numbers as [List] reads them.
func Ranges(numbers []int) string {
	var items []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		item := strconv.Itoa(numbers[0])
		if n > 1 {
			item += "-" + strconv.Itoa(numbers[n-1])
		}
		items, numbers = append(items, item), numbers[n:]
	}
	return strings.Join(items, ",")
}
