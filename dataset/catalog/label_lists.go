package catalog

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var (
	numberList = regexp.MustCompile(`^-?\d+([\s,;|]+-?\d+)+$`)
	timedLabel = regexp.MustCompile(`^(\w+) \d+\.\d+ \d+\.\d+(;|$)`) // as Charades has: c092 11.90 21.20;c147 …
	// A list as JSON or Python writes one, and its items.
	printedList = regexp.MustCompile(`^\[\s*((` + listItem + `)\s*,?\s*)*\]$`)
	printedItem = regexp.MustCompile(listItem)
)

const listItem = `"(\\.|[^"\\])*"|'[^']*'|-?[\d.]+`

// isList reports whether a cell holds several labels in a way that no class is named.
func isList(cell string) bool {
	return numberList.MatchString(cell) && !isWhole(cell) || timedLabel.MatchString(cell) || printedList.MatchString(cell)
}

// splitLabels returns those in a cell. Spaces part names only if the given classes show that they do.
func splitLabels(cell string, given *classes) (labels []string) {
	switch {
	case numberList.MatchString(cell):
		return printedItem.FindAllString(cell, -1)
	case given.has(cell):
		return []string{cell}
	case printedList.MatchString(cell):
		for _, item := range printedItem.FindAllString(cell, -1) {
			labels = append(labels, unquote(item))
		}
		return labels
	}
	marks := ","
	if strings.ContainsAny(cell, ";|") {
		marks = ";|"
	}
	for part := range strings.FieldsFuncSeq(cell, func(c rune) bool { return strings.ContainsRune(marks, c) }) {
		part = strings.TrimFunc(part, isBlank)
		words := strings.Fields(part)
		isUnknown := func(word string) bool { return !given.has(word) }
		switch {
		case timedLabel.MatchString(part):
			labels = append(labels, words[0])
		case isUnknown(part) && !slices.ContainsFunc(words, isUnknown):
			labels = append(labels, words...)
		default:
			labels = append(labels, part)
		}
	}
	return labels
}

// unquote takes off the quotes of JSON, CSV or Python, if a text has them.
func unquote(text string) string {
	last := len(text) - 1
	if last < 1 || text[0] != text[last] || text[0] != '"' && text[0] != '\'' {
		return text
	}
	var plain string
	if json.Unmarshal([]byte(text), &plain) == nil {
		return plain
	}
	return strings.ReplaceAll(text[1:last], `""`, `"`)
}
