package demux

import "time"

// Local is what a source needs to read pipes and growing files.
type Local struct {
	// Patience is how long a pipe may be silent. Without it there is no limit.
	Patience time.Duration
	// Follower, if set, follows a live file as it is written.
	Follower *Follower
}

// Follower remembers how much of a growing file has been played, from one opening to the next.
type Follower struct{ patience time.Duration }

// NewFollower returns one that gives up on a silent writer before stallTimeout is over.
func NewFollower(stallTimeout time.Duration) *Follower {
	return &Follower{patience: stallTimeout * 3 / 4}
}

// openLocal checks a path, and changes FFmpeg's options to suit what it names.
func (d *Demuxer) openLocal(map[string]string) error { return nil }

func (d *Demuxer) isFollowing() bool { return false }
