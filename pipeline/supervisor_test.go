package pipeline

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/rtsp"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/test/testmedia"
)

// bareStream has no source, and keeps its events and its log.
func bareStream() (s *Stream, events *[]status.Event, log *bytes.Buffer) {
	events, log = &[]status.Event{}, &bytes.Buffer{}
	s = newStream(&Options{OnEvent: func(e status.Event) { *events = append(*events, e) }}, settings.Stream{})
	s.log = slog.New(slog.NewTextHandler(log, nil))
	return s, events, log
}

func TestADayOfFailuresIsRetriedPromptlyAndSummarised(t *testing.T) {
	stream, events, log := bareStream()
	s, start := newSupervisor(stream), time.Now()
	waits := map[time.Duration]bool{}
	for now := start; now.Sub(start) < 24*time.Hour; {
		wait := s.fail(errors.New("connection refused"), now)
		now = now.Add(wait)
		waits[wait] = true
		if wait > 2250*time.Millisecond+1 || wait < 100*time.Millisecond {
			t.Fatalf("it waits for %s", wait)
		}
	}
	last := (*events)[len(*events)-1]
	lines := strings.Count(log.String(), "\n")
	if lines != len(*events) || lines < 24 || lines > 32 || last.Failures < 40000 || len(waits) < 1000 {
		t.Errorf("%d lines, %d events and %d different waits; the last is %+v", lines, len(*events), len(waits), last)
	}
}

func TestAWrongPasswordIsRetriedEverMoreSlowly(t *testing.T) {
	stream, events, _ := bareStream()
	s := newSupervisor(stream)
	var minutes []float64
	for range 6 {
		minutes = append(minutes, s.fail(ingest.ErrUnauthorized, time.Now()).Minutes())
	}
	first := (*events)[0]
	if !slices.Equal(minutes, []float64{1, 2, 4, 8, 10, 10}) || first.Reason != "unauthorized" || first.RetryIn != 60000 {
		t.Errorf("it waits %v minutes, and says %+v", minutes, *events)
	}
}

func TestACameraThatKeepsHangingUpOnTheLoginIsSpared(t *testing.T) {
	stream, _, _ := bareStream()
	s, hangUp := newSupervisor(stream), rtsp.ErrHungUpOnLogin
	var minutes []int
	for _, cause := range []error{hangUp, hangUp, ingest.ErrStalled, hangUp, hangUp, hangUp, hangUp} {
		minutes = append(minutes, int(s.fail(cause, time.Now()).Minutes()))
	}
	if !slices.Equal(minutes, []int{0, 0, 0, 0, 0, 1, 2}) {
		t.Errorf("it waits %v minutes", minutes)
	}
}

func TestAnOutageIsToldInEventsAndFilledWithNothing(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	r := newRig(t).start(camera.URL, func(c *settings.Stream) {
		c.StallTimeout, c.StartTimeout = time.Second, time.Minute
	})
	want := func(name, reason string) {
		t.Helper()
		event := <-r.events
		if event.Event != name || event.Reason != reason {
			t.Fatalf("got %+v, want %s", event, name)
		}
	}
	camera.Viewer()
	camera.Set(testmedia.Frozen) // for the next connection, however soon that comes
	camera.Send(7, 10)
	r.until(10)
	want("connected", "")
	want("stalled", "stalled")
	want("reconnecting", "stalled")
	camera.Set(testmedia.Down)
	want("reconnecting", "disconnected")
	camera.Set(testmedia.Up)
	camera.Viewer()
	camera.Send(20, 20)
	if got := r.until(20); len(got) != 1 {
		t.Errorf("after the outage came %v", got)
	}
	want("connected", "")
	r.stop()
	if end := r.event("ended"); end.Received != 5 || end.Published != 2 || end.Dropped["damaged"] != 3 {
		t.Errorf("got %+v", end)
	}
}

func TestDamagedFramesArePublishedMarkedIfAsked(t *testing.T) {
	clock := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	camera := (&testmedia.Camera{Clock: clock}).Start(t)
	r := newRig(t).start(camera.URL, func(c *settings.Stream) { c.Damaged = "publish" })
	camera.Viewer()
	for n := range 12 {
		camera.Send(n, n, 3)
		if n == 3 {
			continue
		}
		sample := (<-r.messages).Samples[0]
		taken := time.Unix(0, sample.Camera).Sub(clock).Round(time.Millisecond)
		isOnTime := n == 0 || taken == time.Duration(n)*100*time.Millisecond
		if sample.Index != int64(n) || sample.Damaged != (n > 3 && n < 10) || !isOnTime {
			t.Errorf("frame %d is %+v", n, sample)
		}
	}
}
