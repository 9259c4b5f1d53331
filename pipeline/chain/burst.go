package chain

import "time"

// maxBurstWait is longer than a busy host takes to give the chain a core.
const maxBurstWait = 25 * time.Millisecond

// burst lets the chain keep up with a decoder that is catching up. A camera's frame is not replaced within half the
// time that it is shown, so the decoder still gains on the camera, and frames that come at their own pace never wait.
type burst struct {
	queued time.Time     // when the last frame was put
	played time.Duration // of that frame
}

// keepsUntil is told of each frame, and returns when that may replace the one before.
func (b *burst) keepsUntil(it *item) time.Time {
	until := b.queued.Add(min((it.frame.Played-b.played)/2, maxBurstWait))
	*b = burst{it.queued, it.frame.Played}
	return until
}

// keptUntil returns when an item may replace the one in the mailbox. A model wants the newest, and sets its own pace.
func (o *Output) keptUntil(it *item) time.Time {
	until := o.burst.keepsUntil(it)
	if o.model != nil || o.member != nil || !it.frame.Live || until.Before(o.catchUp.keptUntil) {
		return o.catchUp.keptUntil
	}
	return until
}
