package dataset

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/dataset/storage"
)

// States are those that a served dataset can be in.
var States = []string{"indexing", "ready", "failed"}

// Status is a served dataset's state at one moment.
type Status struct {
	Name, State string
	// Indexed and Files count files, and the other videos are entries, of which a manifest may have several for one.
	Indexed, Files                           int64
	Videos, SkippedVideos, ShortVideos       int
	EpochSamples                             int
	Batches, Samples, SkippedSamples, Failed int64
	Waited                                   time.Duration
	PrefetchBytes, PrefetchLimit             int
	Remote                                   storage.Counts
	FrameCache                               *FrameCacheStats
}

// tally counts a service's answers to requests for batches.
type tally struct{ batches, samples, failed, waited atomic.Int64 }

func (t *tally) count(l *Loader, r Request, asked time.Time, err error) {
	t.waited.Add(int64(time.Since(asked)))
	switch {
	case err == nil:
		t.batches.Add(1)
		t.samples.Add(int64(l.samplesIn(r)))
	case !errors.Is(err, ErrPending) && !errors.Is(err, ErrBusy) && !errors.Is(err, ErrClosed):
		t.failed.Add(1)
	}
}

func (d *Dataset) samplesIn(r Request) int {
	if r.picks != nil {
		return len(r.picks)
	}
	return min(r.BatchSize, d.share(r.Order)-r.Batch*r.BatchSize)
}

// Statuses returns that of each dataset.
func (s *Server) Statuses() []Status {
	all := make([]Status, len(s.services))
	for i, service := range s.services {
		all[i] = service.status()
	}
	return all
}

func (s *service) status() Status {
	status := Status{
		Name: s.config.Name, State: "indexing", Indexed: s.indexed.Load(), Files: s.videos.Load(),
		Batches: s.tally.batches.Load(), Samples: s.tally.samples.Load(), Failed: s.tally.failed.Load(),
		Waited: time.Duration(s.tally.waited.Load()), PrefetchLimit: s.config.PrefetchMiB << 20,
		Remote: s.config.Store.Counts(),
	}
	if l := s.loader.Load(); l != nil {
		status.State = "ready"
		status.Videos, status.SkippedVideos, status.ShortVideos = len(l.items), l.Skipped, l.Short
		status.EpochSamples, status.SkippedSamples = l.Samples(), l.SkippedSamples()
		if stats, has := l.FrameCacheStats(); has {
			status.FrameCache = &stats
		}
		l.mutex.Lock()
		status.PrefetchBytes = l.used
		l.mutex.Unlock()
	}
	if s.failure.Load() != nil {
		status.State = "failed"
	}
	return status
}
