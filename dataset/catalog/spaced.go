package catalog

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/streamd-io/streamd/dataset/storage"
)

var (
	leadingVideo    = regexp.MustCompile(`^[^"]*` + videoExtensions + `(\s|$)`)
	quotedThenSpace = regexp.MustCompile(`^[^,;\t\n]*` + videoExtensions + `(" +[^\s,;]| +")`) // which CSV refuses
	spacedCell      = regexp.MustCompile(`"(""|[^"])*"|\S+`)
)

// isSpaced reports whether a table that is taken for CSV is rather a list with spaces between its columns.
func (t table) isSpaced(named []string) bool {
	opening := t.opening()
	runsOn, allRunOn := quotedThenSpace.Match(t.text), len(named) > 0 && len(opening) > 0
	for _, row := range opening {
		first := row.cell(0)
		isCut := len(row.cells) > 1
		if isCut && (knownColumns(row, named) > 0 || slices.ContainsFunc(row.cells, hasExtension)) {
			return false
		}
		hasSpace := strings.ContainsFunc(first, unicode.IsSpace)
		runsOn = runsOn || hasSpace && !hasExtension(first) && (leadingVideo.MatchString(first) || storage.IsWeb(first))
		allRunOn = allRunOn && hasSpace && !isCut && !slices.Contains(named, first)
	}
	return runsOn || allRunOn
}

func (t table) spacedRows(r *report) iter.Seq[row] {
	return func(yield func(row) bool) {
		number := 0
		for line := range bytes.Lines(t.text) {
			number++
			if len(line) > maxRowBytes {
				r.addf(number, "%w", errLongRow)
				return
			}
			cells := spacedCells(strings.TrimFunc(string(line), isBlank), t.pathIsFirst)
			if r.full() || len(cells) > 0 && !yield(row{number, cells}) {
				return
			}
		}
	}
}

// spacedCells keeps the spaces of a path that opens the line, since Kinetics has folders such as "air drumming".
func spacedCells(line string, pathIsFirst bool) (cells []string) {
	if path := leadingVideo.FindString(line); path != "" && pathIsFirst {
		cells, line = append(cells, strings.TrimSpace(path)), line[len(path):]
	}
	for _, cell := range spacedCell.FindAllString(line, -1) {
		cells = append(cells, unquote(cell))
	}
	return cells
}
