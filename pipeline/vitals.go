package pipeline

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/monitor"
)

// vitals is what a stream shows of itself.
type vitals struct {
	mutex       sync.Mutex
	shown       status.Stream // the fields that no counter holds
	monitor     *monitor.Monitor
	history     meter.History
	epoch       int64          // of the format that is shown
	failure     diagnosis.Code // the last
	hasTimedOut bool           // in that, so a silence is no news
	sickness    sickness

	watched    *chain.Output // whose pictures the monitor sees
	nextGlance time.Time
}

func (v *vitals) update(change func()) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	change()
}

// enter notes a state, and its cause if that is a failure.
func (s *Stream) enter(state string, cause error) {
	v, now := &s.vitals, time.Now()
	v.update(func() {
		v.setState(state, now)
		if cause != nil {
			v.failure = s.codeOf(cause)
			v.hasTimedOut = ingest.Reason(cause) == failure.Stalled || errors.Is(cause, failure.ErrNoAnswer)
			v.shown.LastFailure = &status.Failure{
				Cause: secret.Hide(cause.Error()), Reason: ingest.Reason(cause), Title: v.failure.Explain().Title,
				Time: now.UnixNano(),
			}
			v.sickness.note(now, now)
		}
		if state == status.Reconnecting {
			v.shown.Reconnects++
			v.shown.Backlog = 0
		}
	})
}

// resume ends an outage at a sound frame that no output wants, since at a low fps none may for long.
func (v *vitals) resume() {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.shown.State == status.Reconnecting && v.epoch > 0 {
		v.setState(status.Playing, time.Now())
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
