package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
)

// batcher gathers its members' pictures into parcels. It gives each its rows first, so that it is made where it is sent from.
type batcher struct {
	*settings.Batch
	*outlet
	pool *sink.Pool
	// Members share one queue, so that a silent one holds up no other. In an export each has its own, and they
	// take turns, which makes the batches the same every time.
	queues   []chan *picture
	turn     int
	complete chan struct{} // closed once an export has all the batches that it wants

	// These belong to the group.
	newest           chan *picture // of the queues
	members, wanters int           // those that have not left, and that have not resigned
	abandon          func()
}

// next returns nil at the deadline, or once every member has left.
func (b *batcher) next(deadline <-chan time.Time) *picture {
	for len(b.queues) > 0 {
		b.turn %= len(b.queues)
		select {
		case p := <-b.queues[b.turn]:
			switch {
			case p == nil:
				b.queues = slices.Delete(b.queues, b.turn, b.turn+1)
			case p.hasFailed():
				b.turnAway(p, nil)
			default:
				b.turn++
				return p
			}
		case <-deadline:
			return nil
		}
	}
	return nil
}

// batch returns once every member has left. A batch is begun only when it can be sent at once, so its frames are fresh.
func (b *batcher) batch(ctx context.Context) {
	defer b.pool.Close()
	depth := 2
	if b.detect != nil {
		depth = b.detect.InFlight
	}
	room, closed := make(chan struct{}, depth), make(chan *parcel, depth)
	go func() {
		defer close(closed)
		for first := (*picture)(nil); ; {
			if room <- struct{}{}; first == nil {
				first = b.next(nil)
			}
			if first == nil {
				return
			}
			var p *parcel
			if p, first = b.gather(first); p == nil {
				<-room
				continue
			}
			b.start(ctx, p)
			closed <- p
		}
	}()
	sent := uint64(0)
	for p := range closed {
		var err error
		if !b.isComplete() {
			err = b.deliver(ctx, p)
			if sent++; b.detect == nil && sent == b.Limit {
				close(b.complete)
			}
		}
		p.release()
		b.settle(p, err)
		<-room
	}
}

// deliver finishes a parcel. A file's rows wait for NATS, and the cameras' rows must not grow stale with them.
func (b *batcher) deliver(ctx context.Context, p *parcel) error {
	isLive := func(p *picture) bool { return p.live }
	if b.detect != nil || p.mayDrop() || !slices.ContainsFunc(p.pictures, isLive) {
		return b.finish(ctx, p)
	}
	if !slices.ContainsFunc(p.pictures, b.isHeldUp) {
		if err := b.sendImage(ctx, p, true); !errors.Is(err, sink.ErrUnavailable) {
			return err
		}
	}
	cameras := &parcel{pictures: slices.DeleteFunc(slices.Clone(p.pictures), func(p *picture) bool { return !p.live })}
	cameras.drop(dropNATS)
	b.settle(cameras, nil)
	p.pictures = slices.DeleteFunc(p.pictures, isLive)

	files, err := b.repack(p.pictures)
	if err != nil {
		return err
	}
	defer files.release()
	return b.finish(ctx, files)
}

func (b *batcher) isComplete() bool {
	select {
	case <-b.complete:
		return true
	default:
		return false
	}
}

// settle tells each member what became of its picture. A file has moved on since, so a failure ends it.
func (b *batcher) settle(p *parcel, err error) {
	if err != nil && !errors.Is(err, plan.ErrDeviceLost) {
		err = lastingError{errors.New(err.Error())}
		b.failures.Do(func() { b.log.Error("a batch failed", "cause", err) })
	}
	for _, picture := range p.pictures {
		switch member := picture.from; {
		case err == nil:
		case picture.live && !errors.Is(err, plan.ErrDeviceLost):
			member.drops.add(dropFailed)
		default:
			member.failure.CompareAndSwap(nil, &err)
		}
		if picture.buffer != nil {
			picture.buffer.Release()
		}
		picture.from.inBatch.Done()
	}
}
