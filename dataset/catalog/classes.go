package catalog

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const labelBits = 20

// classes finds the label that a manifest or a folder means.
type classes struct {
	names  []string
	byName map[string]int
	byID   map[string]int // the numbers or codes that stand for the names

	isUnnumbered bool // whether they are from a file that has only names
}

// newClasses takes an id for each name. With no ids, a number is a place in the list, unless it could be a name.
func newClasses(names, ids []string) *classes {
	c := &classes{names: names, byName: labelsByName(names), byID: map[string]int{}}
	for label, id := range ids {
		c.byID[plainNumber(id)] = label
	}
	if ids == nil && !slices.ContainsFunc(names, isWhole) {
		c.numberFrom(0)
	}
	return c
}

func labelsByName(names []string) map[string]int {
	labels := make(map[string]int, len(names))
	for label, name := range slices.Backward(names) {
		labels[composed(name)] = label
	}
	return labels
}

// Something-Something has "Holding [something]" in its lists, and "Holding something" among its classes.
var noBrackets = strings.NewReplacer("[", "", "]", "")

func (c *classes) find(text string) (label int, byID, found bool) {
	if label, found = c.byID[plainNumber(text)]; found {
		return label, true, true
	}
	for _, name := range []string{text, plainNumber(text), noBrackets.Replace(text)} {
		if label, found = c.byName[composed(name)]; found {
			break
		}
	}
	return label, false, found
}

// has is false if no classes are given.
func (c *classes) has(text string) bool {
	if c == nil {
		return false
	}
	_, _, found := c.find(text)
	return found
}

// composed gives one spelling, since macOS writes é as two characters.
func composed(name string) string { return norm.NFC.String(name) }

// sortedNames keeps the first of the names that differ only in how their accents are composed.
func sortedNames(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool {
		repeated := seen[composed(name)]
		seen[composed(name)] = true
		return repeated
	})
}

// numbersUpTo names the labels from 0 to the greatest of some whole numbers.
func numbersUpTo(numbers []string) (names []string) {
	for _, text := range numbers {
		for n, _ := wholeNumber(text); len(names) <= n; {
			names = append(names, strconv.Itoa(len(names)))
		}
	}
	return names
}

// wholeNumber also takes 03, as folders are numbered, and 3.0 or 3,0, as pandas and spreadsheets write integers.
func wholeNumber(text string) (int, bool) {
	whole, fraction, _ := strings.Cut(strings.Replace(text, ",", ".", 1), ".")
	n, err := strconv.ParseUint(strings.TrimPrefix(whole, "+"), 10, labelBits)
	return int(n), err == nil && strings.Trim(fraction, "0") == ""
}

func isWhole(text string) bool {
	_, whole := wholeNumber(text)
	return whole
}

// plainNumber writes a whole number in its shortest way, and leaves other text as it is.
func plainNumber(text string) string {
	if n, whole := wholeNumber(text); whole {
		return strconv.Itoa(n)
	}
	return text
}
