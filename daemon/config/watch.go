package config

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"time"
)

// filePoll is also how long a new text must stay the same, so that a file is not read while it is being written.
const filePoll = 500 * time.Millisecond

// File is where a daemon's config came from.
type File struct {
	Path string
	// Adjust applies the command line to each reading.
	Adjust  func(*Config) error
	Hangups <-chan os.Signal
}

// Reading is what a file says after a change or a SIGHUP.
type Reading struct {
	*Config
	Err error
}

// Watch reads the whole file again and again. That sees a swapped link, a rename and a change on a network mount alike.
func (f *File) Watch(ctx context.Context, running *Config, readings chan<- Reading) {
	status, err := os.Stat(f.Path)
	isPipe := err == nil && !status.Mode().IsRegular()
	ticks := time.Tick(filePoll)
	applied, seen := content{text: running.text}, content{text: running.text}
	for {
		forced := false
		select {
		case <-ctx.Done():
			return
		case <-f.Hangups:
			forced = true
		case <-ticks:
		}
		if isPipe {
			if forced {
				slog.Warn("the config came through a pipe, which cannot be read again")
			}
			continue
		}
		before := seen
		seen.text, seen.err = Read(f.Path)
		if !forced && (seen.equals(applied) || !seen.equals(before)) {
			continue
		}
		applied = seen
		select {
		case readings <- f.parse(seen):
		case <-ctx.Done():
		}
	}
}

type content struct {
	text []byte
	err  error
}

func (c content) equals(other content) bool {
	return bytes.Equal(c.text, other.text) && (c.err == nil) == (other.err == nil)
}

func (f *File) parse(c content) Reading {
	if c.err != nil {
		return Reading{Err: c.err}
	}
	cfg, err := Parse(f.Path, c.text)
	if err == nil {
		err = f.Adjust(cfg)
	}
	return Reading{cfg, err}
}
