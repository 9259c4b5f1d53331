package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/monitor"
)

// vitals is what a stream shows of itself.
type vitals struct {
	mutex   sync.Mutex
	shown   status.Stream // the fields that no counter holds
	monitor *monitor.Monitor
	history history
}

func (v *vitals) update(change func()) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	change()
}

// enter notes a state, and its cause if that is a failure.
func (v *vitals) enter(state string, cause error) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	now := time.Now()
	if v.shown.State != state {
		v.shown.State, v.shown.Since = state, now.UnixNano()
	}
	if cause != nil {
		v.shown.LastFailure = &status.Failure{Cause: secret.Hide(cause.Error()), Reason: ingest.Reason(cause), Time: now.UnixNano()}
	}
	switch state {
	case status.Reconnecting:
		v.shown.Reconnects, v.shown.Backlog = v.shown.Reconnects+1, 0
	case status.Playing:
		v.monitor.Resume(now)
	}
}

func (v *vitals) decoded(took time.Duration, frames, backlog int) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.shown.Decoding = status.Timing{Count: v.shown.Decoding.Count + uint64(frames), Total: v.shown.Decoding.Total + took}
	v.shown.Backlog = backlog
}

// show tells of a new format as soon as it has made a tensor, since sending that may wait for long.
func (c *chain) show(j *job) {
	v := &c.stream.vitals
	width, height := j.Plan.Format.Upright()
	v.update(func() { v.shown.Frame, v.shown.Decoder = fmt.Sprintf("%dx%d", width, height), j.decoder() })
	c.attempt.hasTensor.Do(func() { v.enter(status.Playing, nil) })
}

// HasStarted reports whether the stream has passed a frame or met a failure.
func (s *Stream) HasStarted() (started bool) {
	s.vitals.update(func() { started = s.vitals.shown.State != status.Starting })
	return started
}

// Status returns the stream's state and counts. Its subjects have no prefix.
func (s *Stream) Status() (report status.Stream) {
	s.vitals.update(func() {
		report = s.vitals.shown
		if report.History = s.vitals.history.counts(); report.State != status.Ended && report.State != status.Failed {
			report.Expectations = s.vitals.monitor.Verdicts()
			report.FPS, report.Age = s.vitals.history.recent()
		}
	})
	report.Name, report.Source, report.Run, report.Received = s.config.Name, s.config.Location.String(), s.run, s.received.Load()
	blockage := ""
	for _, o := range s.outputs {
		if report.State == status.Playing {
			blockage = cmp.Or(blockage, o.Named(o.drops.blockage()))
		}
		report.Outputs = append(report.Outputs, o.status())
		if last := o.meter.lastPublished(); !last.IsZero() {
			report.LastFrame = max(report.LastFrame, last.UnixNano())
		}
	}
	report.Problem = cmp.Or(failureOf(&report), blockage, breachOf(&report))
	return report
}

func failureOf(report *status.Stream) string {
	if report.State == status.Reconnecting || report.State == status.Failed {
		return report.LastFailure.Cause
	}
	return ""
}

func breachOf(report *status.Stream) string {
	if i := slices.IndexFunc(report.Expectations, func(e status.Expectation) bool { return e.Breach != "" }); i >= 0 {
		return report.Expectations[i].Breach
	}
	return ""
}
