package stream

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/plan"
)

// Event is a change in a stream's state, in the form in which it is published.
type Event struct {
	Event     string           `json:"event"`
	Stream    string           `json:"stream"`
	Run       string           `json:"run"`
	Time      int64            `json:"time_ns"`
	Published uint64           `json:"published"`
	Dropped   map[string]int64 `json:"dropped"`
	Cause     string           `json:"cause,omitempty"`
}

func (s *stream) announce(name string, cause error) {
	if s.OnEvent == nil {
		return
	}
	event := Event{Event: name, Stream: s.config.Name, Run: s.run, Time: time.Now().UnixNano(), Published: s.sent, Dropped: s.drops.totals()}
	if cause != nil {
		event.Cause = location.Redact(cause.Error())
	}
	s.OnEvent(event)
}

func (s *stream) reportFormat(bound *plan.Plan, first bool) {
	event, message := "format_changed", "the format changed"
	if first {
		event, message = "connected", "playing"
	}
	width, height := bound.Format.Upright()
	s.log.Info(message, "source", s.config.Location.String(), "frame", fmt.Sprintf("%dx%d", width, height), "tensor", bound.Output().String())
	s.announce(event, nil)
	s.lastCause = ""
}

// reportRetry keeps quiet about a cause that only repeats.
func (s *stream) reportRetry(cause error, wait time.Duration) {
	// Each connection fails from another local port.
	var network *net.OpError
	summary := cause.Error()
	if errors.As(cause, &network) {
		summary = network.Err.Error()
	}
	if summary == s.lastCause {
		return
	}
	s.lastCause = summary
	if errors.Is(cause, ingest.ErrStalled) {
		s.announce("stalled", cause)
	}
	s.log.Warn("trying again", "source", s.config.Location.String(), "cause", cause, "in", wait.Round(time.Millisecond))
	s.announce("reconnecting", cause)
}

func (s *stream) reportEnd(cause error) {
	if cause != nil {
		s.log.Error("stream failed", "source", s.config.Location.String(), "cause", cause, "messages", s.sent, dropAttr(s.drops.totals()))
	} else {
		s.log.Info("stream ended", "messages", s.sent, dropAttr(s.drops.totals()))
	}
	s.announce("ended", cause)
}
