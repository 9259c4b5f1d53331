package strict

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

const maxMistakes = 50

type mistake struct {
	line, column int
	cause        string
}

// report collects the mistakes of one document.
type report struct {
	name     string
	mistakes []mistake
	added    int // repeats too
}

func (r *report) full() bool { return len(r.mistakes) >= maxMistakes }

func (r *report) add(line, column int, cause string) {
	r.added++
	// Defaults and anchors are read once for each use.
	if m := (mistake{line, column, cause}); !r.full() && !slices.Contains(r.mistakes, m) {
		r.mistakes = append(r.mistakes, m)
	}
}

func (r *report) addSyntax(err error, text []byte) {
	var syntax *yaml.LoadError
	if !errors.As(err, &syntax) {
		r.add(1, 1, err.Error())
		return
	}
	line, column, cause := syntax.Mark.Line, syntax.Mark.Column, syntax.Message
	if line == 0 { // an encoding error has only an offset
		before := text[:min(max(syntax.Mark.Index, 0), len(text))]
		line, column = bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
		cause += "; save the file as UTF-8 text"
	} else if lines := bytes.Split(text, []byte("\n")); line <= len(lines) {
		cause += syntaxHint(lines[line-1])
	}
	r.add(line, column, cause)
}

func syntaxHint(line []byte) string {
	switch {
	case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		return "; indent with spaces, not tabs"
	case bytes.Contains(line, []byte("${")):
		return "; inside { } or [ ], put ${VAR} in quotes"
	default:
		return "; check the indentation, and quote values that hold : # { [ or start with @ * & %"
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
		lines = append(lines, fmt.Errorf("%s: stopped after %d mistakes", r.name, maxMistakes))
	}
	return errors.Join(lines...)
}
