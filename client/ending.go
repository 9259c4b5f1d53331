package client

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// ErrEnded is returned by Next once the streams have ended, with UntilEnd. It names any that were cut short.
var ErrEnded = errors.New("the streams have ended")

const (
	// Events have a connection of their own, so a stream's last messages may come after its end.
	stragglers = 2 * time.Second
	// Under a wildcard, a stream that began together with the others may not have been heard yet.
	latecomers = 500 * time.Millisecond
)

// ending tells when the streams behind a subscription have ended. With a nil one they never do.
type ending struct {
	subjects    []string // where the events that it needs are published
	histories   histories
	hasWildcard bool
	awaited     map[string]bool
	ended       map[string]*Event
	lastEnd     time.Time
}

func newEnding(patterns []string, heard histories) *ending {
	e := &ending{histories: heard, awaited: map[string]bool{}, ended: map[string]*Event{}}
	for _, pattern := range patterns {
		parts := splitSubject(pattern)
		if parts.kind == "batches" || parts.name == "" || isWildcard(parts.name) {
			e.hasWildcard = true
			parts.name = "*"
		} else {
			e.expect(parts.name)
		}
		e.subjects = append(e.subjects, parts.prefix+".events."+parts.name)
	}
	return e
}

func (e *ending) expect(stream string) {
	if e != nil && len(e.awaited) < maxSubjects {
		e.awaited[stream] = true
	}
}

// noteStart forgets the end of an earlier run. That of the same run stays: events have a connection of their own, so
// a stream that fails at once may be heard to end before it is heard to start.
func (e *ending) noteStart(stream, run string) {
	if e == nil || stream == "" {
		return
	}
	e.expect(stream)
	if end := e.ended[stream]; end != nil && end.Run != run {
		delete(e.ended, stream)
	} else if end != nil {
		e.lastEnd = time.Now()
	}
}

// note takes a stream that is changed or moved to carry on in another run.
func (e *ending) note(event *Event) {
	before := e.ended[event.Stream]
	switch {
	case event.Event == "ended" && event.Stopped != "changed" && event.Stopped != "moved":
		if len(e.ended) < maxSubjects {
			e.ended[event.Stream] = event
		}
		if e.awaited[event.Stream] {
			e.lastEnd = time.Now()
		}
	case before != nil && before.Run != event.Run:
		delete(e.ended, event.Stream)
	}
}

// abandon ends the streams behind a subject whose file has gone on without the reader, unless their end is known.
func (e *ending) abandon(subject string) {
	if e == nil {
		return
	}
	const cause = "this reader was away for too long, and the file ended without it"
	parts := splitSubject(subject)
	for stream := range e.awaited {
		if e.ended[stream] == nil && (parts.kind == "batches" || stream == parts.name) {
			e.note(&Event{Event: "ended", Stream: stream, Cause: cause})
		}
	}
}

// timeLeft returns how long to wait for more, once every stream has ended.
func (e *ending) timeLeft() (left time.Duration, haveEnded bool) {
	if e == nil || len(e.awaited) == 0 {
		return 0, false
	}
	for stream := range e.awaited {
		if e.ended[stream] == nil {
			return 0, false
		}
	}
	var patience time.Duration
	if e.countMissing() > 0 {
		patience = stragglers
	} else if e.hasWildcard {
		patience = latecomers
	}
	return max(patience-time.Since(e.lastEnd), 0), true
}

// verdict returns ErrEnded, with the causes of the streams that failed or were stopped.
func (e *ending) verdict() error {
	err := ErrEnded
	for _, stream := range slices.Sorted(maps.Keys(e.awaited)) {
		if event := e.ended[stream]; event.Cause != "" {
			err = fmt.Errorf("%w; %s failed: %s", err, stream, event.Cause)
		} else if event.Stopped != "" {
			err = fmt.Errorf("%w; %s was stopped before its end: %s", err, stream, event.Stopped)
		}
	}
	return err
}

// countMissing returns how many of the last messages have not come.
func (e *ending) countMissing() (missing uint64) {
	for subject, heard := range e.histories {
		parts := splitSubject(subject)
		event := e.ended[parts.name]
		if parts.kind == "batches" || event == nil || heard.find(event.Run) == nil {
			continue
		}
		published := event.Published
		if len(event.Outputs) > 0 { // that was their sum
			published = event.Outputs[parts.output].Published
		}
		missing += published - min(published, heard.find(event.Run).next)
	}
	return missing
}
