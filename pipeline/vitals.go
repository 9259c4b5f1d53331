package pipeline

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/monitor"
)

// vitals is what a stream shows of itself.
type vitals struct {
	mutex   sync.Mutex
	shown   status.Stream // the fields that no counter holds
	monitor *monitor.Monitor
	history meter.History
	epoch   int64 // of the format that is shown

	watched    *chain.Output // whose pictures the monitor sees
	nextGlance time.Time
}

func (v *vitals) update(change func()) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	change()
}

// enter notes a state, and its cause if that is a failure.
func (v *vitals) enter(state string, cause error) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	now := time.Now()
	v.setState(state, now)
	if cause != nil {
		text := secret.Hide(cause.Error())
		v.shown.LastFailure = &status.Failure{Cause: text, Reason: ingest.Reason(cause), Time: now.UnixNano()}
	}
	if state == status.Reconnecting {
		v.shown.Reconnects++
		v.shown.Backlog = 0
	}
}

func (v *vitals) setState(state string, now time.Time) {
	if v.shown.State == state {
		return
	}
	v.shown.State, v.shown.Since = state, now.UnixNano()
	if state == status.Playing {
		v.monitor.Resume(now)
	}
}

func (v *vitals) decoded(took time.Duration, frames, backlog int) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.shown.Decoding.Count += uint64(frames)
	v.shown.Decoding.Total += took
	v.shown.Backlog = backlog
}

// noteClient takes why FFmpeg's RTSP client has taken over, or nil once ours is back.
func (s *Stream) noteClient(because error) {
	text := ""
	if because == nil {
		s.journal.Write(s.log, slog.LevelInfo, "playing through our own RTSP client again")
	} else {
		text = secret.Hide(because.Error())
		const message = "playing through FFmpeg's RTSP client, which delays each frame until the next"
		s.journal.Write(s.log, slog.LevelWarn, message, "because", text)
	}
	s.vitals.update(func() { s.vitals.shown.Fallback = text })
}

// seeImage shows a new connection or format, and now and then gives the monitor a glance.
func (s *Stream) seeImage(o *chain.Output, frame chain.Frame, bound *plan.Plan, image []byte) {
	v, now := &s.vitals, time.Now()
	wantsGlance := false
	v.update(func() {
		if frame.Epoch > v.epoch && frame.Connection == s.connection.Load() {
			v.epoch = frame.Epoch
			v.shown.Frame, v.shown.Decoder = sizeOf(frame), decoderOf(frame)
			v.setState(status.Playing, now)
		}
		wantsGlance = o == v.watched && !now.Before(v.nextGlance) && v.monitor.WantsPictures()
		if wantsGlance { // at even intervals, a scene that repeats could seem frozen
			v.nextGlance = now.Add(watchInterval/2 + rand.N(watchInterval))
		}
	})
	if !wantsGlance {
		return
	}
	if image, err := plan.OnHost(o.Executor, image); err == nil { // the next pass will tell what is wrong with the GPU
		black, white := o.Levels()
		glance := monitor.Look(bound, image, monitor.Levels{Black: black, White: white})
		v.update(func() { v.monitor.See(glance, now) })
	}
}

// HasStarted reports whether the stream has passed a frame or met a failure.
func (s *Stream) HasStarted() (started bool) {
	s.vitals.update(func() { started = s.vitals.shown.State != status.Starting })
	return started
}

// Status returns the stream's state and counts. Its subjects have no prefix.
func (s *Stream) Status() (report status.Stream) {
	s.vitals.update(func() {
		report = s.vitals.shown
		report.History = s.vitals.history.Counts()
		if report.State != status.Ended && report.State != status.Failed {
			report.Expectations = s.vitals.monitor.Verdicts()
			report.FPS, report.Age = s.vitals.history.Recent()
		}
	})
	report.Name, report.Source = s.settings.Name, s.settings.Location.String()
	report.Run, report.Received, report.Asleep = s.run, s.received.Load(), s.isAsleep.Load()
	report.Problem = failureOf(&report)
	for _, o := range s.outputs {
		output := o.Status()
		output.Lines, output.Areas = o.Meter.Zones(o.Pipeline.Outlines(), &report)
		output.Problem = secret.Hide(output.Problem)
		if report.State != status.Playing && o.Err() == nil {
			output.Problem = "" // it is of the past
		}
		report.Problem = cmp.Or(report.Problem, o.Named(output.Problem))
		report.Outputs = append(report.Outputs, output)
		if !output.LastFrame.IsZero() {
			report.LastFrame = max(report.LastFrame, output.LastFrame.UnixNano())
		}
	}
	report.Problem = cmp.Or(report.Problem, breachOf(&report))
	return report
}

func failureOf(report *status.Stream) string {
	if report.State == status.Reconnecting || report.State == status.Failed {
		return report.LastFailure.Cause
	}
	return ""
}

func breachOf(report *status.Stream) string {
	for _, expectation := range report.Expectations {
		if expectation.Breach != "" {
			return expectation.Breach
		}
	}
	return ""
}
