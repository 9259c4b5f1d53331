package catalog

import (
	"slices"
	"strings"
	"unicode"
)

// The roles of columns, in their order when there is no header.
const (
	pathRole = iota
	labelRole
	startRole
	endRole
)

// headings are the names of each role, in lower case and without punctuation.
var headings = [...][]string{
	pathRole:  strings.Fields("path paths file files filename filepath video videos videopath videofile videoname clippath"),
	labelRole: strings.Fields("label labels class classes category target action classname classid labelname labelid"),
	startRole: withUnits("start", "begin", "from"),
	endRole:   withUnits("end", "stop", "to"),
}

func withUnits(words ...string) (names []string) {
	for _, word := range words {
		for _, unit := range []string{"", "s", "sec", "secs", "seconds"} {
			names = append(names, word+unit, word+"time"+unit, "time"+word+unit)
		}
	}
	return names
}

// layout says which column has which role.
type layout struct {
	header  row                // the zero row if there is none
	columns [len(headings)]int // -1 if absent
}

func words(heading string) []string {
	if len(heading) > maxClassBytes {
		return nil
	}
	return strings.FieldsFunc(strings.ToLower(heading), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
}

func roleOf(heading string) int {
	name := strings.Join(words(heading), "")
	return slices.IndexFunc(headings[:], func(names []string) bool { return slices.Contains(names, name) })
}

// knownColumns counts the roles that a row names, if it can be a header.
func knownColumns(r row) int {
	roles := map[int]bool{}
	if !looksLikeData(r, 0) {
		for _, cell := range r.cells {
			roles[roleOf(cell)] = true
		}
	}
	delete(roles, -1)
	return len(roles)
}

// looksLikeData errs towards yes, since a title is skipped in silence.
func looksLikeData(r row, pathColumn int) bool {
	path := r.cell(pathColumn)
	return slices.ContainsFunc(r.cells, isVideo) || videoAndMore.MatchString(path) ||
		isPath(path) && (len(r.cells) > 1 || !strings.Contains(path, " "))
}

// findLayout takes for the header the row above the data that names the most roles: a title may be "Videos".
func findLayout(opening []row, r *report) layout {
	l, most := layout{columns: [...]int{0, 1, 2, 3}}, 0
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

func (l *layout) readHeader(r *report) {
	const ignore = "or put x- before its name to have it ignored"
	l.columns = [...]int{-1, -1, -1, -1}
	for column, heading := range l.header.cells {
		if role := roleOf(heading); role >= 0 && l.columns[role] >= 0 {
			r.addf(l.header.line, "the columns %s and %s both give the %s; remove one, %s",
				quote(l.header.cell(l.columns[role])), quote(heading), headings[role][0], ignore)
		} else if role >= 0 {
			l.columns[role] = column
		}
	}
	if l.columns[pathRole] < 0 {
		r.addf(l.header.line, "the header %s has no path column; name the column of files path", quote(strings.Join(l.header.cells, ",")))
	}
	for _, heading := range l.header.cells {
		if roleOf(heading) >= 0 || strings.HasPrefix(strings.ToLower(heading), "x-") {
			continue
		}
		for role := labelRole; role <= endRole; role++ {
			if l.columns[role] < 0 && resembles(heading, role) {
				r.addf(l.header.line, "the column %s is unknown; name it %s if it holds the %s, %s", quote(heading), headings[role][0],
					[...]string{labelRole: "class", startRole: "start in seconds", endRole: "end in seconds"}[role], ignore)
			}
		}
		isLength := slices.Contains(words(heading), "duration") || slices.Contains(words(heading), "length")
		if isLength && l.columns[startRole] >= 0 && l.columns[endRole] < 0 {
			r.addf(l.header.line, "the column %s is not read; give an end column instead, %s", quote(heading), ignore)
		}
	}
}

// resembles holds for a slip such as "lable", and for another meaning such as "start_frame".
func resembles(heading string, role int) bool {
	parts := words(heading)
	whole, main := strings.Join(parts, ""), headings[role][0]
	return strings.HasPrefix(whole, main) || slices.ContainsFunc(parts, func(word string) bool { return oneSlip(word, main) }) ||
		slices.ContainsFunc(headings[role], func(name string) bool {
			return len(name) > len("from") && (oneSlip(whole, name) || slices.Contains(parts, name))
		})
}

// oneSlip reports whether at most one letter is added, lost, changed or swapped with the next.
func oneSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
