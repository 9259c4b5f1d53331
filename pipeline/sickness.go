package pipeline

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/chain"
)

const filePatience = 50 * time.Millisecond

// sickness is a stream's latest row of problems, with no lasting recovery between them.
type sickness struct {
	since, seen time.Time
	logged      []string // the codes whose next step the log has had
}

// note takes a problem that has lasted from began until now, and returns when the sickness began.
func (s *sickness) note(began, now time.Time) time.Time {
	if s.since.IsZero() || began.Sub(s.seen) >= status.LastingRecovery {
		*s = sickness{since: began}
	}
	s.seen = now
	return s.since
}

// isNews is true once for each cause in a sickness.
func (s *sickness) isNews(code string) bool {
	if slices.Contains(s.logged, code) {
		return false
	}
	s.logged = append(s.logged, code)
	return true
}

// Follow has a stream carry on the sickness of the one that it replaces, in case the change has cured nothing.
func (s *Stream) Follow(before *Stream) {
	before.assess(time.Now())
	var last sickness
	before.vitals.update(func() { last = before.vitals.sickness })
	s.vitals.update(func() { s.vitals.sickness = sickness{since: last.since, seen: last.seen} })
}

// codeOf names the cause of a failure, be it the source's or an output's.
func (s *Stream) codeOf(cause error) diagnosis.Code {
	isOfOutput := func(o *chain.Output) bool { return o.Err() != nil && errors.Is(cause, o.Err()) }
	reason, kind := ingest.Reason(cause), s.settings.Location.Kind
	isLocal := kind == location.File || kind == location.Camera
	switch {
	case isLost(cause) || slices.ContainsFunc(s.outputs, isOfOutput):
		return chain.CodeOf(cause)
	case isLocal && reason == failure.NotFound:
		return diagnosis.MissingFile
	case isLocal && reason == failure.Forbidden:
		return diagnosis.UnreadableFile
	default:
		return diagnosis.Code(reason)
	}
}

// fileWatch looks for a file, and lets no network mount that hangs hold a report up.
type fileWatch struct{ isLooking, wasThere atomic.Bool }

func (w *fileWatch) isThere(path string) bool {
	if w.isLooking.Swap(true) {
		return w.wasThere.Load()
	}
	done := make(chan struct{})
	go func() {
		info, err := os.Stat(path)
		w.wasThere.Store(err == nil && !info.IsDir())
		w.isLooking.Store(false)
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(filePatience):
	}
	return w.wasThere.Load()
}
