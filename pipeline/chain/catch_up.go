package chain

import "time"

// Wake says that a camera's frames up to now come in a burst, which may wait for the chain for so long in all.
func (o *Output) Wake(within time.Duration) {
	now := time.Now()
	o.catchUp = catchUp{began: now, deadline: now.Add(within)}
}

const (
	// The frames that queue behind a burst must gain on the camera by one part in leastGain, give or take lagSlack.
	leastGain = 8
	lagSlack  = 250 * time.Millisecond
)

// catchUp keeps a camera's frames from replacing each other in the mailbox after a sleep. Those that were held have
// until a deadline. Those that have come since are kept while the lag shrinks, which it does if the chain is faster
// than the camera. Once a frame has been replaced, the newest wins again, and so the camera is live at once.
type catchUp struct {
	began, deadline time.Time
	lag             time.Duration // of the first frame that was not held
	// keptUntil is when the last frame that was put may be replaced.
	keptUntil time.Time
}

// note is told of each frame that has been put, and whether that has replaced another.
func (c *catchUp) note(arrival time.Time, hasReplaced bool) {
	switch {
	case c.deadline.IsZero():
	case hasReplaced:
		*c = catchUp{began: c.began}
	case c.wasHeld(arrival):
		c.keptUntil = c.deadline
	default:
		if c.lag == 0 {
			c.lag = time.Since(arrival)
		}
		c.keptUntil = arrival.Add(c.lag + lagSlack - arrival.Sub(c.began)/leastGain)
	}
}

func (c *catchUp) wasHeld(arrival time.Time) bool { return arrival.Before(c.began) }
