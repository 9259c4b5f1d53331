package daemon

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
)

// filePoll is also how long a new text must stay the same, so that a file is not read while it is being written.
const filePoll = 500 * time.Millisecond

// ConfigFile is where a daemon's config came from.
type ConfigFile struct {
	Path string
	Text []byte // that the daemon starts with
	// Adjust applies the command line to each reading.
	Adjust  func(*config.Config) error
	Hangups <-chan os.Signal
}

type reading struct {
	*config.Config
	err error
}

// watch reads the whole file again and again. That sees a swapped link, a rename and a change on a network mount alike.
func (f *ConfigFile) watch(ctx context.Context, readings chan<- reading) {
	status, err := os.Stat(f.Path)
	isPipe, ticks := err == nil && !status.Mode().IsRegular(), time.Tick(filePoll)
	for applied, seen := (content{text: f.Text}), (content{text: f.Text}); ; {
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
		if seen.text, seen.err = config.Read(f.Path); !forced && (seen.equals(applied) || !seen.equals(before)) {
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

func (f *ConfigFile) parse(c content) (r reading) {
	if r.err = c.err; r.err == nil {
		r.Config, r.err = config.Parse(f.Path, c.text)
	}
	if r.err == nil {
		r.err = f.Adjust(r.Config)
	}
	return r
}

// loadedConfig is the config in force, and how the last reading went.
type loadedConfig struct {
	*config.Config
	loaded      time.Time
	err         error
	needRestart []string
}

func (d *daemon) reload(ctx context.Context, r reading) {
	now := *d.settings.Load()
	if r.err != nil {
		now.err = errors.New(strings.SplitN(r.err.Error(), "\n", 2)[0])
		d.settings.Store(&now)
		for line := range strings.SplitSeq(r.err.Error(), "\n") {
			slog.Error("the config is bad, so nothing changes", "cause", line)
		}
		return
	}
	next := &loadedConfig{loaded: time.Now()}
	next.Config, next.needRestart = now.Reloaded(r.Config)
	if d.settings.Store(next); d.member != nil {
		d.member.Offer(offerOf(next.Config))
	}
	if len(now.Streams) == 0 && len(next.Streams) > 0 {
		returnFrames()
	}
	started, stopped := d.assign(ctx)
	if next.needRestart != nil {
		slog.Warn("some changes apply only after a restart", "keys", strings.Join(next.needRestart, ","))
	}
	slog.Info("reloaded the config", "streams", len(next.Streams), "started", started, "stopped", stopped)
}
