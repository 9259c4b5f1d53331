package recent

import "time"

// Stopwatch adds up the time during which at least one of several things goes on. Its owner guards it.
type Stopwatch struct {
	running int
	since   time.Time
	total   time.Duration
}

// Start begins one of them.
func (s *Stopwatch) Start(now time.Time) {
	if s.running == 0 {
		s.since = now
	}
	s.running++
}

// Stop ends one.
func (s *Stopwatch) Stop(now time.Time) {
	s.total, s.since = s.Total(now), now
	s.running--
}

// IsRunning reports whether any goes on.
func (s *Stopwatch) IsRunning() bool { return s.running > 0 }

// Total returns the time so far.
func (s *Stopwatch) Total(now time.Time) time.Duration {
	if s.running == 0 {
		return s.total
	}
	return s.total + now.Sub(s.since)
}
