package strict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

const (
	maxMistakes = 50
	maxRepeats  = 1000
)

type mistake struct {
	line, column int
	cause        string
}

// report collects the mistakes of one document.
type report struct {
	name     string
	mistakes []mistake
	added    int // repeats too

	repeats, work int
	overworked    bool
}

func (r *report) full() bool { return len(r.mistakes) >= maxMistakes || r.repeats >= maxRepeats }

func (r *report) stopped() bool { return r.full() || r.overworked }

func (r *report) add(line, column int, cause string) {
	r.added++
	switch m := (mistake{line, column, fmt.Sprintf("%.1000s", cause)}); {
	case r.stopped():
	case slices.Contains(r.mistakes, m): // defaults and anchors are read once for each use
		r.repeats++
	default:
		r.mistakes = append(r.mistakes, m)
	}
}

func (r *report) addSyntax(err error, text []byte) {
	if syntax, is := errors.AsType[*yaml.LoadError](err); is {
		r.add(explain(syntax, text))
	} else {
		r.add(1, 1, err.Error())
	}
}

func (r *report) err() error {
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int {
		return cmp.Or(a.line-b.line, a.column-b.column)
	})
	var lines []error
	for _, m := range r.mistakes {
		lines = append(lines, fmt.Errorf("%s:%d:%d: %s", r.name, m.line, m.column, m.cause))
	}
	if r.full() {
		lines = append(lines, fmt.Errorf("%s: stopped after %d mistakes", r.name, len(r.mistakes)+r.repeats))
	}
	return errors.Join(lines...)
}
