package daemon

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
)

// loadedConfig is the config in force, and how the last reading went.
type loadedConfig struct {
	*config.Config
	loaded      time.Time
	err         error
	needRestart []string
}

func (d *daemon) reload(ctx context.Context, r config.Reading) {
	now := *d.settings.Load()
	if r.Err != nil {
		now.err = errors.New(strings.SplitN(r.Err.Error(), "\n", 2)[0])
		d.settings.Store(&now)
		for line := range strings.SplitSeq(r.Err.Error(), "\n") {
			slog.Error("the config is bad, so nothing changes", "cause", line)
		}
		return
	}
	next := &loadedConfig{loaded: time.Now()}
	next.Config, next.needRestart = now.Reloaded(r.Config)
	d.settings.Store(next)
	if d.member != nil {
		d.member.Offer(offerOf(next.Config))
	}
	if len(now.Streams) == 0 && len(next.Streams) > 0 {
		returnFrames()
	}
	if !r.OnlyIncluded { // or each new camera would have a damaged file published again
		d.roster.RetryFailed()
	}
	started, stopped := d.assign(ctx)
	d.forgetRemoved(now.Config, next.Config)
	if next.needRestart != nil {
		slog.Warn("some changes apply only after a restart", "keys", strings.Join(next.needRestart, ","))
	}
	slog.Info("reloaded the config", "streams", len(next.Streams), "started", started, "stopped", stopped)
}

// logUnmatched tells whoever has misspelt a pattern why nothing happens.
func logUnmatched(cfg *config.Config) {
	for _, place := range cfg.Unmatched {
		slog.Info("a pattern of include matches no file yet", "at", place)
	}
}
