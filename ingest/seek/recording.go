// Package seek indexes a file, and then reads any of its frames. It is not for other programs.
package seek

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/decode"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/filter"
	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/tensor"
)

// yieldEvery is in packets. A goroutine that has not yielded for 10 ms sets Go's monitor polling every 20 µs.
const yieldEvery = 8

// Recording reads any frames of a file, each just as reading from the start gives it. It is for one goroutine.
type Recording struct {
	// Onward keeps the decoder going after a Read, for a caller that will ask for the frames that follow.
	// Otherwise each Read has a new one, so that its frames owe nothing to an earlier Read.
	Onward bool

	index   *Index
	seeker  seeker
	decoder decode.Decoder
	filters filter.Chain
	shownAs []int32 // each packet's first frame, or -1

	isInterlaced bool             // a frame to deinterlace has been met, so each is read with its neighbours
	kept         map[int]av.Frame // the last three of those, by number

	// These are of the decoding under way.
	from     start
	units    *nal.Reader
	fault    error // the first
	next     int   // the first frame that may still come out
	wanted   []int
	onWanted func(number int, decoded av.Frame) error
	deliver  func(*tensor.Frame) error
}

// Open takes the index of a file, which is opened by the first Read.
func Open(o demux.Options, index *Index, threads int, nvdec *decode.NVDEC) *Recording {
	r := &Recording{index: index, seeker: seeker{options: o, index: index}, kept: map[int]av.Frame{}}
	r.filters = filter.Chain{Options: o.Picture, Log: o.Log}
	r.decoder = decode.Decoder{Log: o.Log, NVDEC: nvdec, Threads: threads, OnFrame: r.take}
	r.decoder.OnFault = func(cause error) error {
		r.fault = cmp.Or(r.fault, cause)
		return nil
	}
	r.decoder.OnSigns = func(signs av.Signs) {
		if signs.Concealed {
			r.fault = cmp.Or(r.fault, decode.ErrConcealed)
		}
	}
	r.shownAs = slices.Repeat([]int32{-1}, len(index.sizes))
	for i, frame := range slices.Backward(index.frames) {
		r.shownAs[frame.packet] = int32(i)
	}
	return r
}

// Close frees the file and the decoder.
func (r *Recording) Close() {
	r.stopDecoding()
	r.seeker.close()
	r.filters.Free()
}

func (r *Recording) stopDecoding() {
	r.decoder.Close()
	r.forget(func(int) bool { return true })
}

// deliveryError is the caller's own, which trying again would not cure.
type deliveryError struct{ error }

// Read passes on the frames with the given indexes, which ascend. A frame is valid during the call only, and may come
// more than once. After an error, those that came may be damaged.
func (r *Recording) Read(ctx context.Context, frames []int, deliver func(*tensor.Frame) error) (err error) {
	if len(frames) == 0 || frames[0] < 0 || frames[len(frames)-1] >= len(r.index.frames) {
		return fmt.Errorf("its frames are numbered from 0 to %d", len(r.index.frames)-1)
	}
	r.deliver = deliver
	// The second try skips nothing, since an encoder may list among a frame's references one that it has marked as none.
	for _, isPlain := range []bool{false, true} {
		err = r.try(ctx, frames, isPlain)
		if err != nil || !r.Onward {
			r.stopDecoding()
		}
		if own, is := errors.AsType[deliveryError](err); is {
			return own.error
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		r.seeker.close()
	}
	return err
}

// try decodes no neighbours until it meets an interlaced frame, so that progressive video costs no more.
func (r *Recording) try(ctx context.Context, frames []int, isPlain bool) error {
	if !r.isInterlaced {
		err := r.read(ctx, frames, isPlain, func(number int, decoded av.Frame) error {
			return r.pass(number, decoded, filter.Neighbours{})
		})
		if !errors.Is(err, errInterlaced) {
			return err
		}
		r.isInterlaced = true
		r.stopDecoding()
	}
	return r.readWithNeighbours(ctx, frames, isPlain)
}

// read decodes one stretch of packets after another, and jumps wherever a keyframe makes those between needless.
func (r *Recording) read(ctx context.Context, frames []int, isPlain bool, onWanted func(int, av.Frame) error) error {
	r.onWanted = onWanted
	if frames[0] < r.next || r.index.startPacket(frames[0]) > r.seeker.next {
		r.decoder.Close()
	}
	for isUnderWay := r.decoder.Codec() != nil; len(frames) > 0; isUnderWay = false {
		if !isUnderWay {
			if err := r.begin(r.index.startOf(frames[0])); err != nil {
				return err
			}
		}
		count, last := 0, 0
		for count < len(frames) && (count == 0 || r.index.startPacket(frames[count]) <= last+1) {
			last = max(last, r.index.frames[frames[count]].packet)
			count++
		}
		if !r.index.skippable && last+1 < len(r.shownAs) && r.shownAs[last+1] < 0 { // it may be the second field
			last++
		}
		r.wanted, frames = frames[:count], frames[count:]
		skips, onward := r.index.skippable && !isPlain, r.Onward && !isPlain && len(frames) == 0
		if err := r.decode(ctx, last, skips, onward); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recording) begin(start int) error {
	if err := r.seeker.seek(start); err != nil {
		return err
	}
	if err := r.filters.Check(r.seeker.track); err != nil {
		return err
	}
	r.from = r.index.starts[start]
	r.next, r.fault = r.from.frame, nil
	r.units = r.seeker.track.NewReader()
	r.decoder.Track = r.seeker.track
	if r.decoder.Codec() == nil {
		return r.decoder.Open()
	}
	return nil
}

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
		if frame < r.from.frame { // it may refer to what lies before the start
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
