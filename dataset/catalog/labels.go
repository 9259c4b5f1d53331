package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/typo"
)

var (
	noLabel   = regexp.MustCompile(`^[-−]1([.,]0+)?$`)
	anyNumber = regexp.MustCompile(`^[-−+]?\d+([.,]\d+)?([eE][-+]?\d+)?$`)
)

// labeller gathers what the entries say of their classes, and then numbers them.
type labeller struct {
	given *classes // nil if they are those found
	multi bool

	places map[string]int // in found
	found  []mention
}

// mention is the first use of a label as it is written.
type mention struct {
	text, video string
	line        int
	inFolder    bool
}

// note gives an entry a class. Until finish, its labels are places in found.
func (l *labeller) note(e *Entry, text string, inFolder bool) {
	place, known := l.places[text]
	if !known {
		if l.places == nil {
			l.places = map[string]int{}
		}
		place, text = len(l.found), strings.Clone(text) // not the whole row
		if text == "" || noLabel.MatchString(text) && !l.given.has(text) {
			place = -1
		} else {
			l.found = append(l.found, mention{text, e.Name, e.Line, inFolder})
		}
		l.places[text] = place
	}
	if !l.multi {
		e.Label = place
	} else if place >= 0 {
		e.Labels = append(e.Labels, place)
	}
}

func (l *labeller) finish(entries []Entry, r *report) (*Catalog, error) {
	c := &Catalog{Entries: entries, given: l.given, counting: l.findCounting()}
	all := l.given
	if all == nil {
		all = l.ownClasses(c, r)
	}
	if err := r.err(); err != nil && l.given == nil {
		return nil, err
	}
	labels := make([]int, len(l.found))
	var byID, byName []mention
	for i, m := range l.found {
		label, isID, found := all.find(m.text)
		labels[i] = label
		switch {
		case r.full():
		case !found:
			advice := all.advise(m.text)
			r.addf(m.line, "the class %s of %s is not among the classes; %s", quote(m.text), quote(m.video), advice)
		case isID:
			byID = append(byID, m)
		default:
			byName = append(byName, m)
		}
	}
	reportMix(byID, byName, "", r)
	if err := r.err(); err != nil {
		return nil, err
	}
	for i := range entries {
		entries[i].Row = i
	}
	c.relabel(labels, all.names)
	c.OwnClasses = c.Classes
	return c, nil
}

// ownClasses are the names that were found, in order, or the numbers up to the greatest.
func (l *labeller) ownClasses(c *Catalog, r *report) *classes {
	var numbers, names []mention
	for _, m := range l.found {
		switch {
		case isWhole(m.text):
			numbers = append(numbers, m)
		case anyNumber.MatchString(m.text) && !m.inFolder: // a folder may be named by its date
			r.addf(m.line, "the label %s is not a whole number from 0 to %d, or -1 for none; "+
				"if it is a name, list it in `classes`", quote(m.text), 1<<labelBits-1)
		default:
			names = append(names, m)
		}
		c.used = append(c.used, plainNumber(m.text))
	}
	reportMix(numbers, names, ", or list them all in `classes`", r)
	c.used, c.numeric = sortedNames(c.used), numbers != nil
	if c.numeric {
		return newClasses(numbersUpTo(c.used), nil)
	}
	return newClasses(c.used, nil)
}

// reportMix points at the rarer kind, which is more likely the slip.
func reportMix(numbers, names []mention, orElse string, r *report) {
	if len(numbers) == 0 || len(names) == 0 {
		return
	}
	odd, usual := names[0], numbers[0]
	if len(numbers) < len(names) || len(numbers) == len(names) && usual.line > odd.line {
		odd, usual = usual, odd
	}
	if odd.inFolder {
		r.addf(odd.line, "the classes of %s and %s mix numbers and names; rename one, set class_from%s",
			quote(odd.video), quote(usual.video), orElse)
		return
	}
	r.addf(odd.line, "the label %s and %s on line %d mix numbers and names; write all as one kind, with -1 for none%s",
		quote(odd.text), quote(usual.text), usual.line, orElse)
}

func (c *classes) advise(text string) string {
	if n, whole := wholeNumber(text); whole && n == len(c.names) && c.has("0") {
		return fmt.Sprintf("they count from 0 to %d; if the labels count from 1, "+
			"give a classes_file with each number before its name", n-1)
	}
	if hint := typo.Suggest(text, c.names); len(hint) <= 2*maxQuoted {
		return hint
	}
	return "add it to them, or write one of their names"
}

// relabel gives the entries new labels in place of those that they have.
func (c *Catalog) relabel(labels []int, names []string) {
	c.Classes = names
	for i := range c.Entries {
		e := &c.Entries[i]
		if e.Label >= 0 {
			e.Label = labels[e.Label]
			e.Class = names[e.Label]
		}
		for k, old := range e.Labels {
			e.Labels[k] = labels[old]
		}
		slices.Sort(e.Labels)
		e.Labels = slices.Compact(e.Labels)
	}
}
