package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/textfile"
)

// Manifest lists the rows of a CSV file of path[,label[,start[,end]]], in their order and without opening the videos.
// Relative paths are relative to the manifest's folder. If classes are given, they fix the labels.
func Manifest(path string, classes []string) (*Catalog, error) {
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(path, maxManifestBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("%s: larger than %d MiB; split the dataset", path, maxManifestBytes>>20)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the manifest: %w", err)
	}
	return parseManifest(text, folder, classes, &report{file: path})
}

func parseManifest(text []byte, folder string, classes []string, r *report) (*Catalog, error) {
	checkText(text, r)
	if err := r.err(); err != nil {
		return nil, err
	}
	t := newTable(text)
	l := findLayout(t.opening(), r)
	if err := r.err(); err != nil {
		return nil, err
	}
	var entries []Entry
	for row := range t.rows(r) {
		if len(entries) == maxEntries {
			r.addf(row.line, "more than %d videos; split the dataset", maxEntries)
			break
		}
		if !l.holdsData(row, r) {
			continue
		}
		if e, ok := l.entry(row, t.separator, r); ok {
			e.Path = locate(folder, e.Name)
			entries = append(entries, e)
		}
	}
	if len(entries)+len(r.mistakes) == 0 {
		r.addf(max(l.header.line, 1), "no video is listed; write one a line, as path,label")
	}
	if labelled := slices.IndexFunc(entries, func(e Entry) bool { return e.Class != "" }); labelled >= 0 {
		line := entries[labelled].Line
		for _, e := range entries {
			if e.Class == "" {
				r.addf(e.Line, "%s has no label, but line %d has; label all rows or none", quote(e.Name), line)
			}
		}
	}
	return label(entries, classes, r)
}

// holdsData is false for titles and headers, and reports those that would change the meaning of other rows.
func (l *layout) holdsData(row row, r *report) bool {
	switch {
	case row.line < l.header.line:
		if looksLikeData(row, l.columns[pathRole]) {
			r.addf(row.line, "a video is listed above the header on line %d; move it below", l.header.line)
		}
	case slices.EqualFunc(row.cells, l.header.cells, strings.EqualFold): // joined files repeat it
	case !isPath(row.cell(l.columns[pathRole])) && knownColumns(row) > 1:
		r.addf(row.line, "this header is below a row that names a file, or differs from the first; "+
			"keep one header, at the top")
	default:
		return true
	}
	return false
}

func (l *layout) entry(row row, separator rune, r *report) (Entry, bool) {
	mistakes := len(r.mistakes)
	cell := func(role int) string { return row.cell(l.columns[role]) }
	check := func(role int, err error) bool {
		if err != nil {
			r.addf(row.line, "the %s %s %w", roles[role].names[0], quote(cell(role)), err)
		}
		return err == nil
	}
	if !check(labelRole, checkClass(cell(labelRole), l)) || !check(pathRole, checkPath(cell(pathRole))) {
		return Entry{}, false
	}
	for column, text := range row.cells {
		// pandas leaves the first column, its index, without a name.
		if text != "" && column > 0 && l.header.cell(column) == "" && !slices.Contains(l.columns[:], column) {
			r.addf(row.line, "%s is in column %d, which has no name; name every column in a header, "+
				"and quote a cell that holds %q", quote(text), column+1, separator)
			return Entry{}, false
		}
	}
	start, startErr := parseTime(cell(startRole), separator)
	end, endErr := parseTime(cell(endRole), separator)
	check(startRole, startErr)
	if check(endRole, endErr) && cell(endRole) != "" && end <= start {
		r.addf(row.line, "the end %s is not after the start %s; write a later time, or none for the end of the video",
			quote(cell(endRole)), quote(cmp.Or(cell(startRole), "0")))
	}
	name := filepath.Clean(strings.ReplaceAll(cell(pathRole), `\`, "/"))
	entry := Entry{Name: name, Class: cell(labelRole), Start: start, End: end, Line: row.line}
	return entry, len(r.mistakes) == mistakes
}
