package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/streamd-io/streamd/internal/textfile"
)

const maxClassesFileBytes = 16 << 20

var (
	// A line with a number or a code before its name, or a number after it.
	lineForms = []*regexp.Regexp{
		regexp.MustCompile(`^"?(?P<id>[A-Za-z]?\d+(?:\.0+)?)"?(\s*[,;:]\s*|[.)]?\s+)(?P<name>.+)$`),
		regexp.MustCompile(`^(?P<name>.+?)(\s*[,;:]\s*|\s+)"?(?P<id>\d+(?:\.0+)?)"?$`),
	}
	oneHeading   = regexp.MustCompile(`(?i)^"?((class|label)[ _]?)?(names?|labels?|class|classes)"?$`)
	notAClass    = regexp.MustCompile("^(# |```|\"?sep=|$)")
	twoHeadings  = regexp.MustCompile(`^[^,;\t\d]*[,;\t][^,;\t\d]+$`)
	manyHeadings = regexp.MustCompile(`^[^\d]*([,;\t][^\d]+){2}$`)
)

// listed is a class in a file, with the number or code that manifests use for it, if it has one.
type listed struct {
	id, name string
	line     int
}

func readClasses(path string) (*classes, error) {
	text, err := textfile.Read(path, maxClassesFileBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("classes_file is larger than %d MiB; list only the classes in it", maxClassesFileBytes>>20)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read classes_file: %w", err)
	}
	return parseClasses(text, &report{file: path})
}

// parseClasses puts classes that have numbers in the order of those. So the first has the label 0, whatever its number.
func parseClasses(text []byte, r *report) (*classes, error) {
	checkText(text, r)
	var all []listed
	switch {
	case r.err() != nil:
	case startsAsJSON.Match(text):
		all = classesInJSON(text, r)
	default:
		all = classesInLines(text, r)
	}
	if !slices.ContainsFunc(all, func(c listed) bool { return !isWhole(c.id) }) {
		number := func(c listed) int { n, _ := wholeNumber(c.id); return n }
		slices.SortStableFunc(all, func(a, b listed) int { return cmp.Compare(number(a), number(b)) })
	}
	if len(all)+len(r.mistakes) == 0 {
		r.addf(1, "no class is listed; write one name a line")
	}
	var names, ids []string
	takenNames, takenIDs := map[string]bool{}, map[string]bool{}
	for _, c := range all {
		switch {
		case c.name == "" || len(c.name) > maxClassBytes || strings.ContainsFunc(c.name, unicode.IsControl):
			r.addf(c.line, "the name %s is not 1 to %d bytes of text in one column", quote(c.name), maxClassBytes)
		case takenNames[composed(c.name)]:
			r.addf(c.line, "the class %s is listed twice; give each a name of its own", quote(c.name))
		case c.id != "" && takenIDs[plainNumber(c.id)]:
			r.addf(c.line, "the number %s is used twice; give each class its own", quote(c.id))
		}
		takenNames[composed(c.name)], takenIDs[plainNumber(c.id)] = true, true
		names = append(names, c.name)
		if c.id != "" {
			ids = append(ids, c.id)
		}
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	c := newClasses(names, ids)
	c.isUnnumbered = ids == nil && len(c.byID) > 0
	return c, nil
}

func classesInLines(text []byte, r *report) (plain []listed) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		isPadding := func(c rune) bool { return isBlank(c) || c == ',' || c == ';' }
		name := strings.TrimRightFunc(strings.TrimFunc(string(line), isBlank), isPadding)
		if !notAClass.MatchString(name) {
			plain = append(plain, listed{name: name, line: number})
		}
	}
	if len(plain) > 0 && oneHeading.MatchString(plain[0].name) {
		plain = plain[1:]
	}
	for _, form := range lineForms {
		if numbered := withIDs(plain, form, r); numbered != nil {
			return numbered
		}
	}
	for i := range plain {
		plain[i].name = unquote(plain[i].name)
	}
	return plain
}

// withIDs returns nil unless most lines have a form, since a name may be "3 point shot". It reports the other lines.
func withIDs(lines []listed, form *regexp.Regexp, r *report) (numbered []listed) {
	var odd []listed
	names := map[string]bool{}
	for _, line := range lines {
		if match := form.FindStringSubmatch(line.name); match != nil {
			name := unquote(match[form.SubexpIndex("name")])
			numbered, names[name] = append(numbered, listed{match[form.SubexpIndex("id")], name, line.line}), true
		} else if numbered == nil && twoHeadings.MatchString(line.name) {
			odd = nil // a title
		} else {
			odd = append(odd, line)
		}
	}
	areNames := len(numbered) > 1 && len(names) <= (len(numbered)+1)/2 // "level 1", "level 2"
	if len(numbered) <= len(odd) || 2*len(numbered) < len(lines) || areNames {
		return nil
	}
	for _, line := range odd {
		if manyHeadings.MatchString(line.name) {
			r.addf(line.line, "there are more than two columns; keep only the number and the name")
		} else {
			r.addf(line.line, "%s has no number, and most lines have; number every class from 0, "+
				"and remove a title", quote(line.name))
		}
	}
	return numbered
}

// classesInJSON reads a list of names, or an object from names to numbers or from numbers to names.
func classesInJSON(text []byte, r *report) (all []listed) {
	var names []string
	if json.Unmarshal(text, &names) == nil {
		for _, name := range names {
			all = append(all, listed{name: name, line: 1})
		}
		return all
	}
	var pairs object
	err := json.Unmarshal(text, &pairs)
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		r.addf(1+bytes.Count(text[:syntax.Offset], []byte("\n")), "this is not valid JSON: %w", err)
		return nil
	}
	var byName, byNumber []listed
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		value := jsonText(pairs[key])
		if isWhole(value) {
			byName = append(byName, listed{value, unquote(key), 1})
		}
		if isWhole(key) && pairs[key][0] == '"' {
			byNumber = append(byNumber, listed{key, unquote(value), 1})
		}
	}
	switch {
	case err == nil && len(byName) == len(pairs):
		return byName
	case err == nil && len(byNumber) == len(pairs):
		return byNumber
	}
	r.addf(1, `this JSON does not list classes; write ["cat", …], {"cat": 0, …} or {"0": "cat", …}`)
	return nil
}
