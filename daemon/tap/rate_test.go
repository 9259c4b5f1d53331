package tap

import (
	"testing"
	"time"
)

func TestARareMessageHasASteadyRateUntilItStops(t *testing.T) {
	s, start := &tally{}, time.Unix(1, 0)
	for second := range 70 {
		now := start.Add(time.Duration(second) * time.Second)
		if second%10 == 0 && second <= 30 {
			s.last = now
			s.cadence.Add(now, 2*time.Millisecond)
		}
		s.measure(now)
		got := s.rate + " " + s.age
		if second >= 10 && second <= 40 && got != "0.1/s 2.0 ms" || second == 69 && got != "0.0/s silent for 39 s" {
			t.Errorf("after %d s: %s", second, got)
		}
	}
}
