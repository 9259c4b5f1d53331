package catalog

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxManifestBytes = 256 << 20
	maxRowBytes      = 4 << 20
	openingRows      = 100 // show the separator and hold the header
)

var separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;\t|])"?[,;\t ]*(?m:$)`)

var errLongRow = fmt.Errorf("a row is longer than %d MiB; write one video a line, and close every quote",
	maxRowBytes>>20)

// table is the text of a manifest.
type table struct {
	text      []byte
	separator rune     // a space for any run of blanks, and 0 for JSON
	keys      []string // of all the objects in JSON

	pathIsFirst bool // known once the header is
}

// row has trimmed cells, the last of which is not empty.
type row struct {
	line  int
	cells []string
}

func (r row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// checkText reports a file that is not UTF-8 text.
func checkText(text []byte, r *report) {
	if bytes.HasPrefix(text, []byte("PK\x03\x04")) || bytes.HasPrefix(text, []byte("\xd0\xcf\x11\xe0")) {
		r.addf(1, "this is a workbook (.xlsx, .xls, .ods) or an archive; save it as CSV UTF-8")
		return
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			r.addf(number, "the text is not UTF-8; save the file as CSV UTF-8")
			return
		}
	}
}

// newTable takes the separator that Excel's sep= line names, or else the one that best brings out a header and paths.
func newTable(text []byte, named []string, r *report) table {
	if startsAsJSON.Match(text) {
		return table{text: text, keys: jsonKeys(text, r)}
	}
	if match := separatorLine.FindSubmatch(text); match != nil {
		return table{text: text[len(match[0]):], separator: rune(match[1][0])}
	}
	best, bestScore := table{}, -1
	for _, separator := range ",;\t" {
		t, score := table{text: text, separator: separator}, 0
		for _, row := range t.opening() {
			score += min(len(row.cells)-1, 1) + 2*openingRows*knownColumns(row, named)
			if slices.ContainsFunc(row.cells, hasExtension) {
				score += 2
			}
		}
		if score > bestScore {
			best, bestScore = t, score
		}
	}
	if best.isSpaced(named) {
		best.separator = ' '
	}
	return best
}

func (t table) opening() (rows []row) {
	for row := range t.rows(&report{}) {
		rows = append(rows, row)
		if len(rows) == openingRows {
			break
		}
	}
	return rows
}

// rows yields those that are not empty, until the report is full.
func (t table) rows(r *report) iter.Seq[row] {
	switch t.separator {
	case 0:
		return t.jsonRows(r)
	case ' ':
		return t.spacedRows(r)
	}
	return t.csvRows(r)
}

func (t table) csvRows(r *report) iter.Seq[row] {
	return func(yield func(row) bool) {
		// The reader spends tens of bytes on a cell, so one endless row must not reach it.
		limited := &io.LimitedReader{R: bytes.NewReader(t.text)}
		reader := csv.NewReader(limited)
		reader.Comma, reader.FieldsPerRecord = t.separator, -1
		reader.TrimLeadingSpace = t.separator != '\t' // it would swallow empty cells
		for line := 0; !r.full(); {
			limited.N = maxRowBytes
			cells, err := reader.Read()
			if limited.N == 0 {
				r.addf(line+1, "%w", errLongRow)
				return
			}
			if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
				line = syntax.StartLine
				r.addf(line, "a quote is misplaced or not closed; put quotes right round the whole cell, "+
					`and write "" for one inside`)
				continue
			}
			if err != nil {
				return
			}
			line, _ = reader.FieldPos(0)
			filled := 0
			for i := range cells {
				cells[i] = strings.TrimFunc(cells[i], isBlank)
				if cells[i] != "" {
					filled = i + 1
				}
			}
			if filled > 0 && !yield(row{line, cells[:filled]}) {
				return
			}
		}
	}
}

// isBlank includes the byte-order marks that joining files leaves, and the zero-width spaces that pasting does.
func isBlank(c rune) bool { return unicode.IsSpace(c) || c == '\ufeff' || c == '\u200b' }
