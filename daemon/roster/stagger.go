package roster

import "time"

const (
	// startsAtOnce is how many streams each core begins together.
	startsAtOnce = 50
	// startTime is about what a camera's start takes of a core, mostly for fresh memory.
	startTime = 10 * time.Millisecond
)

// startDelay spreads the starts of a crowd. If all its cameras were to connect at once, their packets would grow too
// old to decode, and they would stall and connect again on a host that is busier still.
func startDelay(place, cores int) time.Duration {
	return time.Duration(max(place/cores-startsAtOnce, 0)) * startTime
}
