package rtsp

import "time"

// pauseDetector finds where a camera or a relay may have left frames out and numbered its packets on. H.264's own
// frame numbers miss such a gap when it spans a whole GOP, or as many frames as they count to.
type pauseDetector struct {
	frames  int
	longest time.Duration // of the recent steps
}

// isUnusual takes the step of the camera's clock from one frame to the next. It gets used to frequent pauses.
func (p *pauseDetector) isUnusual(step time.Duration) bool {
	const warmUp, shortest, clockJump = 10, 500 * time.Millisecond, time.Minute
	if step <= 0 || step > clockJump {
		return false
	}
	p.frames++
	if p.frames <= warmUp {
		p.longest = max(p.longest, step)
		return false
	}
	unusual := step > max(shortest, 3*p.longest)
	p.longest = max(min(step, p.longest*3/2), p.longest*99/100)
	return unusual
}
