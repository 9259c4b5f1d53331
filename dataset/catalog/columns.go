package catalog

import "strings"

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
	return Columns{names, strings.Clone(strings.Join(values, betweenValues))}
}

// Map returns the values by name in a new map, or nil if there are none.
func (c Columns) Map() map[string]string {
	if c.names == nil {
		return nil
	}
	all := make(map[string]string, len(*c.names))
	for i, value := range strings.Split(c.values, betweenValues) {
		all[(*c.names)[i]] = value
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
