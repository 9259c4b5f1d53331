package catalog

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
)

const (
	maxColumns     = 256
	maxColumnBytes = 64 << 10 // of a row's names and values
	betweenValues  = "\xff"   // in no UTF-8 text
)

var (
	urlInText       = regexp.MustCompile(`(?i)https?://[^\s"'<>]*`)
	errLargeColumns = fmt.Errorf("the other columns hold more than %d KiB, or there are more than %d; "+
		"put x- before the names of some to leave them out", maxColumnBytes>>10, maxColumns)
)

// Columns are the values of a manifest's row beside its path, label and times, as text.
// They are packed, since a map for each of millions of rows would take gigabytes.
type Columns struct {
	names  *[]string // shared with the neighbouring rows
	values string
}

// NewColumns takes a value for each name. It keeps names.
func NewColumns(names *[]string, values []string) Columns {
	if len(values) == 0 {
		return Columns{}
	}
	for len(values) > 0 && values[len(values)-1] == "" {
		values = values[:len(values)-1]
	}
	return Columns{names, strings.Clone(strings.Join(values, betweenValues))}
}

// Map returns the values by name in a new map, or nil if there are none.
func (c Columns) Map() map[string]string {
	if c.names == nil {
		return nil
	}
	all := make(map[string]string, len(*c.names))
	rest := c.values
	for _, name := range *c.names {
		all[name], rest, _ = strings.Cut(rest, betweenValues)
	}
	return all
}

// Size returns about how many bytes the names and values take, with the marks round them in JSON but no escapes.
func (c Columns) Size() int {
	size := len(c.values)
	if c.names != nil {
		for _, name := range *c.names {
			size += len(name) + len(`"":"",`)
		}
	}
	return size
}

// columns returns the cells that have no role. With no header they go by their numbers, if the config uses numbers.
func (r *rowReader) columns(row row) (Columns, error) {
	if r.restAreLabels {
		row.cells = row.cells[:min(len(row.cells), r.values[labelRole].column())]
	}
	if !r.hasHeader() && r.named != nil {
		r.numberOthers(min(len(row.cells), maxColumns))
	}
	for column, text := range row.cells {
		isNamed := r.header.cell(column) != "" || r.hasRole(column) || slices.Contains(r.others, column) ||
			r.values[pathRole].uses(column)
		isOff := !r.hasHeader() && column < len(roles) && r.chosen[column]
		// pandas leaves the first column, its index, without a name.
		if text != "" && column > 0 && !isNamed && !isOff && r.separator != 0 {
			return Columns{}, r.orLabels(fmt.Errorf("%s is in column %d, which has no name; name every column in a "+
				"header, and quote a cell that holds %q", quote(text), column+1, r.separator))
		}
	}
	if r.columnsTooLarge > 0 {
		return Columns{}, nil
	}
	values := make([]string, len(r.others))
	for i, column := range r.others {
		values[i] = withoutSecrets(row.cell(column))
		if r.values[pathRole].uses(column) {
			values[i] = storage.Public(values[i])
		}
	}
	columns := NewColumns(r.otherNames, values)
	if len(values) <= maxColumns && columns.Size() <= maxColumnBytes {
		return columns, nil
	}
	r.columnsTooLarge = row.line
	if r.named == nil && r.separator != 0 { // whoever has a plain table may not want its other columns at all
		return Columns{}, nil
	}
	return Columns{}, errLargeColumns
}

// dropLargeColumns leaves no row its other columns if those of one do not fit.
func (r *rowReader) dropLargeColumns(entries []Entry) {
	if r.columnsTooLarge == 0 || len(r.mistakes) > 0 {
		return
	}
	slog.Warn("the samples have no columns", "manifest", r.file, "line", r.columnsTooLarge, "cause", errLargeColumns)
	for i := range entries {
		entries[i].Columns = Columns{}
	}
}

// withoutSecrets takes the logins and signatures from the URLs in a cell, which may be a sentence or JSON.
func withoutSecrets(cell string) string {
	switch {
	case !strings.Contains(cell, "://"):
		return cell
	case holdsSecret(cell):
		return storage.Public(cell)
	}
	return urlInText.ReplaceAllStringFunc(cell, func(url string) string {
		if holdsSecret(strings.ReplaceAll(url, `\u0026`, "&")) {
			return storage.Public(url)
		}
		return url
	})
}

// numberOthers makes room for a row that is wider than those before it.
func (l *layout) numberOthers(width int) {
	if width <= l.width {
		return
	}
	var names []string
	l.width, l.others = width, nil
	for column := range width {
		if !l.hasRole(column) && !l.values[pathRole].hides(column) {
			l.others, names = append(l.others, column), append(names, strconv.Itoa(column+1))
		}
	}
	l.otherNames = &names
}
