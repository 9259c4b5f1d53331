package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
)

const (
	maxMistakes = 20
	maxQuoted   = 80
)

var anyURL = regexp.MustCompile(`(?i)(https?|s3)://\S*`)

type mistake struct {
	line int
	error
}

// report collects the mistakes of a manifest, or with no file those of a glob.
type report struct {
	file     string
	mistakes []mistake
}

func (r *report) full() bool { return len(r.mistakes) >= maxMistakes }

func (r *report) addf(line int, format string, args ...any) {
	if r.full() {
		return
	}
	err := fmt.Errorf(format, args...)
	if r.file != "" {
		err = fmt.Errorf("%s:%d: %w", r.file, line, err)
	}
	r.mistakes = append(r.mistakes, mistake{line, err})
}

func (r *report) err() error {
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int { return a.line - b.line })
	var lines []error
	for _, m := range r.mistakes {
		lines = append(lines, m.error)
	}
	return errors.Join(lines...)
}

// quote shortens in the middle, since both ends of a path tell.
func quote(text string) string {
	text = anyURL.ReplaceAllStringFunc(text, storage.Public)
	if len(text) > maxQuoted {
		text = strings.ToValidUTF8(text[:maxQuoted/2]+"…"+text[len(text)-maxQuoted/2:], "")
	}
	return strconv.Quote(text)
}
