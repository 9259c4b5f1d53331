package ingest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/rtsp"
)

// The other routes are tried ever more rarely while they do no better.
const (
	firstRoundWait = 10 * time.Second
	lastRoundWait  = 5 * time.Minute
)

// route is one way to an RTSP camera's video.
type route struct {
	client    *rtsp.Client // ours, or nil for FFmpeg's
	transport string
}

// router knows the routes that a camera's settings allow, and which of them are worth trying.
type router struct {
	routes  []*route // the best first
	current *route
	proven  *route // it gave the last clean picture
	because error  // what was wrong with the best one
	untried []*route
	// isUnsure says that the best route may have been left for a fault that has passed.
	isUnsure bool

	nextRound time.Time
	roundWait time.Duration
	lastCause string // of a round
}

// newRouter puts both clients over TCP before either over UDP, since a frame's delay is better than lost packets.
func newRouter(o *Options) *router {
	transports := []string{o.RTSPTransport}
	if o.RTSPTransport != "tcp" && o.RTSPTransport != "udp" {
		transports = append(transports, "udp") // for a camera that agrees to TCP and cannot keep its word
	}
	r := &router{roundWait: firstRoundWait}
	for _, transport := range transports {
		if o.RTSPClient != ClientFFmpeg {
			// Its timeout is so long that the watchdog alone decides.
			client := rtsp.NewClient(transport, o.StartTimeout+2*o.StallTimeout)
			r.routes = append(r.routes, &route{client, transport})
		}
		if o.RTSPClient != ClientOwn {
			r.routes = append(r.routes, &route{nil, transport})
		}
	}
	r.current = r.best()
	return r
}

func (r *router) best() *route { return r.routes[0] }

// startOver is for after an outage, in which the camera may have changed. Our client then gets another chance.
func (r *router) startOver() {
	r.current = r.best()
	if r.proven != nil && r.proven.client != nil {
		r.current = r.proven
	}
}

// fallback returns why FFmpeg's client plays in place of ours, or nil.
func (r *router) fallback() error {
	if r.current.client != nil || r.best().client == nil {
		return nil
	}
	return r.because
}

// ffmpeg returns the first route by FFmpeg's client, if there is one.
func (r *router) ffmpeg() *route {
	if i := slices.IndexFunc(r.routes, func(each *route) bool { return each.client == nil }); i >= 0 {
		return r.routes[i]
	}
	return nil
}

// plan lists the routes to try, now that the current one has a fault. An outage or a lossy network fails them all,
// so they get a round only now and then, unless there is a reason to expect better of one.
func (r *router) plan(cause error) {
	isOurs := failure.Reason(cause) == failure.Unsupported
	isNews := cause.Error() != r.lastCause && (r.proven == nil || isOurs)
	isRound := isNews || time.Now().After(r.nextRound)
	if isRound {
		r.lastCause, r.nextRound = cause.Error(), time.Now().Add(r.roundWait)
		r.roundWait = min(2*r.roundWait, lastRoundWait)
	}
	// These come before a transport is chosen, and the second may be how a camera refuses a password.
	isEarly := failure.Reason(cause) == failure.NotFound || errors.Is(cause, rtsp.ErrHungUpOnLogin)
	r.untried = slices.DeleteFunc(slices.Clone(r.routes), func(other *route) bool {
		isLikely := other == r.proven && !errors.Is(cause, errMostlyDamaged) || other == r.ffmpeg() && isOurs
		isPossible := isRound && (!isEarly || other.transport == r.current.transport)
		return other == r.current || !isLikely && !isPossible
	})
	if i := slices.Index(r.untried, r.proven); i > 0 {
		r.untried = slices.Insert(slices.Delete(r.untried, i, i+1), 0, r.proven)
	}
}

// take returns the next route of the plan, or nil.
func (r *router) take() (next *route) {
	if len(r.untried) > 0 {
		next, r.untried = r.untried[0], r.untried[1:]
	}
	return next
}

// leave moves to another route.
func (r *router) leave(next *route, cause error) {
	if r.current == r.best() {
		r.because = cause
	}
	r.current = next
}

// isFinal reports whether a failure would be the same by any route. A refused login is never sent a second way.
func isFinal(err error) bool {
	return errors.As(err, &failure.Inherent{}) || errors.Is(err, ErrNVDEC) || slices.Contains([]string{
		failure.Unreachable, failure.Certificate, failure.Unauthorized, failure.Forbidden, failure.Busy,
		failure.OverLimit, failure.BadOption,
	}, failure.Reason(err))
}

// isWrongLogin is false if our client has shown the login to be right. FFmpeg's knows fewer kinds of Digest.
func (r *router) isWrongLogin(err error) bool {
	isAccepted := func(each *route) bool { return each.client != nil && each.client.LoginAccepted() }
	return errors.Is(err, ErrUnauthorized) && !slices.ContainsFunc(r.routes, isAccepted)
}

// explain takes the failures of the first route that was tried and of the second, which is nil if there was none.
func (r *router) explain(first, second error) error {
	vague := []string{failure.Unsupported, failure.Other, failure.Disconnected, failure.NoVideo, failure.Unauthorized}
	switch {
	case failure.Reason(first) != failure.Unsupported || isFinal(first):
		return first
	case r.ffmpeg() == nil:
		return fmt.Errorf("%w; set rtsp_client to auto, which tries FFmpeg's client too", first)
	case second == nil || r.best().client == nil:
		return first
	case slices.Contains(vague, failure.Reason(second)):
		return fmt.Errorf("%w; FFmpeg's client gets no picture either", first)
	default:
		return second
	}
}
