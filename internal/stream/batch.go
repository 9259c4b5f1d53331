package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// batcher gathers its members' pictures into parcels.
type batcher struct {
	*config.Batch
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
				b.settle(&parcel{pictures: []*picture{p}}, nil)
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
			p, left, err := b.gather(first)
			if first = left; err != nil {
				b.settle(p, err)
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

	files := &parcel{pictures: p.pictures}
	if err := b.lend(files); err != nil {
		return err
	}
	defer files.release()
	for _, picture := range files.pictures {
		files.copyIn(picture)
	}
	b.pad(files)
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

// offer waits for a member's turn. Once the batcher is complete that may never come, since other members have stopped.
func (b *batcher) offer(p *picture) {
	p.buffer.Hold()
	p.from.inBatch.Add(1)
	p.queued = time.Now()
	select {
	case p.from.queue <- p:
	case <-b.complete:
		b.settle(&parcel{pictures: []*picture{p}}, nil)
	}
}

// gather returns a batch that starts with a picture, and the first one that did not fit, if any.
func (b *batcher) gather(first *picture) (p *parcel, left *picture, err error) {
	var deadline <-chan time.Time
	if !b.Export {
		deadline = time.After(b.Wait)
	}
	p = &parcel{pictures: []*picture{first}}
	image := p.image()
	if err := b.Holds(len(first.samples)); err != nil {
		return p, nil, err
	}
	if b.Size*image.Bytes() > stages.MaxTensorBytes {
		return p, nil, fmt.Errorf("the batch %s would be %s, over the limit of %d bytes; lower its size", b.Name, image.Describe(b.Size), stages.MaxTensorBytes)
	}
	if err := b.lend(p); err != nil {
		return p, nil, err
	}
	for left = first; ; p.pictures = append(p.pictures, left) {
		p.copyIn(left)
		if left = nil; len(p.samples)+len(first.samples) <= b.Size {
			left = b.next(deadline)
		}
		if left == nil || left.plan.Output() != image || len(p.samples)+len(left.samples) > b.Size {
			break
		}
	}
	for _, each := range p.pictures {
		each.from.meter.time(linkBatch, each.queued)
	}
	b.pad(p)
	return p, left, nil
}

func (b *batcher) lend(p *parcel) (err error) {
	p.buffer, err = b.pool.Lend(sink.ExtentOf(b.Size, p.image().Bytes(), p.pictures[0].samples))
	return err
}

func (p *parcel) copyIn(picture *picture) {
	copy(p.buffer.Data()[len(p.samples)*p.image().Bytes():], picture.buffer.Data())
	p.samples = append(p.samples, picture.samples...)
}

func (b *batcher) pad(p *parcel) {
	if b.Pad {
		clear(p.buffer.Data()[len(p.samples)*p.image().Bytes():])
		p.samples = append(p.samples, slices.Repeat([]tensor.Sample{{Index: -1, Padding: true}}, b.Size-len(p.samples))...)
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
		picture.buffer.Release()
		picture.from.inBatch.Done()
	}
}
