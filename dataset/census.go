package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
)

const keepShort = "set clip.short to repeat_last or loop"

// count numbers the samples, and reports the entries that have none.
func (d *Dataset) count() error {
	var bad, short []string
	total := 0
	for i := range d.items {
		it := &d.items[i]
		total += d.samplesOf(it)
		it.end = total
		switch {
		case it.err != nil && d.OnError == "skip":
			d.skip(it)
		case it.err != nil:
			bad = append(bad, d.withName(it, it.err).Error())
		case it.starts == 0 && it.Line > 0:
			short = append(short, fmt.Sprintf("%s (line %d)", it.Name, it.Line))
		case it.starts == 0:
			short = append(short, it.Name)
		}
	}
	d.Short = len(short)
	if more := d.Skipped - maxNamedFiles; more > 0 {
		d.log.Warn("skipping more videos, which Python's list_skipped_videos names", "count", more)
	}
	switch {
	case d.missesAllRows():
		return fmt.Errorf("none of the manifest's videos was found; check the folder that its paths are relative to, "+
			"which is its own unless you write manifest: {file: …, root: videos}\n%w",
			d.withName(&d.items[0], d.items[0].err))
	case bad != nil:
		return fmt.Errorf("%d of %d videos cannot be used; mend or remove them, or set on_error: skip\n%s",
			len(bad), len(d.items), some(bad, "\n"))
	case total == 0 && d.Short > 0 && !d.skipsShort():
		return fmt.Errorf("there is no frame between start and end in %s", some(short, ", "))
	case total == 0 && d.Short > 0:
		return fmt.Errorf("no video is as long as a clip, which spans %d frames; lower its frames or stride, or %s",
			d.span(), keepShort)
	case total == 0:
		return fmt.Errorf("no video can be read, such as %w", d.withName(&d.items[0], d.items[0].err))
	case d.Short > 0 && !d.skipsShort():
		d.log.Warn("videos with no frame between start and end give no samples",
			"count", d.Short, "videos", some(short, ", "))
	case d.Short > 0:
		d.log.Warn("videos that are shorter than a clip give no samples; to use them, "+keepShort,
			"count", d.Short, "span", d.span(), "videos", some(short, ", "))
	}
	return nil
}

// missesAllRows reports what a wrong root looks like, for which mending or skipping the videos is the wrong advice.
func (d *Dataset) missesAllRows() bool {
	rootIsNoCause := func(it item) bool {
		return !errors.Is(it.err, fs.ErrNotExist) || filepath.IsAbs(it.Name) || storage.IsURL(it.Name)
	}
	return d.Manifest.File != "" && !slices.ContainsFunc(d.items, rootIsNoCause)
}

func some(names []string, separator string) string {
	if more := len(names) - maxNamedFiles; more > 0 {
		names = append(names[:maxNamedFiles], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, separator)
}
