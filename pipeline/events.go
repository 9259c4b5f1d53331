package pipeline

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/meter"
)

func (s *Stream) counts() (total status.Counts, named map[string]status.Counts) {
	total.Dropped, named = map[string]int64{}, map[string]status.Counts{}
	for _, o := range s.outputs {
		counts := o.Meter.Counts()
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
	if s.options.OnEvent == nil {
		return
	}
	event.Counts, event.Outputs = s.counts()
	if event.Event == "ended" {
		s.closeStays(&event)
	}
	event.Stream, event.Run, event.Lease = s.settings.Name, s.run, s.Lease()
	event.Time, event.Received = time.Now().UnixNano(), s.received.Load()
	if cause != nil {
		event.Cause, event.Reason = secret.Hide(cause.Error()), ingest.Reason(cause)
	}
	s.options.OnEvent(event)
}

// formats is what has been told of the source's connections and formats.
type formats struct {
	mutex     sync.Mutex
	logged    map[*chain.Output]mark
	announced mark
}

type mark struct{ connection, epoch int64 }

func (f *formats) hasPassed(connection int64) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.announced.connection == connection
}

// notePassed logs a new connection or format for each output, and makes an event of the first to get there.
func (s *Stream) notePassed(o *chain.Output, frame chain.Frame, bound *plan.Plan) {
	if s.OnSent != nil {
		total, _ := s.counts()
		s.OnSent(total.Published, frame.Progress)
	}
	f, now := &s.formats, mark{frame.Connection, frame.Epoch}
	f.mutex.Lock()
	logged, announced := f.logged[o], f.announced
	// A clip may get here after the first frames of a later format.
	isNews := now.epoch > logged.epoch && now.connection == s.connection.Load()
	if isNews {
		f.logged[o] = now
		f.announced = mark{now.connection, max(now.epoch, announced.epoch)}
	}
	f.mutex.Unlock()
	if !isNews {
		return
	}

	message := "the format changed"
	if now.connection != logged.connection {
		message = "playing"
	}
	tensor := o.Row(bound).Describe(len(bound.Rows))
	s.journal.Write(o.Log(), slog.LevelInfo, message,
		"source", s.settings.Location.String(), "decoder", decoderOf(frame), "frame", sizeOf(frame), "tensor", tensor)
	if logged == (mark{}) {
		for _, advice := range bound.Advice {
			o.Log().Warn(advice)
		}
	}
	if now.connection != announced.connection {
		s.announce(status.Event{Event: "connected"}, nil)
	} else if now.epoch > announced.epoch {
		s.announce(status.Event{Event: "format_changed"}, nil)
	}
}

func decoderOf(frame chain.Frame) string {
	if frame.Planes[0].Device != 0 {
		return "nvdec"
	}
	return "software"
}

func sizeOf(frame chain.Frame) string {
	width, height := frame.Format.Upright()
	return fmt.Sprintf("%dx%d", width, height)
}

func (s *Stream) reportEnd(cause error, why *string) {
	s.journal.Flush()
	total, _ := s.counts()
	event := status.Event{Event: "ended"}
	details := []any{"messages", total.Published, meter.Attr(total.Dropped)}
	if why != nil {
		event.Stopped = *why
		details = append(details, "stopped", *why)
	}
	if cause != nil {
		s.enter(status.Failed, cause)
		if !s.options.Export {
			details = append(details, "next_step", diagnosis.OfStopped(s.codeOf(cause).Explain().NextStep).NextStep)
		}
		s.log.Error("stream failed", append([]any{"source", s.settings.Location.String(), "cause", cause}, details...)...)
	} else {
		s.enter(status.Ended, nil)
		s.log.Info("stream ended", details...)
	}
	s.announce(event, cause)
}
