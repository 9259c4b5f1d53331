package roster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/sink"
)

const (
	// A file's bookmark is stored so often, and after so many messages. That is what a node's death repeats.
	saveInterval, saveMessages = 500 * time.Millisecond, 16
	// lastSave is how long a stream that is stopped may take to store where.
	lastSave = time.Second
	// What was sent before a connection broke may never have arrived. So the bookmark then stays where it was, until
	// the cluster has had time to move the file.
	doubtTime = 5 * time.Second
)

// keeper stores how far a stream has come, for the node that gets it next. A nil one does nothing.
type keeper struct {
	entry     *Entry
	publisher *sink.NATS
	claim     *cluster.Claim
	due       chan struct{}
	savedAt   atomic.Uint64 // the count of messages
	warnings  rate.Sometimes

	mutex       sync.Mutex
	saved       cluster.Mark
	savedLease  uint64
	reconnects  uint64
	doubtsUntil time.Time
}

// newKeeper returns once the stream has its predecessor's bookmark, unless it is to play anew. It is nil if ctx ends.
func (r *Roster) newKeeper(ctx context.Context, e *Entry, playsAnew bool) *keeper {
	k := &keeper{entry: e, publisher: r.publisher, due: make(chan struct{}, 1)}
	k.warnings.Interval = time.Minute
	k.saved = cluster.Mark{Settings: settingsDigest(e.Settings()), Content: contentDigest(e.Settings().Location)}
	if playsAnew {
		k.claim = r.Cluster.Reclaim(e.Settings().Name, e.Lease)
		k.due <- struct{}{}
	} else {
		var err error
		k.claim, k.saved, err = r.Cluster.Claim(ctx, e.Settings().Name, e.Lease, k.firstMark)
		if err != nil {
			return nil
		}
		k.savedLease = e.Lease()
	}
	e.Resume(k.saved.Bookmark)
	k.reconnects = r.publisher.Reconnects()
	e.OnSent = k.noteSent
	// A node that has lost the file must not tell its readers that it is over.
	e.OnLastFrame = func() { _ = k.save(ctx, true) }
	return k
}

// firstMark takes over the bookmark that was found, if it is of this file and these settings.
func (k *keeper) firstMark(found cluster.Mark) cluster.Mark {
	mark := k.saved
	if isOfSameFile(found, mark) {
		mark.Bookmark = found.Bookmark
		mark.Content = cmp.Or(mark.Content, found.Content)
	}
	mark.Held = !mark.Ended
	return mark
}

func (k *keeper) noteSent(count uint64, _ float64) {
	if count >= k.savedAt.Load()+saveMessages {
		k.savedAt.Store(count)
		select {
		case k.due <- struct{}{}:
		default:
		}
	}
}

// during saves while a stream plays, and once more afterwards.
func (k *keeper) during(play func()) {
	if k == nil {
		play()
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var keeping sync.WaitGroup
	keeping.Go(func() { k.keep(ctx, true) })
	play()
	cancel()
	keeping.Wait()
	k.release()
}

// keep saves until ctx ends.
func (k *keeper) keep(ctx context.Context, isPlaying bool) {
	for ticks := time.Tick(saveInterval); k != nil && !k.entry.isSuperseded.Load(); {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-k.due:
		}
		_ = k.save(ctx, isPlaying) // the next one makes up for it
	}
}

// release saves the last bookmark, for which a successor may be waiting.
func (k *keeper) release() {
	ctx, cancel := context.WithTimeout(context.Background(), lastSave)
	defer cancel()
	for k.save(ctx, false) != nil && ctx.Err() == nil {
		grace.Sleep(ctx, lastSave/10)
	}
}

// save stops a stream that another node has taken over, and returns only the store's failures.
func (k *keeper) save(ctx context.Context, isPlaying bool) error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	e, mark, lease := k.entry, k.saved, k.entry.Lease()
	bookmark, isFile := e.Bookmark()
	mark.Bookmark, mark.Held = bookmark, isPlaying && isFile && !bookmark.Ended
	if e.isSuperseded.Load() || lease == k.savedLease && reflect.DeepEqual(mark, k.saved) {
		return nil
	}
	if isPlaying {
		if !e.AwaitReaders(ctx) { // a body that they have yet to fetch would die with this node
			return nil
		}
		ctx = context.WithoutCancel(ctx) // a write that is given up may still arrive, after the last
	}
	if (!k.hasArrived() || e.HasLeftReaders()) && !bookmark.Ended {
		mark.Bookmark = k.saved.Bookmark
	}
	err := k.claim.Save(ctx, mark)
	switch {
	case err == nil:
		k.saved, k.savedLease = mark, lease
	case errors.Is(err, cluster.ErrSuperseded):
		if isFile { // a camera goes on until its successor plays
			e.isSuperseded.Store(true)
			e.WillStop(whyMoved)
			e.stop()
		}
		k.saved, k.savedLease = mark, lease
		return nil
	default:
		k.warnings.Do(func() {
			slog.Warn("the file's bookmark cannot be stored", "stream", e.Settings().Name, "cause", err)
		})
	}
	return err
}

// hasArrived reports whether the server has all that was published so far.
func (k *keeper) hasArrived() bool {
	isFlushed := k.publisher.Flush()
	if count := k.publisher.Reconnects(); count != k.reconnects {
		k.reconnects, k.doubtsUntil = count, time.Now().Add(doubtTime)
	}
	return isFlushed && time.Now().After(k.doubtsUntil)
}
