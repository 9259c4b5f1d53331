package strict

import (
	"maps"

	"github.com/streamd-io/streamd/internal/textfile"
)

// Use notes that what n's document means depends on other files, so that a change to them can be noticed.
func (n Node) Use(files textfile.Stamps) {
	if n.document.used == nil {
		n.document.used = textfile.Stamps{}
	}
	maps.Copy(n.document.used, files)
}

// Used returns those files, for n's document and those that it includes.
func (n Node) Used() textfile.Stamps { return n.document.used }
