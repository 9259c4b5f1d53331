package rtsp

import (
	"cmp"
	"slices"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
)

const (
	defaultSessionTimeout = time.Minute
	maxKeepalivePeriod    = 20 * time.Second // some cameras that state no timeout have one of 30 s
	minLearnedPeriod      = time.Second
	// reactionTime is how soon after a keepalive the end of the video is put down to it.
	reactionTime = time.Second
)

// keepaliveHabits is what a client has learned from the ways in which its camera's sessions ended.
type keepaliveHabits struct {
	period  time.Duration // if the camera needs them sooner than it says
	avoided []base.Method // it hangs up at these, or does not count them
}

// keepalive is a session's state of them.
type keepalive struct {
	timeout        time.Duration // that the camera states
	prefersOptions bool
	methods        []base.Method // the first is in use
	refusals       int           // since the last tick
	firstSent      time.Time     // with the method in use
}

// keepAlive sends keepalives until the session has ended, and learns from the end. It waits for no answers.
// ended tells whether the end was our own doing.
func (s *session) keepAlive(url *base.URL, ended <-chan bool) {
	habits, start := *s.client.habits.Load(), time.Now()
	s.mutex.Lock()
	k := &s.keepalive
	k.timeout = cmp.Or(k.timeout, defaultSessionTimeout)
	k.methods = []base.Method{base.GetParameter, base.Options, base.SetParameter}
	if k.prefersOptions {
		slices.Reverse(k.methods[:2])
	}
	k.methods = slices.DeleteFunc(k.methods, func(m base.Method) bool { return slices.Contains(habits.avoided, m) })
	period := min(k.timeout/2, cmp.Or(habits.period, maxKeepalivePeriod))
	s.mutex.Unlock()

	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.mutex.Lock()
			k.refusals = 0
			_ = s.sendKeepalive(url) // the reader meets the same failure
			s.mutex.Unlock()
		case byUs := <-ended:
			heard := time.Unix(0, s.receiver.heard.Load())
			if wasStopped := byUs && time.Since(heard) < reactionTime; !wasStopped && heard.After(start) {
				s.client.habits.Store(new(k.learn(habits, period, start, heard)))
			}
			return
		}
	}
}

// sendKeepalive is called with the mutex held.
func (s *session) sendKeepalive(url *base.URL) error {
	k := &s.keepalive
	if len(k.methods) == 0 {
		return nil
	}
	if k.firstSent.IsZero() {
		k.firstSent = time.Now()
	}
	header := base.Header{"User-Agent": {userAgent}}
	if s.id != "" {
		header["Session"] = base.HeaderValue{s.id}
	}
	return s.send(base.Request{Method: k.methods[0], URL: url, Header: header})
}

// takeKeepaliveAnswer tries the next method at once after a refusal, since the session's time is running.
func (s *session) takeKeepaliveAnswer(request *base.Request, answer message) error {
	k := &s.keepalive
	if answer.status/100 == 2 || len(k.methods) < 2 || request.Method != k.methods[0] {
		return nil
	}
	k.methods, k.firstSent = append(k.methods[1:], k.methods[0]), time.Time{}
	if k.refusals++; k.refusals >= len(k.methods) {
		return nil
	}
	return s.sendKeepalive(request.URL)
}

// learn takes the times at which the video began and stopped. An end at any other time than these teaches nothing.
func (k *keepalive) learn(habits keepaliveHabits, period time.Duration, start, stop time.Time) keepaliveHabits {
	lasted := stop.Sub(start)
	wasProvoked := !k.firstSent.IsZero() && stop.Sub(k.firstSent).Abs() < min(reactionTime, period/2)
	hasExpired := lasted > k.timeout*3/4 && lasted < k.timeout*5/4+reactionTime
	switch {
	case len(k.methods) == 0 && lasted > minLearnedPeriod: // it needs some after all
		habits.avoided = nil
	case len(k.methods) == 0:
	case wasProvoked, hasExpired:
		habits.avoided = append(slices.Clip(habits.avoided), k.methods[0])
	case lasted < period && lasted > minLearnedPeriod:
		habits.period = max(lasted/2, minLearnedPeriod)
	}
	return habits
}
