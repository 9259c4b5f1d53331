package config

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/textfile"
)

const (
	// filePoll is also how long a new text must stay the same, so that a file is not read while it is being written.
	filePoll = 500 * time.Millisecond
	// maxRestless is for how many polls files that keep changing can hold up the others.
	maxRestless = 4
)

// File is where a daemon's config came from.
type File struct {
	Path string
	// Adjust applies the command line to each reading.
	Adjust  func(*Config) error
	Hangups <-chan os.Signal
}

// Reading is what a config's files say after a change or a SIGHUP.
type Reading struct {
	*Config
	Err error
	// OnlyIncluded is set if no SIGHUP has come, and the main file has not changed.
	OnlyIncluded bool
}

// Watch reads all files again and again. That sees a swapped link, a rename and a change on a network mount alike.
func (f *File) Watch(ctx context.Context, running *Config, readings chan<- Reading) {
	w := newWatcher(f, running)
	ticks := time.Tick(filePoll)
	for {
		forced := false
		select {
		case <-ctx.Done():
			return
		case <-f.Hangups:
			forced = true
		case <-ticks:
		}
		if reading, isNew := w.poll(forced); isNew {
			select {
			case readings <- reading:
			case <-ctx.Done():
			}
		}
	}
}

type watcher struct {
	*File
	isPipe   bool
	patterns []pattern // of the main file as it was last seen
	restless int       // polls in a row that have seen a change

	seen, parsed, inForce snapshot
	// The models of the last reading are known only by their stamps.
	modelsSeen, modelsParsed textfile.Stamps
}

func newWatcher(f *File, running *Config) *watcher {
	info, err := os.Stat(f.Path)
	return &watcher{
		File: f, isPipe: err == nil && !info.Mode().IsRegular(), patterns: patternsIn(f.Path, running.files[f.Path].text),
		seen: running.files, parsed: running.files, inForce: running.files, modelsParsed: running.used,
	}
}

func (w *watcher) poll(forced bool) (reading Reading, isNew bool) {
	if forced && w.isPipe {
		slog.Warn("the config came through a pipe, which cannot be read again; only the files that it names are")
	}
	before := w.seen
	w.seen = w.look()
	next := w.seen
	if w.seen.equals(before) {
		w.restless = 0
	} else if !forced {
		w.restless++
		next = w.settled(before)
	}
	hasNewModel := w.lookAtModels()
	if !forced && !hasNewModel && next.equals(w.parsed) {
		return Reading{}, false
	}
	onlyIncluded := !forced && next[w.Path].equals(w.parsed[w.Path])
	w.parsed = next
	reading = w.parse(next)
	reading.OnlyIncluded = onlyIncluded
	return reading, true
}

func (w *watcher) look() snapshot {
	main := w.seen[w.Path]
	if !w.isPipe {
		text, err := textfile.Read(w.Path, maxFileBytes)
		main = content{text: string(text), err: explainRead(w.Path, err)}
	}
	if !main.equals(w.seen[w.Path]) {
		w.patterns = patternsIn(w.Path, main.text)
	}
	return takeSnapshot(w.Path, main, w.patterns)
}

// lookAtModels reports whether any has changed, and all have then stood still for a poll.
func (w *watcher) lookAtModels() bool {
	before := w.modelsSeen
	w.modelsSeen = w.modelsParsed.Now()
	return maps.Equal(w.modelsSeen, before) && !maps.Equal(w.modelsSeen, w.modelsParsed)
}

// settled returns what to go by while files are changing. At first that is no change, since a stream may be on its way
// from one file to another. Then it takes the files that have stood still, so that a busy writer starves none.
func (w *watcher) settled(before snapshot) snapshot {
	if w.restless < maxRestless || !w.seen[w.Path].equals(before[w.Path]) {
		return w.parsed
	}
	next := maps.Clone(w.parsed)
	maps.DeleteFunc(next, func(path string, _ content) bool {
		_, is := w.seen[path]
		_, was := before[path]
		return !is && !was
	})
	for path, file := range w.seen {
		if earlier, was := before[path]; was && file.equals(earlier) {
			next[path] = file
		}
	}
	return next
}

func (w *watcher) parse(files snapshot) Reading {
	w.modelsParsed = nil
	if err := files[w.Path].err; err != nil {
		return Reading{Err: err}
	}
	cfg, models, err := parse(w.Path, files[w.Path].text, func([]pattern) snapshot { return w.keepEmptied(files) })
	w.modelsParsed = models
	if err == nil {
		err = w.Adjust(cfg)
	}
	if err == nil {
		w.inForce = cfg.files
	}
	return Reading{Config: cfg, Err: err}
}

// keepEmptied gives an included file that has become empty its last text, since a write that fails leaves such a file.
func (w *watcher) keepEmptied(files snapshot) snapshot {
	isEmpty := func(file content) bool { return file.err == nil && strings.TrimSpace(file.text) == "" }
	files = maps.Clone(files)
	for path, file := range files {
		if path != w.Path && isEmpty(file) && !isEmpty(w.inForce[path]) {
			slog.Warn("an included file has become empty, so its streams stay; delete it to remove them", "file", path)
			file.text = w.inForce[path].text
			files[path] = file
		}
	}
	return files
}
