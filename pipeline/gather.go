package pipeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// place waits for a member's turn, and then for the picture to get its buffer or be turned away.
// Once the batcher is complete that turn may never come, since other members have stopped.
func (b *batcher) place(p *picture) {
	p.from.inBatch.Add(1)
	p.queued, p.placed, p.made = time.Now(), make(chan struct{}), make(chan bool, 1)
	select {
	case p.from.queue <- p:
	case <-b.complete:
		b.turnAway(p, nil)
	}
	<-p.placed
}

func (b *batcher) turnAway(p *picture, cause error) {
	b.settle(&parcel{pictures: []*picture{p}}, cause)
	close(p.placed)
}

// gather returns a batch that starts with a picture, unless all that is settled, and the first picture that did not fit, if any.
func (b *batcher) gather(first *picture) (p *parcel, left *picture) {
	var deadline <-chan time.Time
	if !b.Export {
		deadline = time.After(b.Wait)
	}
	p, err := b.open(first)
	if err != nil {
		b.turnAway(first, err)
		return nil, nil
	}
	image, before := first.plan.Output(), takeContents(p.buffer)
	for left = first; left != nil && left.plan.Output() == image && len(p.samples)+len(left.samples) <= b.Size; {
		start := len(p.samples) * image.Bytes()
		left.buffer, left.padded = p.buffer.Part(start, left.plan.Bytes()), before.pads(start, left.plan)
		left.buffer.Hold() // for its member
		close(left.placed)
		p.pictures, p.samples = append(p.pictures, left), append(p.samples, left.samples...)
		if left = nil; len(p.samples)+len(first.samples) <= b.Size {
			left = b.next(deadline)
		}
	}
	return b.await(p), left
}

// open returns an empty batch for pictures like one.
func (b *batcher) open(like *picture) (*parcel, error) {
	image := like.plan.Output()
	if err := b.Holds(len(like.samples)); err != nil {
		return nil, err
	}
	if b.Size*image.Bytes() > stages.MaxTensorBytes {
		return nil, fmt.Errorf("the batch %s would be %s, over the limit of %d bytes; lower its size", b.Name, image.Describe(b.Size), stages.MaxTensorBytes)
	}
	buffer, err := b.pool.Lend(sink.ExtentOf(b.Size, image.Bytes(), like.samples))
	return &parcel{buffer: buffer}, err
}

// await returns a batch once its pictures are made. It goes on without any that failed, whose members know of that.
func (b *batcher) await(p *parcel) *parcel {
	var made, failed parcel
	var results contents
	for _, each := range p.pictures {
		if <-each.made {
			made.pictures, results = append(made.pictures, each), append(results, each.plan)
			each.from.meter.time(linkBatch, each.queued)
		} else {
			failed.pictures = append(failed.pictures, each)
		}
	}
	if len(failed.pictures) == 0 {
		p.buffer.SwapNote(results)
		b.pad(p)
		return p
	}
	p.release()
	if b.settle(&failed, nil); len(made.pictures) == 0 {
		return nil
	}
	rest, err := b.repack(made.pictures)
	if err != nil {
		b.settle(&made, err)
	}
	return rest
}

// repack copies some pictures of a batch into a new one.
func (b *batcher) repack(pictures []*picture) (*parcel, error) {
	p, err := b.open(pictures[0])
	if err != nil {
		return nil, err
	}
	p.buffer.SwapNote(nil)
	p.pictures = pictures
	for _, each := range pictures {
		copy(p.buffer.Data()[len(p.samples)*p.image().Bytes():], each.buffer.Data())
		p.samples = append(p.samples, each.samples...)
	}
	b.pad(p)
	return p, nil
}

func (b *batcher) pad(p *parcel) {
	if b.Pad {
		clear(p.buffer.Data()[len(p.samples)*p.image().Bytes():])
		p.samples = append(p.samples, slices.Repeat([]tensor.Sample{{Index: -1, Padding: true}}, b.Size-len(p.samples))...)
	}
}
