package chain

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/stages/motion"
)

// Position is the frame of a file up to which an output has done all its work. It is part of a stored format.
type Position struct {
	// Next is one more than the frame's index, and 0 if there is no such frame.
	Next int64 `json:"next"`
	// Played tells the laps of a loop apart.
	Played time.Duration `json:"played_ns"`
	Motion motion.Memory `json:"motion,omitzero"`
	Clip   ClipStart     `json:"clip,omitzero"`
}

// Covers reports whether a frame is the position's own or an earlier one.
func (p Position) Covers(index int64, played time.Duration) bool {
	return played < p.Played || played == p.Played && index < p.Next
}

// progress is how far an output has come in a file.
type progress struct {
	resumed        Position
	cutAt          atomic.Int64 // the serial of the first item that a stop has cost it
	hasLeftReaders atomic.Bool

	positionMutex sync.Mutex
	position      Position
}

// Resume has an output carry on after a position. It must come before the first frame.
func (o *Output) Resume(p Position) {
	o.resumed = p
	if o.clips != nil {
		o.clips.from, o.clips.stillFor = p.Clip, p.Clip.StillFor
	}
	o.setPosition(p)
}

// Replay shows the output's motion gate and clips a frame that its position covers. It does not take the frame over.
func (o *Output) Replay(frame Frame) {
	if o.gate != nil && o.resumed.Motion.Needs(frame.Played) {
		o.gate.replay(frame, o.resumed.Motion)
	}
	if o.clips != nil {
		o.clips.replay(frame)
	}
}

// Position returns where a successor would carry on.
func (o *Output) Position() Position {
	o.positionMutex.Lock()
	defer o.positionMutex.Unlock()
	return o.position
}

func (o *Output) setPosition(p Position) {
	o.positionMutex.Lock()
	defer o.positionMutex.Unlock()
	o.position = p
}

// firstLost returns the serial of a file's first item that is lost, which none may follow.
func (o *Output) firstLost() int64 { return min(o.failedAt.Load(), o.cutAt.Load()) }

// cut notes an item that has ended while its output is being stopped. A successor starts with that frame.
func (o *Output) cut(it *item, err error) {
	isSpared := errors.Is(err, meter.Motion) || errors.Is(err, meter.Clip)
	if it.frame.Live || o.Export || o.ctx.Err() == nil || isSpared {
		return
	}
	o.positionMutex.Lock()
	defer o.positionMutex.Unlock()
	o.cutAt.Store(min(o.cutAt.Load(), it.serial))
}

// advance moves the position on to an item that is being settled.
func (o *Output) advance(it *item) {
	hasOvertaken := it.queued.IsZero() && o.pending.Load() > 1 // the gate has ended it before the mailbox
	if !it.frame.Live && !hasOvertaken && it.serial < o.firstLost() {
		o.setPosition(it.position)
	}
}

// AwaitReaders reports whether the clients that a file waits for get all that it has published before ctx ends.
func (o *Output) AwaitReaders(ctx context.Context) bool {
	return o.readers.AwaitConfirmed(ctx) && (o.member == nil || o.member.batch.readers.AwaitConfirmed(ctx))
}

// HasLeftReaders reports whether the output has stopped before those clients had it all.
func (o *Output) HasLeftReaders() bool { return o.hasLeftReaders.Load() }
