package ingest

// #include <libavformat/avformat.h>
import "C"

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/streamd-io/streamd/tensor"
)

// yieldEvery is in packets. A goroutine that has not yielded for 10 ms sets Go's monitor polling every 20 µs.
const yieldEvery = 8

// Recording reads any frames of a file, each just as reading from the start gives it. Its methods are for one goroutine.
type Recording struct {
	// Onward keeps the decoder going after a Read, for a caller that will ask for the frames that follow.
	Onward bool

	playback playback
	seeker   seeker
	shownAs  []int32 // each packet's first frame, or -1

	// These are of the decoding under way.
	from    start
	roles   roleReader
	next    int // the first frame that may still come out
	wanted  []int
	deliver func(*tensor.Frame) error
}

// Open takes the index of the source's file. The file is opened by the first Read.
func (s *Source) Open(index *Index) (*Recording, error) {
	c, err := s.newConnection()
	r := &Recording{seeker: seeker{connection: c, index: index}, shownAs: slices.Repeat([]int32{-1}, len(index.sizes))}
	r.playback = playback{Source: s, ear: c.ear, take: r.take, clock: clock{pictures: 1}}
	for i, frame := range slices.Backward(index.frames) {
		r.shownAs[frame.packet] = int32(i)
	}
	return r, err
}

// Close frees the file and the decoder.
func (r *Recording) Close() {
	r.rest()
	r.seeker.close()
	r.playback.converter.free()
}

// rest drops the decoder. Each Read starts with a new one, so that its frames owe nothing to an earlier Read.
func (r *Recording) rest() {
	freeDecoder(r.playback.decoder)
	r.playback.decoder = nil
}

// deliveryError is the caller's own, which trying again would not cure.
type deliveryError struct{ error }

// Read passes on the frames with the given indexes, which ascend. A frame is valid during the call only, and may come
// more than once. After an error, those that came may be damaged.
func (r *Recording) Read(ctx context.Context, frames []int, deliver func(*tensor.Frame) error) (err error) {
	index := r.seeker.index
	if len(frames) == 0 || frames[0] < 0 || frames[len(frames)-1] >= len(index.frames) {
		return fmt.Errorf("its frames are numbered from 0 to %d", len(index.frames)-1)
	}
	r.deliver = deliver
	if frames[0] < r.next || index.starts[index.startOf(frames[0])].packet > r.seeker.next {
		r.rest()
	}
	// The second try skips nothing, since an encoder may list among a frame's references one that it has marked as none.
	for _, isPlain := range []bool{false, true} {
		if err = r.read(ctx, frames, isPlain); err != nil || !r.Onward {
			r.rest()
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

// read decodes one stretch of packets after another, and jumps wherever a keyframe makes those between needless.
func (r *Recording) read(ctx context.Context, frames []int, isPlain bool) error {
	index, isUnderWay := r.seeker.index, r.playback.decoder != nil
	for len(frames) > 0 {
		first, last, count := index.startOf(frames[0]), 0, 0
		for ; count < len(frames) && (count == 0 || index.starts[index.startOf(frames[count])].packet <= last+1); count++ {
			last = max(last, index.frames[frames[count]].packet)
		}
		if !isUnderWay {
			if err := r.begin(first); err != nil {
				return err
			}
		}
		r.wanted, frames, isUnderWay = frames[:count], frames[count:], false
		if err := r.decode(ctx, last, index.skippable && !isPlain, r.Onward && !isPlain && len(frames) == 0); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recording) begin(start int) error {
	p := &r.playback
	if err := r.seeker.seek(start); err != nil {
		return err
	}
	r.from, p.track, p.integrity = r.seeker.index.starts[start], r.seeker.track, integrity{}
	r.roles = newRoleReader(&p.track)
	if r.next = r.from.frame; p.decoder == nil {
		return p.openDecoder()
	}
	return nil
}

// decode feeds the packets up to the last. To go onward, it then feeds more until the frames are out, where otherwise it drains.
func (r *Recording) decode(ctx context.Context, last int, skips, onward bool) error {
	p, index, wanted := &r.playback, r.seeker.index, r.wanted
	for (r.seeker.next <= last || onward && len(r.wanted) > 0 && r.next <= r.wanted[0]) && r.seeker.next < len(index.sizes) && p.faults == 0 {
		frame := int(r.shownAs[r.seeker.next])
		if r.seeker.next%yieldEvery == 0 {
			runtime.Gosched()
		}
		coded, err := r.seeker.read()
		if err != nil {
			return err
		}
		_, isWanted := slices.BinarySearch(wanted, frame)
		if role := r.roles.read(coded); skips && role.disposable && !role.informs && !isWanted && (!onward || frame < wanted[len(wanted)-1]) {
			coded.free()
			continue
		}
		p.serial = int64(r.seeker.next)
		attach(coded, note{serial: p.serial})
		p.leading = frame < r.from.frame // it may refer to what lies before the start
		err = p.decode(ctx, coded.avPacket)
		if coded.free(); err != nil {
			return err
		}
		if p.leading {
			p.faults, p.firstFault = 0, nil
		}
	}
	if !onward || len(r.wanted) > 0 {
		if err := p.flush(ctx); err != nil {
			return err
		}
		r.next = len(index.frames)
	}
	if len(r.wanted) > 0 {
		p.fault(fmt.Errorf("frame %d does not decode", r.wanted[0]))
	}
	if p.faults > 0 {
		return failf(damaged, "the file is damaged between frames %d and %d: %w", r.from.frame, wanted[len(wanted)-1], p.firstFault)
	}
	return nil
}

// take knows a decoded frame by the packet that it came from. It touches the pixels of wanted ones only.
func (r *Recording) take(decoded *C.AVFrame) error {
	defer freeFrame(decoded)
	p, frames := &r.playback, r.seeker.index.frames
	packet := int(p.noteOf(decoded).serial - 1)
	number := int(r.shownAs[packet])
	if number < r.next && r.next < len(frames) && frames[r.next].packet == packet { // it is the packet's second
		number = r.next
	}
	if number < r.next {
		return nil
	}
	if r.next = number + 1; decoded.decode_error_flags != 0 || decoded.flags&C.AV_FRAME_FLAG_CORRUPT != 0 {
		return failf(damaged, "the file is damaged: frame %d has errors", number)
	}
	if len(r.wanted) == 0 || r.wanted[0] != number {
		return nil
	}
	r.wanted = r.wanted[1:]
	p.track.tagAspect(decoded)
	frame, err := p.converter.frame(decoded)
	if err != nil {
		return fmt.Errorf("frame %d: %w", number, err)
	}
	frame.Index, frame.PTS, frame.Release = int64(number), frames[number].pts, func() {}
	if err := r.deliver(frame); err != nil {
		return deliveryError{err}
	}
	return nil
}
