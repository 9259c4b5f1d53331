package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/typo"
)

// plainWord is safe to repeat from the config, where a slip can put a password in any key.
var plainWord = regexp.MustCompile(`^[A-Z]?[a-z_ ]{1,40}$|^\d{1,3}$`)

// layout says how a row gives its path, label and times.
type layout struct {
	header row                  // the zero row if there is none
	values [len(roles)]template // nil if absent
	chosen [len(roles)]bool     // by the config
	named  []string             // the columns that the config names

	needsLabels bool // whether the config has classes or multi_label

	others     []int // the columns that go into Columns
	otherNames *[]string
	width      int // of the widest row so far, if there is no header
}

func newLayout(s Source) (*layout, error) {
	l := &layout{needsLabels: s.MultiLabel || s.ClassesFile != "" || len(s.Classes) > 0}
	for role, text := range s.Manifest.Templates() {
		var err error
		if l.values[role], err = parseTemplate(text); err != nil {
			return nil, fmt.Errorf("the manifest's %s %w", keyOf(role), err)
		}
		l.chosen[role] = text != ""
		for _, f := range l.values[role] {
			if f.name != "" {
				l.named = append(l.named, f.name)
			}
		}
	}
	l.chosen[labelRole] = l.chosen[labelRole] || s.ClassFrom != ""
	return l, nil
}

func (l *layout) hasHeader() bool { return l.header.line > 0 }

// bind finds the columns that the config names, and those that have a role by their name or place.
func (l *layout) bind(t table, r *report) {
	l.header = findHeader(t, l.named)
	for role, value := range l.values {
		for i, f := range value {
			if f.name != "" {
				value[i].column = l.find(f.name, role, r)
			}
		}
	}
	if l.hasHeader() {
		l.readHeader(r)
		return
	}
	for role := range roles {
		isTaken := slices.ContainsFunc(l.values[:], func(t template) bool { return t.uses(role) })
		if !l.chosen[role] && !isTaken && (role < startRole || l.named == nil) {
			l.values[role] = columnTemplate(role)
		}
	}
	if l.values[pathRole] == nil {
		r.addf(1, "there is no header, and column 1 has another use; set the manifest's path to its column's number")
	}
}

// find takes a heading as it is written, then in any letter case, and then a number.
func (l *layout) find(name string, role int, r *report) int {
	headings := l.header.cells
	column := slices.Index(headings, name)
	if column < 0 {
		column = slices.IndexFunc(headings, func(heading string) bool { return strings.EqualFold(heading, name) })
	}
	number, err := strconv.Atoi(name)
	shown := ""
	if plainWord.MatchString(name) {
		shown = " " + quote(name)
	}
	line, what := max(l.header.line, 1), fmt.Sprintf("the column%s of the manifest's %s", shown, keyOf(role))
	switch {
	case column >= 0 && slices.Contains(headings[column+1:], headings[column]):
		r.addf(line, "%s is in the header twice; give its number, from 1", what)
	case column >= 0:
	case err == nil && number >= 1 && (!l.hasHeader() || number <= len(headings)):
		return number - 1
	case err == nil:
		r.addf(line, "%s is not there; columns count from 1", what)
	case !l.hasHeader():
		r.addf(line, "%s is not there, since the file has no header; give its number, from 1", what)
	default:
		otherwise := "the columns are " + quote(strings.Join(headings, ", "))
		r.addf(line, "%s is not there; %s", what, typo.Nearest(name, headings, otherwise))
	}
	return column
}

func (l *layout) readHeader(r *report) {
	// Where a template makes the path, as for Kinetics, the times mostly tell where the file was cut from.
	path := l.values[pathRole]
	isMade, fromTimes := path != nil && path.column() < 0, false
	for column, heading := range l.header.cells {
		fromTimes = fromTimes || roleOf(heading) >= startRole && path.uses(column)
	}
	for column, heading := range l.header.cells {
		role := roleOf(heading)
		switch {
		case role < 0 || l.chosen[role] || l.hasRole(column):
		case role >= startRole && isMade && (fromTimes || !strings.EqualFold(heading, keyOf(role))):
		case l.values[role] != nil:
			r.addf(l.header.line, "the columns %s and %s both give the %s; set the manifest's %[3]s to one of them",
				quote(l.header.cell(l.values[role].column())), quote(heading), keyOf(role))
		default:
			l.values[role] = columnTemplate(column)
		}
	}
	if l.values[pathRole] == nil {
		r.addf(l.header.line, `the header %s has no path column; name it, or a template, `+
			`as in manifest: {file: …, path: "{id}.mp4"}`, quote(strings.Join(l.header.cells, ",")))
		return
	}
	l.findOthers(r)
}

func (l *layout) hasRole(column int) bool {
	return slices.ContainsFunc(l.values[:], func(t template) bool { return t.column() == column })
}

func (l *layout) findOthers(r *report) {
	var names []string
	for column, heading := range l.header.cells {
		if heading == "" || isIgnored(heading) || l.hasRole(column) || l.values[pathRole].hides(column) {
			continue
		}
		l.checkUnknown(heading, r)
		if len(names) > maxColumns { // which is too many already
			continue
		}
		if slices.Contains(names, heading) {
			heading += "." + strconv.Itoa(column+1)
		}
		l.others, names = append(l.others, column), append(names, strings.Clone(heading))
	}
	l.otherNames = &names
}

// checkUnknown reports a column that may have been meant for a role that has none.
// Whoever names some columns has seen the others, so then only one that hardly holds anything but labels counts.
func (l *layout) checkUnknown(heading string, r *report) {
	lacks := func(role int) bool { return l.values[role] == nil && !l.chosen[role] }
	for role := labelRole; role <= endRole; role++ {
		isMeant := resembles(heading, role) || isRelated(heading, role)
		if l.named != nil {
			isMeant = role == labelRole && (resembles(heading, role) || isMeant && l.needsLabels)
		}
		if lacks(role) && isMeant {
			r.addf(l.header.line, "the column %s is unknown; name it %s if it holds the %s, "+
				"or set the manifest's %[2]s to it or to none", quote(heading), keyOf(role), roles[role].holds)
		}
	}
	isLength := slices.Contains(words(heading), "duration") || slices.Contains(words(heading), "length")
	if isLength && l.named == nil && l.values[startRole] != nil && lacks(endRole) {
		r.addf(l.header.line, "the column %s is not read; give an end column, or set the manifest's end to none",
			quote(heading))
	}
}
