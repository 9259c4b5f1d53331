package pipeline

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/meter"
)

// watched is a stream that never runs. The test works its meters, on the clock of a synctest bubble.
type watched struct {
	*Stream
	t      *testing.T
	played time.Duration
	logged bytes.Buffer
}

// fate is what becomes of an output's frame at a time played.
type fate func(m *meter.Meter, played time.Duration)

func publishedEach(interval time.Duration, otherwise meter.Reason) fate {
	return func(m *meter.Meter, played time.Duration) {
		if played%interval == 0 {
			m.Publish(time.Now().Add(-20 * time.Millisecond))
		} else {
			m.Drop(otherwise, 1)
		}
	}
}

func lost(to meter.Reason) fate { return func(m *meter.Meter, _ time.Duration) { m.Drop(to, 1) } }

func watchStream(t *testing.T, keys string, test func(*watched)) {
	cfg, err := config.Parse("c.yaml", []byte("streams: {s: {source: a.mp4, "+keys+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		streams, err := NewGroup(Options{Options: chain.Options{Executor: r, Sink: r}}).Start(cfg.Streams)
		if err != nil {
			t.Fatal(err)
		}
		w := &watched{Stream: streams[0], t: t}
		w.log = slog.New(slog.NewTextHandler(&w.logged, nil))
		w.play(700 * time.Millisecond)
		w.want(status.Connecting)
		w.played = 0
		w.enter(status.Playing, nil)
		test(w)
	})
}

// play gives a frame to each output that has a fate, ten times a second.
func (w *watched) play(length time.Duration, fates ...fate) {
	const step = 100 * time.Millisecond
	for end := w.played + length; w.played < end; w.played += step {
		for i, each := range fates {
			each(w.outputs[i].Meter, w.played)
		}
		if w.played%watchInterval == 0 {
			w.observe(time.Now())
		}
		time.Sleep(step)
	}
}

func (w *watched) want(health string) status.Stream {
	w.t.Helper()
	report := w.Status()
	if report.Health != health {
		w.t.Fatalf("after %s it is %s, want %s: %+v", w.played, report.Health, health, report)
	}
	return report
}

func ago(nanoseconds int64) time.Duration { return time.Since(time.Unix(0, nanoseconds)) }

func TestARateIsTheOutputsOwnFromTheFirstSeconds(t *testing.T) {
	for keys, c := range map[string]struct {
		interval time.Duration
		between  meter.Reason
		want     float64
	}{
		"fps: 5":                              {200 * time.Millisecond, meter.FPS, 5},
		"fps: 2, outputs: {a: {}, b: {}}":     {500 * time.Millisecond, meter.FPS, 2},
		"fps: 0.1, expect: {min_fps: 0.1}":    {10 * time.Second, meter.FPS, 0.1},
		"fps: 0.03, expect: {max_age: 500ms}": {33300 * time.Millisecond, meter.FPS, 0.03},
		"fps: 10, clip: {frames: 200}":        {20 * time.Second, meter.Clip, 0.05},
	} {
		watchStream(t, keys, func(w *watched) {
			fates := slices.Repeat([]fate{publishedEach(c.interval, c.between)}, len(w.outputs))
			for range 100 {
				w.play(time.Second, fates...)
				s := w.want(status.Sound)
				if o := s.Outputs[0]; s.FPS != c.want || o.FPS != c.want || o.Stale || o.Age != 20 || s.Age != 20 {
					t.Fatalf("%s, after %s: got %+v", keys, w.played, s)
				}
			}
			if drawn := w.Status().History.FPS; slices.Min(drawn) != c.want || slices.Max(drawn) != c.want {
				t.Errorf("%s: the history is %v", keys, drawn)
			}
			w.play(max(4*time.Second, 3*c.interval))
			if s := w.Status(); s.FPS != 0 || !s.Outputs[0].Stale {
				t.Errorf("%s, once frames have stopped: got %+v", keys, s)
			}
		})
	}
}

func TestAnOutputWithNoDetectorAgesBesideASoundOne(t *testing.T) {
	watchStream(t, "outputs: {boxes: {}, frames: {}}", func(w *watched) {
		all := publishedEach(100*time.Millisecond, "")
		w.play(10*time.Second, all, all)
		w.play(75*time.Second, lost(meter.Detector), all)
		s := w.want(status.Sick)
		boxes, frames := s.Outputs[0], s.Outputs[1]
		if !boxes.Stale || boxes.FPS != 0 || ago(boxes.LastFrame) != 75100*time.Millisecond || frames.Stale ||
			frames.FPS != 10 || s.DroppedFPS != 10 || s.Diagnosis.Code != "no_detector" || ago(s.SickSince) != 75*time.Second {
			t.Errorf("got %+v", s)
		}
		w.play(time.Second, all, all)
		if s := w.want(status.Sound); s.Outputs[0].FPS != 10 || s.Outputs[0].Stale || s.SickSince != 0 {
			t.Errorf("a second after its return: got %+v", s)
		}
	})
}

func TestAnOldResultIsCurrentWhileNoNewOneIsDue(t *testing.T) {
	for keys, reason := range map[string]meter.Reason{
		"motion: true": meter.Motion, "keyframes_only: true": meter.Keyframes, "pace: false": "",
	} {
		watchStream(t, keys, func(w *watched) {
			w.play(time.Second, publishedEach(100*time.Millisecond, ""))
			if reason != "" {
				w.play(time.Hour/10, lost(reason))
			} else { // a file that waits for its reader
				w.isFile.Store(true)
				w.play(time.Hour / 10)
			}
			if s := w.want(status.Sound); s.Outputs[0].Stale || s.FPS != 0 {
				t.Errorf("%s: got %+v", keys, s)
			}
		})
	}
}

func TestOnlyFramesThatGiveWayMakeAnOutputOverrun(t *testing.T) {
	watchStream(t, "outputs: {a: {}, b: {}}", func(w *watched) {
		const interval = 200 * time.Millisecond
		w.play(time.Second, publishedEach(interval, meter.Busy), publishedEach(interval, meter.Damaged))
		if s := w.Status(); !s.Outputs[0].IsOverrun || s.Outputs[1].IsOverrun {
			t.Errorf("got %+v", s)
		}
		w.play(7*time.Second, publishedEach(100*time.Millisecond, ""))
		if s := w.Status(); s.Outputs[0].IsOverrun {
			t.Errorf("once it keeps up: got %+v", s)
		}
	})
}

func TestASicknessKeepsItsTimeUntilARecoveryLasts(t *testing.T) {
	watchStream(t, "fps: 10", func(w *watched) {
		all := publishedEach(100*time.Millisecond, "")
		w.play(time.Second, all)
		began := time.Now().UnixNano()
		wantCause := func(code string) {
			t.Helper()
			if s := w.want(status.Sick); s.Diagnosis.Code != code || s.SickSince != began {
				t.Errorf("it has been sick for %s with %+v, want %s and %s", ago(s.SickSince), s.Diagnosis, ago(began), code)
			}
		}
		for range 3 {
			w.play(20*time.Second, lost(meter.Detector))
			wantCause("no_detector")
			w.enter(status.Reconnecting, ingest.ErrStalled)
			w.play(20 * time.Second)
			wantCause("stalled")
			w.enter(status.Reconnecting, ingest.ErrUnauthorized)
			w.play(20 * time.Second)
			wantCause("unauthorized")
			w.enter(status.Playing, nil)
			w.play(10*time.Second, all)
			w.want(status.Sound)
		}
		if steps := strings.Count(w.logged.String(), "next_step="); steps != 3 {
			t.Errorf("the log has %d next steps for three causes:\n%s", steps, &w.logged)
		}
		w.play(10*time.Second, all)
		began = time.Now().UnixNano()
		w.enter(status.Failed, errors.New("it broke"))
		w.play(time.Hour / 10)
		successor := newStream(w.options, w.settings)
		successor.Follow(w.Stream)
		successor.enter(status.Reconnecting, ingest.ErrStalled)
		w.Stream = successor
		wantCause("stalled")
	})
}
