package config

import (
	"time"

	"github.com/streamd-io/streamd/internal/framerate"
)

// isDue reports whether any output's 1/fps has ended between two frames.
func (s *Stream) isDue(before, played time.Duration) bool {
	for i := range s.Outputs {
		if fps := *s.Outputs[i].FPS; framerate.Interval(played, fps) > framerate.Interval(before, fps) {
			return true
		}
	}
	return false
}
