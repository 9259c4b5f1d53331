package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/internal/textfile"
)

// Manifest has the keys of a file that lists videos.
type Manifest struct {
	File  string `key:"file,required,bare,file" doc:"A CSV file, a list with spaces between its columns, JSON or JSON Lines."`
	Root  string `key:"root" doc:"The folder or URL that its paths are relative to. Without it, the file's folder."`
	Path  string `key:"path" doc:"The column of the videos, by name or by number from 1, or a template such as {id}_{start:06d}.mp4."`
	Label string `key:"label" doc:"The column or template of the labels, or none."`
	Start string `key:"start" doc:"The column or template of the start in seconds, or none."`
	End   string `key:"end" doc:"The column or template of the end in seconds, or none."`
}

// Templates returns path, label, start and end.
func (m Manifest) Templates() [len(roles)]string { return [...]string{m.Path, m.Label, m.Start, m.End} }

// readManifest lists its rows in their order.
func (s Source) readManifest(labels *labeller) (*Catalog, error) {
	path := s.Manifest.File
	text, err := textfile.Read(path, maxManifestBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return nil, fmt.Errorf("%s: larger than %d MiB; split the dataset", path, maxManifestBytes>>20)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the manifest: %w", err)
	}
	if !storage.IsURL(s.Manifest.Root) {
		if s.Manifest.Root, err = filepath.Abs(cmp.Or(s.Manifest.Root, filepath.Dir(path))); err != nil {
			return nil, err
		}
	}
	return s.parseManifest(text, labels)
}

func (s Source) parseManifest(text []byte, labels *labeller) (*Catalog, error) {
	r := &report{file: s.Manifest.File}
	l, err := newLayout(s)
	if err != nil {
		return nil, err
	}
	checkText(text, r)
	if err := r.err(); err != nil {
		return nil, err
	}
	t := newTable(text, l.named, r)
	if r.err() == nil && len(t.opening()) > 0 {
		l.bind(t, r)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	t.pathIsFirst = l.values[pathRole].column() == 0
	rows := newRowReader(s, l, t.separator, labels, r)
	var entries []Entry
	for row := range t.rows(r) {
		if len(entries) == maxEntries || len(labels.found) > maxEntries {
			r.addf(row.line, "more than %d videos or classes; split the dataset", maxEntries)
			break
		}
		if t.separator != 0 && !l.holdsData(row, r) {
			continue
		}
		if e, ok := rows.entry(row); ok {
			entries = append(entries, e)
		}
	}
	if len(entries)+len(r.mistakes) == 0 {
		r.addf(max(l.header.line, 1), "no video is listed; write one a line, as path,label")
	}
	rows.checkAllLabelled()
	rows.dropLargeColumns(entries)
	return labels.finish(entries, r)
}

// holdsData is false for titles and headers, and reports those that would change the meaning of other rows.
func (l *layout) holdsData(row row, r *report) bool {
	pathColumn := l.values[pathRole].column()
	switch {
	case row.line < l.header.line:
		if looksLikeData(row, pathColumn) {
			r.addf(row.line, "a video is listed above the header on line %d; move it below", l.header.line)
		}
	case slices.EqualFunc(row.cells, l.header.cells, strings.EqualFold): // joined files repeat it
	case !isPath(row.cell(pathColumn)) && l.isHeader(row):
		r.addf(row.line, "this header is below a row that names a file, or differs from the first; "+
			"keep one header, at the top")
	default:
		return true
	}
	return false
}

// isHeader is asked of every row where paths are made from ids, so for those it only looks for the named columns.
func (l *layout) isHeader(row row) bool {
	isNamed := func(cell string) bool { return slices.Contains(l.named, cell) && !isWhole(cell) }
	return (l.named == nil || slices.ContainsFunc(row.cells, isNamed)) && knownColumns(row, l.named) > 1
}
