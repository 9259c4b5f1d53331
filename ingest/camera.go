package ingest

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
)

// play makes one playback, or for an RTSP camera as many as it takes to find a route that works.
func (s *Source) play(ctx context.Context, once func(context.Context) error) error {
	r := s.router
	if r == nil {
		return once(ctx)
	}
	var first, second error
	for w := (&referee{source: s}); ; {
		err := w.watch(ctx, once)
		hasPlayed := s.tally.score().whole > 0
		if ctx.Err() != nil {
			return err
		}
		if errors.Is(err, errChangingRoute) {
			r.leave(w.choice, w.fault)
			// A camera that is starting may leave a connection silent, and serve the next.
			r.isUnsure = w.choice == w.refused || w.mayBeChance || !s.tally.hasPackets()
			w = &referee{source: s, hasPlan: !hasPlayed && w.hasPlan}
			s.markChange(hasPlayed)
			continue
		}
		if hasPlayed && Reason(err) != failure.Unsupported {
			// What follows is most likely an outage.
			r.nextRound = time.Now().Add(max(time.Until(r.nextRound), s.options.StartTimeout))
			return err
		}
		err = cmp.Or(err, failure.ErrDisconnected)
		if first == nil {
			first = err
		} else if second == nil {
			second = err
		}
		w.hasPlan = w.hasPlan && !hasPlayed
		next := w.successor(err)
		if next == nil {
			return s.giveUp(w, err, r.explain(first, second))
		}
		r.leave(next, err)
		r.isUnsure = Reason(r.because) != failure.Unsupported
		w = &referee{source: s, hasPlan: true}
		s.markChange(hasPlayed)
	}
}

// markChange leaves a gap in the indexes after a route that has played, so that no clip spans the change.
func (s *Source) markChange(hasPlayed bool) {
	if hasPlayed {
		s.index++
		s.options.OnDrop(1, false)
	}
}

// giveUp chooses where the next run begins, and which of the last failure and the summary to report.
func (s *Source) giveUp(w *referee, last, summary error) error {
	r := s.router
	if errors.Is(last, ErrStalled) && w.refused != nil && r.current == r.best() {
		r.leave(w.refused, last) // a camera that takes one viewer can only be tried in turn
		r.isUnsure = true
	} else {
		r.startOver()
	}
	if r.isWrongLogin(last) {
		return last
	}
	return summary
}

var (
	errChangingRoute = errors.New("another route does better")
	errNoPicture     = errors.New("our client gets no clean picture from this camera")
	errMostlyDamaged = errors.New("most of the frames that our client gets from this camera are damaged")
)

// referee watches one connection. While that does badly, it tries other routes beside it. So both meet the same camera
// and network, and a route that is no better costs no frame.
type referee struct {
	source  *Source
	hasPlan bool

	fault       error  // of the connection
	mayBeChance bool   // the fault
	choice      *route // to change to
	refused     *route // the first that the camera did not admit as a second viewer
}

// watch runs a playback. The router is the referee's until that has ended.
func (w *referee) watch(ctx context.Context, once func(context.Context) error) error {
	s := w.source
	s.tally, s.route = newTally(), s.router.current
	ctx, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		if verdict := w.judge(ctx); verdict != nil {
			stop(verdict)
		}
	})
	return once(ctx)
}

// successor returns the route to try after a connection has ended with no picture or as unsupported, or nil.
func (w *referee) successor(cause error) *route {
	r := w.source.router
	if isFinal(cause) || errors.Is(cause, ErrStalled) { // a stall has used the time up
		return nil
	}
	if !w.hasPlan {
		r.plan(cause)
	}
	return r.take()
}

// judge returns why the connection is to end, or nil once it has.
func (w *referee) judge(ctx context.Context) error {
	s, r := w.source, w.source.router
	if w.losesPatience(ctx) {
		if verdict := w.seekPicture(ctx); verdict != nil {
			return verdict
		}
	}
	select {
	case <-s.tally.begun:
	case <-ctx.Done():
	}
	if s.tally.score().whole == 0 {
		return nil
	}
	w.announce()
	isUnsure := r.isUnsure && r.current != r.best()
	r.isUnsure = false
	if isUnsure && w.compare(ctx, r.best()) == better {
		w.choice = r.best()
		return errChangingRoute
	}
	for {
		select {
		case recurs := <-s.tally.suspect:
			if verdict := w.seekWholeFrames(ctx, recurs); verdict != nil {
				return verdict
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// losesPatience waits for the first picture. It waits longer while frames come, and only a keyframe is lacking.
func (w *referee) losesPatience(ctx context.Context) bool {
	s, before := w.source, 0
	for range maxPatiences {
		select {
		case <-time.After(s.options.patience()):
		case <-s.tally.begun:
			return false
		case <-ctx.Done():
			return false
		}
		waited := s.tally.packetsBeforeKeyframe()
		if waited <= before {
			break
		}
		before = waited
	}
	return true
}

func (w *referee) announce() {
	s, r := w.source, w.source.router
	r.proven = r.current
	if because := r.fallback(); (because != nil) != s.hasFallenBack {
		s.hasFallenBack = because != nil
		s.options.OnClient(because)
	}
}
