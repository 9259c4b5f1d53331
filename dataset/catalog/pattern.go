package catalog

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

const maxAlternatives = 4096

// expandBraces returns every reading of a pattern. A group also stands for its own text, which a name may hold.
func expandBraces(pattern string) ([]string, error) {
	if len(pattern) > maxPathBytes {
		return nil, fmt.Errorf("is longer than %d bytes; shorten it", maxPathBytes)
	}
	var readings []string
	var expand func(done, rest string)
	expand = func(done, rest string) {
		if len(readings) > maxAlternatives {
			return
		}
		before, choices, after := cutGroup(rest)
		if choices == nil {
			readings = append(readings, done+rest)
			return
		}
		for _, choice := range choices {
			expand(done+before, choice+after)
		}
		expand(done+rest[:len(rest)-len(after)], after)
	}
	if expand("", pattern); len(readings) > maxAlternatives {
		return nil, errors.New("has too many {a,b} choices; use * or [..] for some")
	}
	return readings, nil
}

// cutGroup cuts text around its first outermost {a,b}. As in a shell, braces without a comma are plain text.
func cutGroup(text string) (before string, choices []string, after string) {
	var open [][]int // for each unclosed brace, its offset and those of its commas
	var first []int
	for i := 0; i < len(text); i++ {
		switch top := len(open) - 1; {
		case text[i] == '\\':
			i++
		case text[i] == '{':
			open = append(open, []int{i})
		case text[i] == ',' && top >= 0:
			open[top] = append(open[top], i)
		case text[i] == '}' && top >= 0:
			if len(open[top]) > 1 && (first == nil || open[top][0] < first[0]) {
				first = append(open[top], i) //nolint:gocritic // open[top] is dropped next
			}
			open = open[:top]
		}
	}
	if first == nil {
		return text, nil, ""
	}
	for i, end := range first[1:] {
		choices = append(choices, text[first[i]+1:end])
	}
	return text[:first[0]], choices, text[first[len(first)-1]+1:]
}

// matches reports whether a name fits one part of a pattern. A malformed part fits only itself.
func matches(part, name string) bool {
	if name[0] == '.' && part[0] != '.' {
		return false
	}
	ok, _ := filepath.Match(strings.ReplaceAll(part, "[!", "[^"), name)
	return ok || part == name
}
