package chain

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/meter"
)

const (
	// maxDeviceTries is how often the device may fail on one frame of a file.
	maxDeviceTries = 5
	firstWait      = 50 * time.Millisecond // and each later one is three times as long
)

var errStopped = errors.New("the stream was stopped")

// neverFitted is the error of a pipeline that has been bound to no frame so far.
type neverFitted struct{ error }

// failure is why an output has ended, if it has.
type failure struct {
	failedAt atomic.Int64 // the serial of the item that ended it
	warnings rate.Sometimes

	mutex       sync.Mutex
	cause, lost error
}

// Err returns why the output has failed, or nil.
func (f *failure) Err() error {
	if f.failedAt.Load() == math.MaxInt64 {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return cmp.Or(f.lost, f.cause)
}

func (f *failure) fail(serial int64, cause error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if errors.Is(cause, plan.ErrDeviceLost) {
		f.lost = cmp.Or(f.lost, cause)
	}
	if serial < f.failedAt.Load() {
		f.cause = cause
		f.failedAt.Store(serial)
	}
}

func (f *failure) clearFailure() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.lost == nil {
		f.failedAt.Store(math.MaxInt64)
	}
}

// judge decides whether what ends an item ends its output too. A camera or a looping file goes on with the next frame.
// Any other file must come whole, unless it is being stopped.
func (o *Output) judge(it *item, err error) {
	var reason meter.Reason
	switch {
	case errors.As(err, &reason):
	case errors.Is(err, plan.ErrDeviceLost), errors.As(err, &neverFitted{}):
		o.fail(it.serial, err)
	case o.ctx.Err() != nil && !o.Export:
	case it.frame.Live && reasonFor(err) != meter.Failed: // the node has logged it
	case it.frame.Live || o.owner.Settings.Loop:
		if reasonFor(err) == meter.Failed {
			it.explain(err, "the pipeline fails: "+err.Error())
		}
		o.warnings.Do(func() { o.log.Error("a frame was given up", "frame", it.frame.Index, "cause", err) })
	default:
		o.fail(it.serial, fmt.Errorf("frame %d: %w", it.frame.Index, err))
	}
}

func reasonFor(err error) meter.Reason {
	reason := meter.Failed
	switch {
	case errors.As(err, &reason):
	case errors.Is(err, wire.ErrUnavailable):
		reason = meter.NATS
	case errors.Is(err, model.ErrNoAnswer):
		reason = meter.Detector
	case errors.Is(err, model.ErrBadReply):
		reason = meter.Reply
	}
	return reason
}

// retry does work on a file's frame again after it has failed with err, since a device's trouble often passes.
func (o *Output) retry(it *item, err error, work func() error) error {
	wait := firstWait
	for range maxDeviceTries - 1 {
		if err == nil || it.frame.Live || errors.Is(err, plan.ErrDeviceLost) || o.ctx.Err() != nil || it.followsFailure() {
			break
		}
		o.owner.Journal.Write(o.log, slog.LevelWarn, "trying again", "frame", it.frame.Index, "cause", err, "in", wait)
		grace.Sleep(o.ctx, wait)
		wait *= 3
		err = work()
	}
	return err
}

// try is retry with the first attempt.
func (o *Output) try(it *item, work func() error) error { return o.retry(it, work(), work) }
