package ingest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

const (
	// Two routes are compared over this many frames, or for StallTimeout if that ends sooner.
	trialFrames = 50
	trialPoll   = 20 * time.Millisecond
	// clearLead is by how much a worse route's share of whole frames must be higher for it to take over.
	clearLead = 0.4
	// slightLead is by how much it may be higher for a better route to take over all the same.
	slightLead = 0.1
	// maxPatiences is how long a keyframe is waited for with no trial. It leaves a third of StartTimeout for those.
	maxPatiences = 4
)

// patience is how long a route may show nothing before another is tried beside it. All get a turn within StartTimeout.
func (o *Options) patience() time.Duration { return o.StartTimeout / 6 }

// trial is a second connection to a camera, whose frames are only counted.
type trial struct {
	*tally
	began time.Time
	ended atomic.Bool
	err   error // once it has ended
	stop  func()
}

func (s *Source) startTrial(ctx context.Context, by *route) *trial {
	t := &trial{tally: newTally(), began: time.Now()}
	o := s.options
	o.KeepDamaged, o.NVDEC, o.OnKeyframe, o.OnDecode, o.Log = false, nil, nil, nil, slog.New(slog.DiscardHandler)
	o.OnDrop, o.OnSkip, o.Pulse = func(int64, bool) {}, func(int64, bool) {}, nil
	second := &Source{options: o, input: s.input, live: true, route: by, tally: t.tally}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		t.err = (&playback{source: second, inspect: func(av.Frame, av.Tag) {}}).run(ctx)
		t.ended.Store(true)
	})
	t.stop = func() {
		cancel()
		running.Wait()
	}
	return t
}

// await reports whether a condition has come true before the trial or its context has ended.
func (t *trial) await(ctx context.Context, holds func() bool) bool {
	poll := time.NewTicker(trialPoll)
	defer poll.Stop()
	for !holds() {
		if t.ended.Load() || ctx.Err() != nil {
			return false
		}
		<-poll.C
	}
	return true
}

type outcome int

const (
	noBetter outcome = iota
	better
	notAdmitted
	loginRefused
)

// awaitPicture returns better once the trial has a clean picture. It gives up once isNeedless holds.
func (t *trial) awaitPicture(ctx context.Context, o *Options, isNeedless func() bool) outcome {
	isSilent := func() bool { return !t.hasPackets() && time.Since(t.began) > o.patience() }
	t.await(ctx, func() bool { return t.score().whole > 0 || isSilent() || isNeedless() })
	switch {
	case t.score().whole > 0:
		return better
	case !t.ended.Load() || t.hasPackets() || ctx.Err() != nil:
		return noBetter
	case errors.Is(t.err, ErrUnauthorized):
		return loginRefused
	default:
		return notAdmitted
	}
}

// compare takes a route to weigh against the connection, which has had a picture.
func (w *referee) compare(ctx context.Context, other *route) outcome {
	return inTurn(ctx, comparisons, func() outcome { return w.weigh(ctx, other) })
}

func (w *referee) weigh(ctx context.Context, other *route) outcome {
	s, r := w.source, w.source.router
	t := s.startTrial(ctx, other)
	defer t.stop()
	if found := t.awaitPicture(ctx, &s.options, func() bool { return false }); found != better {
		return found
	}
	ours, theirs, end := s.tally.score(), t.score(), time.Now().Add(s.options.StallTimeout)
	if !t.await(ctx, func() bool { return t.score().since(theirs).frames() >= trialFrames || time.Now().After(end) }) {
		return noBetter
	}
	theirs, ours = t.score().since(theirs), s.tally.score().since(ours)
	lead := clearLead
	if slices.Index(r.routes, other) < slices.Index(r.routes, r.current) {
		lead = -slightLead
	}
	if theirs.whole > 0 && theirs.share() >= ours.share()+lead {
		return better
	}
	return noBetter
}

// race takes a route to try against the connection, which has had no picture.
func (w *referee) race(ctx context.Context, other *route) outcome {
	s := w.source
	t := s.startTrial(ctx, other)
	defer t.stop()
	hasPicture := func() bool { return s.tally.score().whole > 0 }
	found := t.awaitPicture(ctx, &s.options, hasPicture)
	if found != better {
		return found
	}
	end := time.Now().Add(s.options.patience() / 5) // both may have been waiting for the same keyframe
	t.await(ctx, func() bool { return hasPicture() || time.Now().After(end) })
	if hasPicture() {
		return noBetter
	}
	return better
}

// seekPicture returns why the connection is to end, or nil to leave it.
func (w *referee) seekPicture(ctx context.Context) error {
	s, r := w.source, w.source.router
	w.fault = errNoPicture
	if !w.hasPlan {
		w.hasPlan = true
		r.plan(w.fault)
	}
	return w.tryOthers(ctx, w.race, func() bool { return s.tally.score().whole == 0 })
}

// seekWholeFrames is seekPicture for a connection whose frames are mostly damaged. Unless that recurs, it may be one
// loss in a long GOP, which is too little to give a connection up for a route that cannot be tried beside it.
func (w *referee) seekWholeFrames(ctx context.Context, recurs bool) error {
	w.fault, w.refused, w.mayBeChance = errMostlyDamaged, nil, !recurs
	w.source.router.plan(w.fault)
	verdict := w.tryOthers(ctx, w.compare, func() bool { return true })
	if verdict == nil && recurs && w.refused != nil && ctx.Err() == nil { // a camera for one viewer is tried in turn
		w.choice = w.refused
		return errChangingRoute
	}
	return verdict
}

func (w *referee) tryOthers(ctx context.Context, try func(context.Context, *route) outcome, needed func() bool) error {
	r := w.source.router
	for len(r.untried) > 0 && needed() && ctx.Err() == nil {
		other := r.untried[0]
		found := try(ctx, other)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the connection has ended by itself, and the route is still untried
		}
		r.take()
		switch {
		case found == better:
			w.choice = other
			return errChangingRoute
		case found == notAdmitted && w.refused == nil:
			w.refused = other
		case found == loginRefused:
			r.untried = nil
			if r.isWrongLogin(ErrUnauthorized) && w.source.tally.score().whole == 0 {
				return ErrUnauthorized
			}
		}
	}
	return nil
}
