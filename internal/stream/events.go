package stream

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/status"
)

// Event is a change in a stream's state, in the form in which it is published.
type Event struct {
	Event  string `json:"event"`
	Stream string `json:"stream"`
	Run    string `json:"run"`
	Time   int64  `json:"time_ns"`
	// Node and Lease are set in a cluster.
	Node  string `json:"node,omitempty"`
	Lease uint64 `json:"lease,omitempty"`
	// Received counts the source's frames. Each output publishes or drops every one.
	Received int64 `json:"received"`
	Counts
	Outputs map[string]Counts `json:"outputs,omitempty"`
	Cause   string            `json:"cause,omitempty"`
	Reason  string            `json:"reason,omitempty"`  // the cause in one word
	Expect  string            `json:"expect,omitempty"`  // the key that is breached, or no longer
	Stopped string            `json:"stopped,omitempty"` // why the daemon ended the stream
	// Failures counts the attempts since a frame last got through.
	Failures int   `json:"failures,omitempty"`
	RetryIn  int64 `json:"retry_in_ms,omitempty"`
}

// Counts says what became of an output's frames, or adds that up for a stream.
type Counts struct {
	Published uint64           `json:"published"`
	Dropped   map[string]int64 `json:"dropped"`
	// BadReplies counts the answers of detectors that could not be used, those to a frame that was sent again too.
	BadReplies int64 `json:"bad_replies,omitempty"`
}

func (s *Stream) counts() (total Counts, named map[string]Counts) {
	total.Dropped, named = map[string]int64{}, map[string]Counts{}
	for _, o := range s.outputs {
		counts := Counts{o.sent.Load(), o.drops.totals(), o.badReplies.Load()}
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

func (s *Stream) announce(event Event, cause error) {
	if s.OnEvent == nil {
		return
	}
	event.Counts, event.Outputs = s.counts()
	event.Stream, event.Run, event.Time, event.Received = s.config.Name, s.run, time.Now().UnixNano(), s.received.Load()
	if event.Lease = s.Lease(); cause != nil {
		event.Cause, event.Reason = location.HideURLs(cause.Error()), ingest.Reason(cause)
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
		a.announce(Event{Event: "connected"}, nil)
	} else if j.frame.epoch > a.announced {
		a.announce(Event{Event: "format_changed"}, nil)
	}
	a.announced = max(a.announced, j.frame.epoch)
}

func (s *Stream) reportEnd(cause error) {
	s.journal.flush()
	total, _ := s.counts()
	event, details := Event{Event: "ended"}, []any{"messages", total.Published, dropAttr(total.Dropped)}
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
