package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/tensor"
)

// sleeper is a feeder's answers to a source that decodes only the keyframes of a still scene.
type sleeper struct{ *feeder }

// canSleep reports whether every output has motion's idle, and nothing needs all the frames. It logs what does.
func (f *feeder) canSleep() bool {
	hasIdle := func(o *chain.Output) bool { return o.Motion != nil && o.Motion.Idle != nil }
	if !slices.ContainsFunc(f.outputs, hasIdle) || f.settings.KeyframesOnly {
		return false
	}
	obstacle := ""
	for _, o := range f.outputs {
		switch {
		case f.settings.DecodeAll:
			obstacle = "it has decode_all"
		case !hasIdle(o):
			obstacle = o.Named("this output has no idle")
		case o.Clip != nil:
			obstacle = o.Named("a clip needs the frames before a change too")
		case o.Batch != nil && o.Tracks() && f.options.Export: // which cannot wait for a batch, and must repeat
			obstacle = o.Named("an export knows the tracks of a batch too late")
		}
	}
	if obstacle != "" && f.source == nil {
		f.log.Warn("motion's idle saves no decoding on this stream", "because", obstacle)
	}
	return obstacle == ""
}

func (s sleeper) MaySleep(ctx context.Context, played time.Duration) bool {
	canWait := !s.isLive() || s.options.Export
	for i, o := range s.outputs {
		if s.isCatchingUp() || s.isPublished(i, s.next) || !o.IsQuiet(played) {
			return false
		}
		if canWait && !o.IsIdle() && o.Tracks() { // so that the same video gives the same frames
			s.awaitOutput(ctx, o)
		}
		if o.HasLiveTrack() {
			return false
		}
	}
	return true
}

func (s sleeper) Rest() {
	s.isAsleep.Store(true)
	for _, o := range s.outputs {
		o.Meter.Rest()
	}
}

func (s sleeper) IsStill(keyframe *tensor.Frame) (bool, error) {
	sketch, err := s.sketcher(keyframe)()
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(s.outputs, func(o *chain.Output) bool { return o.SeesChange(sketch) }), nil
}

// Skip leaves each output's 1/fps open, so that the keyframe can be its heartbeat.
func (s sleeper) Skip(index int64, before, played time.Duration) {
	if s.isRepeat(index) {
		return
	}
	s.moveOn(index)
	s.received.Add(1)
	for _, o := range s.outputs {
		o.Skip()
		if o.IsDue(before, played) {
			o.Meter.DropRested(meter.Motion)
		} else {
			o.Meter.DropRested(meter.FPS)
		}
	}
}

func (s sleeper) Wake(within time.Duration) {
	s.isAsleep.Store(false)
	for _, o := range s.outputs {
		o.Wake(within)
	}
}
