package dataset

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
)

// tally counts a service's answers to requests for batches.
type tally struct {
	batches, samples, failed, waited atomic.Int64
	lastFailure                      atomic.Pointer[status.LastError]
}

// count returns the samples that were served.
func (t *tally) count(l *Loader, r Request, asked time.Time, err error) (samples int) {
	t.waited.Add(int64(time.Since(asked)))
	switch {
	case err == nil:
		samples = l.samplesIn(r)
		t.batches.Add(1)
		t.samples.Add(int64(samples))
	case !errors.Is(err, ErrPending) && !errors.Is(err, ErrBusy) && !errors.Is(err, ErrClosed):
		t.failed.Add(1)
		t.lastFailure.Store(justNow(err.Error()))
	}
	return samples
}

func justNow(cause string) *status.LastError {
	return &status.LastError{Message: shownCause(cause), Time: time.Now().UnixNano()}
}

func shownCause(cause string) string { return fmt.Sprintf("%.*s", maxCause, secret.Hide(cause)) }

func (d *Dataset) samplesIn(r Request) int {
	if r.picks != nil {
		return len(r.picks)
	}
	return min(r.BatchSize, d.share(r.Order)-r.Batch*r.BatchSize)
}

// batchesFor returns those of an epoch, or 0 for a trainer that chooses its own samples.
func (d *Dataset) batchesFor(r Request) int {
	if r.picks != nil {
		return 0
	}
	return d.Batches(r.Order)
}

// Statuses returns that of each dataset.
func (s *Server) Statuses() []status.Dataset {
	all := make([]status.Dataset, len(s.services))
	for i, service := range s.services {
		all[i] = service.status(time.Now())
	}
	return all
}

func (s *service) status(now time.Time) status.Dataset {
	report := status.Dataset{
		Name: s.config.Name, State: status.Indexing, Indexed: s.indexed.Load(), Files: s.videos.Load(),
		Batches: s.tally.batches.Load(), Samples: s.tally.samples.Load(), FailedBatches: s.tally.failed.Load(),
		Waited: time.Duration(s.tally.waited.Load()), PrefetchLimit: s.config.PrefetchMiB << 20,
		Remote: status.Remote(s.config.Store.Counts()), Trainers: s.trainers.list(now),
	}
	for _, trainer := range report.Trainers {
		report.Rate += trainer.Rate
	}
	if l := s.loader.Load(); l != nil {
		l.describe(&report)
	}
	report.Finding = s.judge(&report, report.LastError, now)
	failed := s.tally.lastFailure.Load()
	if failed != nil && (report.LastError == nil || failed.Time > report.LastError.Time) {
		report.LastError = failed
	}
	if s.failure.Load() != nil {
		report.State = status.Failed
	}
	return report
}

func (l *Loader) describe(report *status.Dataset) {
	report.State = status.Ready
	report.Videos, report.SkippedVideos, report.ShortVideos = len(l.items), l.Skipped, l.Short
	report.EpochSamples, report.SkippedSamples, report.LastError = l.Samples(), l.SkippedSamples(), l.lastSkip.Load()
	report.Skipped = l.firstSkipped()
	if c, has := l.FrameCacheStats(); has {
		report.FrameCache = &status.FrameCache{
			Hits: c.Hits, Misses: c.Misses, Read: c.Read, Written: c.Written, Used: c.Used, Limit: c.Limit,
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	report.PrefetchBytes = l.used
}
