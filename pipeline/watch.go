package pipeline

import (
	"log/slog"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/settings"
)

const watchInterval = 500 * time.Millisecond

// Expect changes what is expected of a stream while it runs.
func (s *Stream) Expect(expect settings.Expect) {
	s.vitals.update(func() { s.vitals.monitor.Expect(expect) })
}

// watch keeps the history and judges the stream, until the function that it returns is called.
func (s *Stream) watch() (stop func()) {
	if s.options.Export {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(watchInterval); ; {
			s.observe(time.Now())
			select {
			case <-ticks:
			case done <- struct{}{}:
				return
			}
		}
	}()
	return func() { <-done }
}

func (s *Stream) observe(now time.Time) {
	v, flows := &s.vitals, s.flows()
	var changed []status.Expectation
	v.update(func() {
		if v.shown.State != status.Starting { // connecting has a limit of its own
			changed = v.monitor.Judge(now, flows)
		}
	})
	for _, verdict := range changed {
		s.reportVerdict(verdict, now)
	}
	report, isNews := s.assess(now), false
	v.update(func() {
		v.history.Add(now, flows, report.FPS)
		isNews = report.Diagnosis != nil && v.sickness.isNews(report.Diagnosis.Code)
	})
	if isNews {
		details := append([]any{"problem", report.Problem}, diagnosis.LogDetails(report.Diagnosis)...)
		s.journal.Write(s.log, slog.LevelWarn, diagnosis.LogMessage, details...)
	}
}

// flows returns each output's. A file waits for its slowest output, so all of them share its decoding and their time.
func (s *Stream) flows() []meter.Flow {
	flows := make([]meter.Flow, len(s.outputs))
	var spent [meter.Culprits]time.Duration
	s.vitals.update(func() { spent[meter.CPU] = s.vitals.shown.Decoding.Total })
	for i, o := range s.outputs {
		flows[i] = o.Meter.Flow()
		for part, took := range flows[i].Spent {
			spent[part] += took
		}
	}
	if s.isFile.Load() {
		for i := range flows {
			flows[i].IsFile, flows[i].Spent = true, spent
		}
	}
	return flows
}

func (s *Stream) reportVerdict(verdict status.Expectation, now time.Time) {
	if verdict.Breach != "" {
		s.journal.Write(s.log, slog.LevelWarn, "an expectation is breached", "expect", verdict.Key, "cause", verdict.Breach)
		s.announce(status.Event{Event: "breached", Expect: verdict.Key, Cause: verdict.Breach}, nil)
		return
	}
	lasted := now.Sub(time.Unix(0, verdict.Since)).Round(time.Second)
	s.journal.Write(s.log, slog.LevelInfo, "the breach is over", "expect", verdict.Key, "after", lasted)
	s.announce(status.Event{Event: "recovered", Expect: verdict.Key}, nil)
}
