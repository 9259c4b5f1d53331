package catalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/streamd-io/streamd/internal/typo"
)

const labelBits = 20

// label numbers the classes of the entries, by their position in classes if there are any.
func label(entries []Entry, classes []string, r *report) (*Catalog, error) {
	if len(classes) == 0 {
		classes = classesOf(entries)
	}
	labels := make(map[string]int, len(classes))
	for i, class := range slices.Backward(classes) {
		labels[norm.NFC.String(class)] = i // macOS writes é as two characters
	}
	for i := range entries {
		e := &entries[i]
		e.Row, e.Label = i, -1
		if e.Class == "" || r.full() {
			continue
		}
		label, known := labels[norm.NFC.String(e.Class)]
		if n, ok := wholeNumber(e.Class); ok && !known {
			label, known = labels[strconv.Itoa(n)]
		}
		if !known {
			advice := suggest(e.Class, classes)
			r.addf(e.Line, "the class %s of %s is not in `classes`; %s", quote(e.Class), quote(e.Name), advice)
			labels[norm.NFC.String(e.Class)] = 0 // once is enough
			continue
		}
		e.Label, e.Class = label, classes[label]
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return &Catalog{entries, classes}, nil
}

func classesOf(entries []Entry) []string {
	seen := map[string]bool{}
	for _, e := range entries {
		seen[e.Class] = true
	}
	delete(seen, "")
	count := 0
	for class := range seen {
		n, ok := wholeNumber(class)
		if !ok {
			return oneSpellingEach(slices.Sorted(maps.Keys(seen)))
		}
		count = max(count, n+1)
	}
	var classes []string
	for n := range count {
		classes = append(classes, strconv.Itoa(n))
	}
	return classes
}

// oneSpellingEach keeps the first of the names that differ only in how Unicode composes their accents.
func oneSpellingEach(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		composed := norm.NFC.String(name)
		repeated := seen[composed]
		seen[composed] = true
		return repeated
	})
}

// wholeNumber also takes 03, as folders are numbered, and 3.0 or 3,0, as pandas and spreadsheets write integers.
func wholeNumber(text string) (int, bool) {
	whole, fraction, _ := strings.Cut(strings.Replace(text, ",", ".", 1), ".")
	n, err := strconv.ParseUint(whole, 10, labelBits)
	return int(n), err == nil && strings.Trim(fraction, "0") == ""
}

func suggest(class string, classes []string) string {
	if hint := typo.Suggest(class, classes); len(hint) <= 2*maxQuoted {
		return hint
	}
	return "add it there, or write one of those names"
}
