package seek

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/filter"
)

// yieldEvery is in packets. A goroutine that has not yielded for 10 ms sets Go's monitor polling every 20 µs.
const yieldEvery = 8

// decode feeds the packets up to the last, and drains. To go onward, it feeds more until the frames are out instead.
func (r *Recording) decode(ctx context.Context, last int, skips, onward bool) error {
	wanted, lastWanted := r.wanted, r.wanted[len(r.wanted)-1]
	isAwaited := func() bool { return onward && len(r.wanted) > 0 && r.next <= r.wanted[0] }
	for (r.seeker.next <= last || isAwaited()) && r.seeker.next < len(r.index.sizes) && r.fault == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		frame := int(r.shownAs[r.seeker.next])
		_, isWanted := slices.BinarySearch(wanted, frame)
		if err := r.feed(skips && !isWanted && (!onward || frame < lastWanted)); err != nil {
			return err
		}
		if frame < r.from.frame && !r.isLeadIn { // it may refer to what lies before the start
			r.fault = nil
		}
	}
	if !onward || len(r.wanted) > 0 {
		if err := r.decoder.Drain(); err != nil {
			return err
		}
		r.next = len(r.index.frames)
	}
	if len(r.wanted) > 0 && r.fault == nil {
		r.fault = fmt.Errorf("frame %d does not decode", r.wanted[0])
	}
	if r.fault != nil {
		const message = "the file is damaged between frames %d and %d: %w"
		return failure.New(failure.Damaged, message, r.from.frame, lastWanted, r.fault)
	}
	return nil
}

// feed decodes the next packet, unless it may be skipped and no other needs it.
func (r *Recording) feed(maySkip bool) error {
	if r.seeker.next%yieldEvery == 0 {
		runtime.Gosched()
	}
	r.decoder.Serial = int64(r.seeker.next)
	p, err := r.seeker.read()
	if err != nil {
		return err
	}
	defer p.Free()
	if r.keyTime == av.NoTime && p.CanStart() {
		r.keyTime = p.Pts()
	}
	r.isLeadIn = p.Is(av.Hidden) && r.keyTime != av.NoTime && p.Pts() >= r.keyTime
	if role := p.Role(r.units); maySkip && role.Disposable && !role.Informs {
		return nil
	}
	return r.decoder.Send(p)
}

// take knows a decoded frame by the packet that it came from. It touches the pixels of wanted ones only.
func (r *Recording) take(decoded av.Frame, tag av.Tag) error {
	defer decoded.Free()
	frames, packet := r.index.frames, int(tag.Serial-1)
	number := int(r.shownAs[packet])
	if number < r.next && r.next < len(frames) && frames[r.next].packet == packet { // it is the packet's second
		number = r.next
	}
	if number < r.next {
		return nil
	}
	r.next = number + 1
	if decoded.HasErrors() || decoded.IsCorrupt() {
		return failure.New(failure.Damaged, "the file is damaged: frame %d has errors", number)
	}
	if !r.isInterlaced && r.filters.Deinterlaces(decoded) {
		return errInterlaced
	}
	if len(r.wanted) == 0 || r.wanted[0] != number {
		return nil
	}
	r.wanted = r.wanted[1:]
	return r.onWanted(number, decoded)
}

// pass filters a frame and delivers it.
func (r *Recording) pass(number int, decoded av.Frame, neighbours filter.Neighbours) error {
	frame, err := r.filters.Wrap(decoded, neighbours)
	if err != nil {
		return fmt.Errorf("frame %d: %w", number, err)
	}
	frame.Index, frame.PTS = int64(number), r.index.frames[number].pts
	frame.Release = func() {}
	if err := r.deliver(frame); err != nil {
		return deliveryError{err}
	}
	return nil
}
