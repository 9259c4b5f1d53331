package strict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/textfile"
)

const (
	maxMistakes = 50
	maxRepeats  = 1000
)

type mistake struct {
	document     *document
	line, column int
	cause        string
}

// report collects the mistakes of a document and of those that it includes, which share its limits.
type report struct {
	name     string // of the first document
	mistakes []mistake
	added    int // repeats too
	used     textfile.Stamps

	documents, marks, repeats, work int
	overworked                      bool
}

// document is one file of a report.
type document struct {
	*report
	name  string
	order int
}

func (r *report) full() bool { return len(r.mistakes) >= maxMistakes || r.repeats >= maxRepeats }

func (r *report) stopped() bool { return r.full() || r.overworked }

func (d *document) add(line, column int, cause string) {
	d.added++
	switch m := (mistake{d, line, column, fmt.Sprintf("%.1000s", cause)}); {
	case d.stopped():
	case slices.Contains(d.mistakes, m): // defaults and anchors are read once for each use
		d.repeats++
	default:
		d.mistakes = append(d.mistakes, m)
	}
}

func (r *report) err() error {
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int {
		return cmp.Or(a.document.order-b.document.order, a.line-b.line, a.column-b.column)
	})
	var lines []error
	for _, m := range r.mistakes {
		lines = append(lines, fmt.Errorf("%s:%d:%d: %s", m.document.name, m.line, m.column, m.cause))
	}
	if r.full() {
		lines = append(lines, fmt.Errorf("%s: stopped after %d mistakes", r.name, len(r.mistakes)+r.repeats))
	}
	return errors.Join(lines...)
}
