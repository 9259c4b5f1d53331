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

// roles has the names of each role's column. One with a related name is never read, but is not just ignored either.
var roles = [...]struct {
	names, related []string
	holds          string
}{
	pathRole:  {[]string{"path", "file", "filename", "filepath", "video", "videoname", "videopath"}, nil, "file"},
	labelRole: {[]string{"label", "class"}, []string{"class", "category", "target", "action"}, "class"},
	startRole: {[]string{"start"}, []string{"begin", "from"}, "start in seconds"},
	endRole:   {[]string{"end"}, []string{"stop", "to"}, "end in seconds"},
}

var (
	timeUnit     = regexp.MustCompile(`^time|(time)?(s|secs?|seconds)?$`)
	classHeading = regexp.MustCompile(`\bclass(es|name|id|idx|index|label)?s?\b`)
)

func keyOf(role int) string { return roles[role].names[0] }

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
		if slices.Contains(roles[role].names, bareName(heading, role)) {
			return role
		}
	}
	return -1
}

func isIgnored(heading string) bool { return strings.HasPrefix(strings.ToLower(heading), "x-") }

// resembles holds for a slip such as "lable", and for another meaning such as "start_frame" or "class_id".
func resembles(heading string, role int) bool {
	bare, key := bareName(heading, role), keyOf(role)
	isSlip := func(word string) bool { return typo.Distance(word, key) <= 1 }
	return strings.HasPrefix(bare, key) || isSlip(bare) || slices.ContainsFunc(words(heading), isSlip) ||
		role == labelRole && classHeading.MatchString(strings.Join(words(heading), " "))
}

// isRelated holds for a name that other tools give the role.
func isRelated(heading string, role int) bool {
	bare := bareName(heading, role)
	return slices.ContainsFunc(roles[role].related, func(name string) bool {
		if len(name) <= len("from") { // too common as a part of other names
			return bare == name
		}
		return typo.Distance(bare, name) <= 1 || slices.Contains(words(heading), name)
	})
}

// knownColumns counts the roles and the config's names of columns that a row has, if it can be a header.
func knownColumns(r row, named []string) int {
	known := map[int]bool{}
	if !looksLikeData(r, 0) {
		for _, cell := range r.cells {
			isCell := func(name string) bool { return strings.EqualFold(name, cell) && !isWhole(name) }
			if i := slices.IndexFunc(named, isCell); i >= 0 {
				known[len(roles)+i] = true
			} else {
				known[roleOf(cell)] = true
			}
		}
	}
	delete(known, -1)
	return len(known)
}

// looksLikeData errs towards yes, since a title is skipped in silence.
func looksLikeData(r row, pathColumn int) bool {
	path := r.cell(pathColumn)
	return slices.ContainsFunc(r.cells, isVideo) || videoAndMore.MatchString(path) ||
		isPath(path) && (len(r.cells) > 1 || !strings.Contains(path, " "))
}

// findHeader takes the row above the data that names the most columns: a title may be "Video".
// It returns the zero row if there is none.
func findHeader(t table, named []string) (header row) {
	if t.separator == 0 {
		return row{line: 1, cells: t.keys}
	}
	opening := t.opening()
	byName := slices.ContainsFunc(named, func(name string) bool { return !isWhole(name) })
	if len(named) > 0 && !byName {
		opening = opening[:min(1, len(opening))] // rows of ids do not look like data, and one may be of the class "video"
	}
	most := 0
	for _, row := range opening {
		if looksLikeData(row, 0) {
			break
		}
		if known := knownColumns(row, named); known > most {
			header, most = row, known
		}
	}
	if most == 0 && byName && len(opening) > 0 && !looksLikeData(opening[0], 0) {
		return opening[0]
	}
	return header
}
