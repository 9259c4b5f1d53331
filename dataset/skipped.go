package dataset

import (
	"encoding/json"
	"fmt"

	"github.com/streamd-io/streamd/internal/secret"
)

const skippedPerPage = 4096

type skippedVideo struct {
	Path  string `json:"path"`
	Cause string `json:"cause"`
}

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
	page := make([]skippedVideo, min(len(rest), skippedPerPage))
	for i := range page {
		page[i] = skippedVideo{rest[i].Name, fmt.Sprintf("%.*s", maxCause, secret.Hide(rest[i].err.Error()))}
	}
	body, _ := json.Marshal(page) // strings always encode
	return body
}
