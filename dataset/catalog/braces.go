package catalog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
)

const maxExpansions = 1 << 20

var (
	numberRange = regexp.MustCompile(`\{(\d{1,9})\.\.(\d{1,9})\}`)
	anyChoice   = regexp.MustCompile(numberRange.String() + `|\{[^{}]*,[^{}]*\}`)

	errExpansions = fmt.Errorf("stands for more than %d names; split the dataset", maxExpansions)
)

// expand writes out each {000..009}, as WebDataset names shards. In a web URL, which is never searched, also {a,b}.
func expand(pattern string) ([]string, error) {
	pattern, query := storage.CutQuery(pattern)
	braces := numberRange
	if storage.IsWeb(pattern) {
		braces = anyChoice
	}
	all, done := []string{""}, 0
	for _, at := range braces.FindAllStringIndex(pattern, -1) {
		choices := choicesOf(pattern[at[0]:at[1]])
		if len(choices) == 0 || len(all)*len(choices) > maxExpansions {
			return nil, errExpansions
		}
		var longer []string
		for _, start := range all {
			for _, choice := range choices {
				longer = append(longer, start+pattern[done:at[0]]+choice)
			}
		}
		all, done = longer, at[1]
	}
	for i := range all {
		all[i] += pattern[done:] + query
	}
	return all, nil
}

// choicesOf returns none if there are too many.
func choicesOf(braces string) (choices []string) {
	ends := numberRange.FindStringSubmatch(braces)
	if ends == nil {
		return strings.Split(strings.Trim(braces, "{}"), ",")
	}
	first, _ := strconv.Atoi(ends[1])
	last, _ := strconv.Atoi(ends[2])
	first, last = min(first, last), max(first, last)
	for n := first; n <= last && last-first < maxExpansions; n++ {
		choices = append(choices, fmt.Sprintf("%0*d", min(len(ends[1]), len(ends[2])), n))
	}
	return choices
}
