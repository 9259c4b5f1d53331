package stream

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/location"
)

// Event is a change in a stream's state, in the form in which it is published.
type Event struct {
	Event  string `json:"event"`
	Stream string `json:"stream"`
	Run    string `json:"run"`
	Time   int64  `json:"time_ns"`
	Counts
	Outputs map[string]Counts `json:"outputs,omitempty"`
	Cause   string            `json:"cause,omitempty"`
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

func (s *Stream) announce(name string, cause error) {
	if s.OnEvent == nil {
		return
	}
	event := Event{Event: name, Stream: s.config.Name, Run: s.run, Time: time.Now().UnixNano()}
	event.Counts, event.Outputs = s.counts()
	if cause != nil {
		event.Cause = location.Redact(cause.Error())
	}
	s.OnEvent(event)
}

// reportFormat logs for each output, and makes an event of the first to get there.
func (c *chain) reportFormat(j *job, first bool) {
	message, decoder := "the format changed", "software"
	if first {
		message = "playing"
	}
	if j.In[0].Device != 0 {
		decoder = "nvdec"
	}
	a := c.attempt
	width, height := j.Plan.Format.Upright()
	c.log.Info(message, "source", a.config.Location.String(), "decoder", decoder, "frame", fmt.Sprintf("%dx%d", width, height), "tensor", j.Plan.String())
	for _, advice := range j.Plan.Advice {
		c.log.Warn(advice)
	}

	a.announcing.Lock()
	defer a.announcing.Unlock()
	if a.announced == 0 {
		a.announce("connected", nil)
	} else if j.frame.epoch > a.announced {
		a.announce("format_changed", nil)
	}
	a.announced = max(a.announced, j.frame.epoch)
}

// reportRetry keeps quiet about a cause that only repeats.
func (s *Stream) reportRetry(cause error, wait time.Duration) {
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

func (s *Stream) reportEnd(cause error) {
	total, _ := s.counts()
	if cause != nil {
		s.log.Error("stream failed", "source", s.config.Location.String(), "cause", cause, "messages", total.Published, dropAttr(total.Dropped))
	} else {
		s.log.Info("stream ended", "messages", total.Published, dropAttr(total.Dropped))
	}
	s.announce("ended", cause)
}
