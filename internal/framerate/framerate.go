// Package framerate says which frames a rate keeps, alike for streams and datasets.
package framerate

import "time"

// Latest returns the latest moment that a frame's time may stand for. A third of a second falls just short
// in nanoseconds, and further in Matroska and FLV, which keep only milliseconds.
func Latest(played time.Duration) time.Duration {
	if played > 0 && played%time.Millisecond == 0 {
		return played + time.Millisecond - time.Microsecond
	}
	return played + time.Microsecond
}

// Interval returns which 1/fps of time played a frame is in.
func Interval(played time.Duration, fps float64) int { return int(Latest(played).Seconds() * fps) }
