package pipeline

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/monitor"
	"github.com/streamd-io/streamd/pipeline/settings"
)

const watchInterval = 500 * time.Millisecond

// Expect changes what is expected of a stream while it runs.
func (s *Stream) Expect(expect settings.Expect) {
	s.vitals.update(func() { s.vitals.monitor.Expect(expect) })
}

// watch keeps the history and judges the stream, until the function that it returns is called.
func (s *Stream) watch() (stop func()) {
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
	flows := make([]monitor.Flow, len(s.outputs))
	for i, o := range s.outputs {
		flows[i] = o.meter.flow()
	}
	var changed []status.Expectation
	s.vitals.update(func() {
		if s.vitals.history.isDue(now) {
			s.vitals.history.add(s.tally(now, flows))
		}
		if s.vitals.shown.State != status.Starting { // connecting has a limit of its own
			changed = s.vitals.monitor.Judge(now, flows)
		}
	})
	for _, verdict := range changed {
		s.reportVerdict(verdict, now)
	}
}

func (s *Stream) tally(now time.Time, flows []monitor.Flow) tally {
	t := tally{at: now}
	for i, o := range s.outputs {
		t.published, t.age = t.published+int64(flows[i].Count), t.age+flows[i].Age
		for reason, frames := range o.drops.totals() {
			if isLoss(reason) {
				t.dropped += frames
			}
		}
	}
	return t
}

func (s *Stream) reportVerdict(verdict status.Expectation, now time.Time) {
	if verdict.Breach != "" {
		s.journal.write(s.log, slog.LevelWarn, "an expectation is breached", "expect", verdict.Key, "cause", verdict.Breach)
		s.announce(status.Event{Event: "breached", Expect: verdict.Key, Cause: verdict.Breach}, nil)
		return
	}
	s.journal.write(s.log, slog.LevelInfo, "the breach is over", "expect", verdict.Key, "after", now.Sub(time.Unix(0, verdict.Since)).Round(time.Second))
	s.announce(status.Event{Event: "recovered", Expect: verdict.Key}, nil)
}

// glance shows the monitor a finished picture now and then. At even intervals, a scene that repeats could seem frozen.
func (c *chain) glance(p *picture) {
	s, now, wanted := c.stream, time.Now(), false
	if c.output != s.watched || now.Before(c.nextGlance) {
		return
	}
	c.nextGlance = now.Add(watchInterval/2 + rand.N(watchInterval))
	if s.vitals.update(func() { wanted = s.vitals.monitor.WantsPictures() }); wanted {
		glance := monitor.Look(p.plan, p.buffer.Data(), c.levels())
		s.vitals.update(func() { s.vitals.monitor.See(glance, now) })
	}
}
