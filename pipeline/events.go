package pipeline

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
)

func (s *Stream) counts() (total status.Counts, named map[string]status.Counts) {
	total.Dropped, named = map[string]int64{}, map[string]status.Counts{}
	for _, o := range s.outputs {
		counts := status.Counts{Published: o.sent.Load(), Dropped: o.drops.totals(), BadReplies: o.badReplies.Load()}
		total.Published += counts.Published
		total.BadReplies += counts.BadReplies
		for reason, frames := range counts.Dropped {
			total.Dropped[reason] += frames
		}
		if o.Label() != "" {
			named[o.Label()] = counts
		}
	}
	return total, named
}

func (s *Stream) announce(event status.Event, cause error) {
	if s.OnEvent == nil {
		return
	}
	event.Counts, event.Outputs = s.counts()
	event.Stream, event.Run, event.Time, event.Received = s.config.Name, s.run, time.Now().UnixNano(), s.received.Load()
	if event.Lease = s.Lease(); cause != nil {
		event.Cause, event.Reason = secret.Hide(cause.Error()), ingest.Reason(cause)
	}
	s.OnEvent(event)
}

// reportFormat logs for each output, and makes an event of the first to get there.
func (c *chain) reportFormat(j *job, first bool) {
	message := "the format changed"
	if first {
		message = "playing"
	}
	a := c.attempt
	width, height := j.Plan.Format.Upright()
	a.journal.write(c.log, slog.LevelInfo, message, "source", a.config.Location.String(), "decoder", j.decoder(), "frame", fmt.Sprintf("%dx%d", width, height), "tensor", j.Plan.String())
	if !c.hasAdvised {
		for _, advice := range j.Plan.Advice {
			c.log.Warn(advice)
		}
	}
	c.hasAdvised = true

	a.announcing.Lock()
	defer a.announcing.Unlock()
	if a.announced == 0 {
		a.playing.Store(true)
		a.announce(status.Event{Event: "connected"}, nil)
	} else if j.frame.epoch > a.announced {
		a.announce(status.Event{Event: "format_changed"}, nil)
	}
	a.announced = max(a.announced, j.frame.epoch)
}

func (s *Stream) reportEnd(cause error) {
	s.journal.flush()
	total, _ := s.counts()
	event, details := status.Event{Event: "ended"}, []any{"messages", total.Published, dropAttr(total.Dropped)}
	if why := s.why.Load(); why != nil {
		event.Stopped, details = *why, append(details, "stopped", *why)
	}
	if cause != nil {
		s.vitals.enter(status.Failed, cause)
		s.log.Error("stream failed", append([]any{"source", s.config.Location.String(), "cause", cause}, details...)...)
	} else {
		s.vitals.enter(status.Ended, nil)
		s.log.Info("stream ended", details...)
	}
	s.announce(event, cause)
}
