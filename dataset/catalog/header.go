package catalog

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/streamd-io/streamd/internal/typo"
)

// The roles of columns, in their order when there is no header.
const (
	pathRole = iota
	labelRole
	startRole
	endRole
)

// roles has the names of each role's column. One with a related name may hold the same, so it is not just ignored.
var roles = [...]struct {
	names, related []string
	holds          string
}{
	pathRole:  {[]string{"path", "file", "filename", "filepath", "video", "videoname", "videopath"}, nil, "file"},
	labelRole: {[]string{"label", "class"}, []string{"category", "target", "action"}, "class"},
	startRole: {[]string{"start"}, []string{"begin", "from"}, "start in seconds"},
	endRole:   {[]string{"end"}, []string{"stop", "to"}, "end in seconds"},
}

var timeUnit = regexp.MustCompile(`^time|(time)?(s|secs?|seconds)?$`)

// layout says which column has which role.
type layout struct {
	header  row             // the zero row if there is none
	columns [len(roles)]int // -1 if absent
}

func words(heading string) []string {
	if len(heading) > maxClassBytes {
		return nil
	}
	isBreak := func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	return strings.FieldsFunc(strings.ToLower(heading), isBreak)
}

// bareName drops a heading's case and punctuation, and for a time its unit: "Start time (s)" is "start".
func bareName(heading string, role int) string {
	name := strings.Join(words(heading), "")
	if role >= startRole {
		return timeUnit.ReplaceAllString(name, "")
	}
	return name
}

func roleOf(heading string) int {
	for role := range roles {
		name := bareName(heading, role)
		names := roles[role].names
		if slices.Contains(names, name) || slices.Contains(names, strings.TrimSuffix(name, "s")) {
			return role
		}
	}
	return -1
}

// resembles holds for a slip such as "lable", another meaning such as "start_frame", and a related name.
func resembles(heading string, role int) bool {
	bare := bareName(heading, role)
	for _, name := range roles[role].names {
		isSlip := func(word string) bool { return typo.Distance(word, name) <= 1 }
		if strings.HasPrefix(bare, name) || isSlip(bare) || slices.ContainsFunc(words(heading), isSlip) {
			return true
		}
	}
	return slices.ContainsFunc(roles[role].related, func(name string) bool {
		if len(name) <= len("from") { // too common as a part of other names
			return bare == name
		}
		return typo.Distance(bare, name) <= 1 || slices.Contains(words(heading), name)
	})
}

// knownColumns counts the roles that a row names, if it can be a header.
func knownColumns(r row) int {
	named := map[int]bool{}
	if !looksLikeData(r, 0) {
		for _, cell := range r.cells {
			named[roleOf(cell)] = true
		}
	}
	delete(named, -1)
	return len(named)
}

// looksLikeData errs towards yes, since a title is skipped in silence.
func looksLikeData(r row, pathColumn int) bool {
	path := r.cell(pathColumn)
	return slices.ContainsFunc(r.cells, isVideo) || videoAndMore.MatchString(path) ||
		isPath(path) && (len(r.cells) > 1 || !strings.Contains(path, " "))
}

// findLayout takes for the header the row above the data that names the most roles: a title may be "Videos".
func findLayout(opening []row, r *report) layout {
	l := layout{columns: [...]int{0, 1, 2, 3}}
	most := 0
	for _, row := range opening {
		if looksLikeData(row, 0) {
			break
		}
		if known := knownColumns(row); known > most {
			l.header, most = row, known
		}
	}
	if most > 0 {
		l.readHeader(r)
	}
	return l
}

const orIgnore = "or put x- before its name to have it ignored"

func (l *layout) readHeader(r *report) {
	l.columns = [...]int{-1, -1, -1, -1}
	var unknown []string
	for column, heading := range l.header.cells {
		switch role := roleOf(heading); {
		case strings.HasPrefix(strings.ToLower(heading), "x-"):
		case role < 0:
			unknown = append(unknown, heading)
		case l.columns[role] >= 0:
			r.addf(l.header.line, "the columns %s and %s both give the %s; remove one, %s",
				quote(l.header.cell(l.columns[role])), quote(heading), roles[role].names[0], orIgnore)
		default:
			l.columns[role] = column
		}
	}
	if l.columns[pathRole] < 0 {
		header := quote(strings.Join(l.header.cells, ","))
		r.addf(l.header.line, "the header %s has no path column; name the column of files path", header)
	}
	for _, heading := range unknown {
		l.checkUnknown(heading, r)
	}
}

// checkUnknown reports a column that may have been meant for a role that has none.
func (l *layout) checkUnknown(heading string, r *report) {
	for role := labelRole; role <= endRole; role++ {
		if l.columns[role] < 0 && resembles(heading, role) {
			r.addf(l.header.line, "the column %s is unknown; name it %s if it holds the %s, %s",
				quote(heading), roles[role].names[0], roles[role].holds, orIgnore)
		}
	}
	isLength := slices.Contains(words(heading), "duration") || slices.Contains(words(heading), "length")
	if isLength && l.columns[startRole] >= 0 && l.columns[endRole] < 0 {
		r.addf(l.header.line, "the column %s is not read; give an end column instead, %s", quote(heading), orIgnore)
	}
}
