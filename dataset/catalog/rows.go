package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
)

const orMultiLabel = "set multi_label: true if a video has several labels"

// rowReader makes entries of a manifest's rows.
type rowReader struct {
	*layout
	*report
	root          string
	separator     rune
	labels        *labeller
	folders       *folderLabeller // nil unless they give the classes
	restAreLabels bool            // whether the labels run on to the end of the row

	labelled   int       // the first line that is
	unlabelled []mention // the first few

	columnsTooLarge int // the first line whose other columns are
}

func newRowReader(s Source, l *layout, separator rune, labels *labeller, r *report) *rowReader {
	rows := &rowReader{layout: l, report: r, root: s.Manifest.Root, separator: separator, labels: labels}
	if s.ClassFrom != "" {
		rows.folders = newFolderLabeller(labels, s.ClassFrom)
	}
	isList := separator == ' ' || s.MultiLabel && separator != 0
	if isList && !l.hasHeader() && l.named == nil {
		l.values[startRole], l.values[endRole] = nil, nil
	}
	column := l.values[labelRole].column()
	isLast := column == len(l.header.cells)-1
	if !l.hasHeader() {
		isLast = l.values[startRole] == nil && l.values[endRole] == nil && (s.MultiLabel || !l.chosen[labelRole])
	}
	rows.restAreLabels = isList && column >= 0 && isLast
	return rows
}

// entry reports a row's first mistake.
func (r *rowReader) entry(row row) (Entry, bool) {
	e := Entry{Line: row.line, Label: -1}
	err := r.fill(&e, row)
	if err != nil {
		r.addf(row.line, "%w", err)
	}
	return e, err == nil
}

func (r *rowReader) fill(e *Entry, row row) (err error) {
	var values [len(roles)]string
	for role, value := range r.values {
		if values[role], err = value.fill(row); err != nil {
			return fmt.Errorf("the %s %w", keyOf(role), err)
		}
	}
	classes, err := r.classes(values[labelRole], row)
	if err != nil {
		return err
	}
	if err := checkPath(values[pathRole], r.chosen[pathRole]); err != nil {
		return badValue(pathRole, values[pathRole], err)
	}
	e.Name, e.Path = r.locate(values[pathRole])
	if storage.IsURL(r.root) && strings.HasPrefix(e.Name, "../") {
		return badValue(pathRole, e.Name, errors.New("leads above the root, which is a URL; start the root higher up"))
	}
	if e.Columns, err = r.columns(row); err != nil {
		return err
	}
	if err := r.setTimes(e, values[startRole], values[endRole]); err != nil {
		return err
	}
	r.label(e, classes)
	return nil
}

func badValue(role int, value string, err error) error {
	return fmt.Errorf("the %s %s %w", keyOf(role), quote(value), err)
}

func (r *rowReader) locate(cell string) (name, path string) {
	cell = strings.Clone(cell) // so that the rest of the row is not kept
	if storage.IsURL(cell) {
		return storage.Public(cell), cell
	}
	name = filepath.Clean(strings.ReplaceAll(cell, `\`, "/"))
	if storage.IsURL(r.root) {
		return name, storage.Join(r.root, name)
	}
	return name, locate(r.root, name)
}

// classes returns a row's labels as they are written.
func (r *rowReader) classes(cell string, row row) (classes []string, err error) {
	cells := []string{cell}
	for column := r.values[labelRole].column() + 1; r.restAreLabels && column < len(row.cells); column++ {
		if !r.values[pathRole].uses(column) {
			cells = append(cells, row.cells[column])
		}
	}
	for _, cell := range cells {
		_, isKnown := r.labels.places[cell]
		switch {
		case cell == "":
		case r.labels.multi || !isKnown && !r.labels.given.has(cell) && isList(cell):
			classes = append(classes, splitLabels(cell, r.labels.given)...)
		default:
			classes = append(classes, cell)
		}
	}
	for _, class := range classes {
		if _, isKnown := r.labels.places[class]; isKnown {
			continue
		}
		if err := checkClass(class, r.hasHeader()); err != nil {
			return nil, badValue(labelRole, class, err)
		}
	}
	if len(classes) > 1 && !r.labels.multi {
		return nil, badValue(labelRole, strings.Join(cells, " "), errors.New("is several values; "+orMultiLabel+
			", or else name the columns, as in manifest: {file: …, label: 2}, and quote a name that has spaces"))
	}
	return classes, nil
}

func (r *rowReader) label(e *Entry, classes []string) {
	if r.folders != nil {
		r.folders.label(e, "", r.report)
	}
	for _, class := range classes {
		r.labels.note(e, class, false)
		r.labelled = cmp.Or(r.labelled, e.Line)
	}
	if len(classes) == 0 && !r.labels.multi && len(r.unlabelled) < maxMistakes {
		r.unlabelled = append(r.unlabelled, mention{video: e.Name, line: e.Line})
	}
}

func (r *rowReader) checkAllLabelled() {
	for _, m := range r.unlabelled {
		if r.labelled > 0 {
			r.addf(m.line, "%s has no label, but line %d has; write one, or -1 for none", quote(m.video), r.labelled)
		}
	}
}

func (r *rowReader) setTimes(e *Entry, start, end string) (err error) {
	if e.Start, err = parseTime(start, r.separator); err != nil {
		return r.orLabels(badValue(startRole, start, err))
	}
	if e.End, err = parseTime(end, r.separator); err != nil {
		return r.orLabels(badValue(endRole, end, err))
	}
	if end != "" && e.End <= e.Start {
		return r.orLabels(fmt.Errorf("the end %s is not after the start %s; "+
			"write a later time, or none for the end of the video", quote(end), quote(cmp.Or(start, "0"))))
	}
	return nil
}

// orLabels adds to the error about a cell that only its place has made a time.
func (r *rowReader) orLabels(err error) error {
	if r.hasHeader() || r.named != nil {
		return err
	}
	return fmt.Errorf("%w; or %s", err, orMultiLabel)
}
