// Package seek indexes a file, and then reads any of its frames. It is not for other programs.
package seek

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/decode"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/filter"
	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/tensor"
)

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
	keyTime  int64 // of its first keyframe
	isLeadIn bool  // the last packet is hidden by an edit list, and frames that are shown may refer to it
	fault    error // the first
	next     int   // the first frame that may still come out
	wanted   []int
	onWanted func(number int, decoded av.Frame) error
	deliver  func(*tensor.Frame) error
}

// Open takes the index of a file, which is opened by the first Read.
func Open(o demux.Options, index *Index, threads int, nvdec *decode.NVDEC) *Recording {
	o.Local.IsIndexed = true
	r := &Recording{index: index, seeker: seeker{options: o, index: index}, kept: map[int]av.Frame{}}
	r.filters = filter.Chain{Options: o.Picture, Log: o.Log}
	r.decoder = decode.Decoder{Log: o.Log, NVDEC: nvdec, Threads: threads, OnFrame: r.take}
	r.decoder.OnFault = func(cause error) error {
		if errors.Is(cause, decode.ErrWithheld) { // it is not this packet's, so it stands even if that is not needed
			return failure.New(failure.Damaged, "the file is damaged after frame %d: %w", r.from.frame, cause)
		}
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

// SetOnHost says whether the frames that a GPU decodes are moved to the host's memory.
func (r *Recording) SetOnHost(onHost bool) { r.filters.OnHost = onHost }

// Close frees the file and the decoder.
func (r *Recording) Close() {
	r.StopDecoding()
	r.seeker.close()
	r.filters.Free()
}

// StopDecoding frees the decoder that Onward has kept going.
func (r *Recording) StopDecoding() {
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
			r.StopDecoding()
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
		r.StopDecoding()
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
	r.keyTime = av.NoTime
	r.units = r.seeker.track.NewReader()
	r.decoder.Track = r.seeker.track
	if r.decoder.Codec() == nil {
		return r.decoder.Open()
	}
	return nil
}
