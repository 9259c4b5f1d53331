package dataset

import (
	"context"
	"slices"

	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// deliverFrame takes a frame for one of the Outputs, with the stages that it has yet to go through.
// The frame's Format is the video's own. It is valid during the call only, and may come more than once.
type deliverFrame func(output int, left *stages.Pipeline, frame *tensor.Frame) error

// reading is a request for some of a video's frames.
type reading struct {
	video   *openVideo
	cached  *cachedVideo // if the dataset has a cache
	wanted  [][]int      // by output
	deliver deliverFrame
}

// offer delivers a frame to an output if that wants it.
func (r reading) offer(output int, left *stages.Pipeline, frame *tensor.Frame) error {
	if _, wants := slices.BinarySearch(r.wanted[output], int(frame.Index)); !wants {
		return nil
	}
	return r.deliver(output, left, frame)
}

// readFrames delivers the frames that each output wants of a video, in any order. Each list ascends with no repeats.
func (w *worker) readFrames(ctx context.Context, video *openVideo, wanted [][]int, deliver deliverFrame) error {
	r, all := reading{video: video, wanted: wanted, deliver: deliver}, union(wanted...)
	if w.cached != nil {
		r.cached = w.frameCache.videos[video.video]
		return w.cached.read(ctx, r, all)
	}
	return video.Read(ctx, all, func(frame *tensor.Frame) error {
		for output := range wanted {
			if err := r.offer(output, w.Outputs[output].Pipeline, frame); err != nil {
				return err
			}
		}
		return nil
	})
}
