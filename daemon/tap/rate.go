package tap

import (
	"fmt"
	"time"

	"github.com/streamd-io/streamd/internal/words"
)

// measure writes a subject's rate and age for a report.
func (s *tally) measure(now time.Time) {
	rate, age := s.cadence.Recent(now)
	s.rate, s.age = fmt.Sprintf("%.1f/s", rate), fmt.Sprintf("%.1f ms", age.Seconds()*1000)
	switch {
	case s.cadence.IsOverdue(now):
		s.age = "silent for " + words.Duration(now.Sub(s.last))
	case rate == 0 && s.count > 1: // in its first second
		s.rate = fmt.Sprintf("%d.0/s", s.count)
	case rate == 0:
		s.rate = "?"
	case rate < 1:
		s.rate = words.Rate(rate) + "/s"
	}
}
