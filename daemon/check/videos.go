package check

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/dataset/storage"
)

// describeVideos shows how the first video was read, so that a wrong column, template or root is seen at once.
func describeVideos(l dataset.Listing) string {
	text := "  first: " + describeEntry(l.Catalog.Entries[0], l.Catalog.Classes) + "\n"
	if l.NumberedWith != nil {
		text += "  classes are numbered together with " + strings.Join(l.NumberedWith, ", ") + "\n"
	}
	if l.Manifest.File != "" {
		text += missingVideos(l)
	}
	return text
}

func describeEntry(e catalog.Entry, classes []string) string {
	text, labels := e.Name, e.Labels
	if e.Label >= 0 {
		labels = []int{e.Label}
	}
	for _, label := range labels {
		text += fmt.Sprintf(", label %d (%s)", label, classes[label])
	}
	if e.Start > 0 {
		text += fmt.Sprintf(", from %g s", e.Start.Seconds())
	}
	if e.End > 0 {
		text += fmt.Sprintf(", to %g s", e.End.Seconds())
	}
	return text
}

// missingVideos is a warning, since a config may be checked on a host that lacks the videos.
func missingVideos(l dataset.Listing) string {
	var first catalog.Entry
	missing := 0
	for _, e := range l.Catalog.Entries {
		if !storage.IsPlain(e.Path) {
			continue
		}
		if _, err := os.Stat(e.Path); errors.Is(err, fs.ErrNotExist) {
			if missing == 0 {
				first = e
			}
			missing++
		}
	}
	if missing == 0 {
		return ""
	}
	return fmt.Sprintf("  warning: %s:%d: there is no file %s; %d of %d videos are missing, "+
		"so check the manifest's root and path\n", l.Manifest.File, first.Line, first.Name, missing, len(l.Catalog.Entries))
}
