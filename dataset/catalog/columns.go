package catalog

import (
	"fmt"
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
		isNamed := r.header.cell(column) != "" || r.hasRole(column) || slices.Contains(r.others, column)
		isOff := !r.hasHeader() && column < len(roles) && r.chosen[column]
		// pandas leaves the first column, its index, without a name.
		if text != "" && column > 0 && !isNamed && !isOff && r.separator != 0 {
			return Columns{}, r.orLabels(fmt.Errorf("%s is in column %d, which has no name; name every column in a "+
				"header, and quote a cell that holds %q", quote(text), column+1, r.separator))
		}
	}
	values := make([]string, len(r.others))
	for i, column := range r.others {
		values[i] = row.cell(column)
		if holdsSecret(values[i]) || r.values[pathRole].uses(column) {
			values[i] = storage.Public(values[i])
		}
	}
	columns := NewColumns(r.otherNames, values)
	if columns.Size() > maxColumnBytes {
		return Columns{}, fmt.Errorf("the other columns hold more than %d KiB; "+
			"put x- before the name of a large one to leave it out", maxColumnBytes>>10)
	}
	return columns, nil
}

// numberOthers makes room for a row that is wider than those before it.
func (l *layout) numberOthers(width int) {
	if width <= l.width {
		return
	}
	var names []string
	l.width, l.others = width, nil
	for column := range width {
		if !l.hasRole(column) {
			l.others, names = append(l.others, column), append(names, strconv.Itoa(column+1))
		}
	}
	l.otherNames = &names
}
