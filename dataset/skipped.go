package dataset

import (
	"encoding/json"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/internal/status"
)

const skippedPerPage = 4096

// skip leaves an entry out. Only the first few are logged, since a download may have lost any number.
func (d *Dataset) skip(it *item) {
	d.skippedItems = append(d.skippedItems, it)
	d.Skipped++
	if d.Skipped <= maxNamedFiles {
		d.log.Warn("skipping a video", "cause", d.withName(it, it.err))
	}
}

// listSkipped returns as JSON a page of the skipped videos, from one of them on.
func (d *Dataset) listSkipped(from int) []byte {
	rest := d.skippedItems[min(max(from, 0), len(d.skippedItems)):]
	page := make([]status.SkippedVideo, min(len(rest), skippedPerPage))
	for i := range page {
		page[i] = status.SkippedVideo{Path: rest[i].Name, Cause: shownCause(rest[i].err.Error())}
	}
	body, _ := json.Marshal(page) // strings always encode
	return body
}

// firstSkipped returns those that the log has named, likewise without their secrets.
func (d *Dataset) firstSkipped() (videos []status.SkippedVideo) {
	for _, it := range d.skippedItems[:min(len(d.skippedItems), maxNamedFiles)] {
		path, cause := shownCause(catalog.Shown(it.Name)), shownCause(it.err.Error())
		videos = append(videos, status.SkippedVideo{Path: path, Cause: cause})
	}
	return videos
}
