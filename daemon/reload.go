package daemon

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/secret"
)

// loadedConfig is the config in force, and how the last reading went.
type loadedConfig struct {
	*config.Config
	loaded      time.Time
	mistakes    []string
	needRestart []string
}

// reload reports whether the reading has come into force.
func (d *daemon) reload(ctx context.Context, r config.Reading) bool {
	now := *d.settings.Load()
	next := &loadedConfig{loaded: time.Now()}
	if r.Err == nil {
		next.Config, next.needRestart = now.Reloaded(r.Config)
		r.Err = d.loadModels(next.Config)
	}
	if r.Err != nil {
		now.mistakes = strings.Split(secret.Hide(r.Err.Error()), "\n")
		d.settings.Store(&now)
		for _, line := range now.mistakes {
			slog.Error("the config is bad, so nothing changes", "cause", line)
		}
		return false
	}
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
	return true
}

// loadModels has a config's sessions ready before any stream stops for it, so a model that is refused changes nothing.
func (d *daemon) loadModels(cfg *config.Config) error {
	release, err := d.models.Load(cfg.Models())
	if err != nil {
		return err
	}
	if d.releaseModels != nil {
		d.releaseModels()
	}
	d.releaseModels = release
	return nil
}

// logUnmatched tells whoever has misspelt a pattern why nothing happens.
func logUnmatched(cfg *config.Config) {
	for _, place := range cfg.Unmatched {
		slog.Info("a pattern of include matches no file yet", "at", place)
	}
}
