package main

import (
	"regexp"
	"slices"
	"strings"
)

// pattern selects steps by their paths, as the -run flag of `go test` does. Each of its alternatives has a regular
// expression for each level of a path.
type pattern [][]*regexp.Regexp

func parsePattern(text string) (pattern, error) {
	var alternatives pattern
	for _, alternative := range splitOutsideBrackets(text, '|') {
		var levels []*regexp.Regexp
		for _, level := range splitOutsideBrackets(alternative, '/') {
			expression, err := regexp.Compile(level)
			if err != nil {
				return nil, err
			}
			levels = append(levels, expression)
		}
		alternatives = append(alternatives, levels)
	}
	return alternatives, nil
}

func splitOutsideBrackets(text string, separator rune) (pieces []string) {
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '(' || r == '[':
			depth++
		case r == ')' || r == ']':
			depth--
		case r == separator && depth == 0:
			pieces = append(pieces, text[start:i])
			start = i + 1
		}
	}
	return append(pieces, text[start:])
}

// matches also holds for a step that leads to a selected one.
func (p pattern) matches(path string) bool {
	names := strings.Split(path, "/")
	return slices.ContainsFunc(p, func(levels []*regexp.Regexp) bool {
		for i := range min(len(levels), len(names)) {
			if !levels[i].MatchString(names[i]) {
				return false
			}
		}
		return true
	})
}
