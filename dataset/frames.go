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

// timelineOf returns an item's, which is valid until the worker turns to another item.
func (w *worker) timelineOf(it *item) (*timeline, error) {
	video, err := w.openItem(it)
	if err != nil {
		return nil, err
	}
	return &video.timeline, nil
}

// readFrames delivers the frames that each output wants of an item, in any order. Each list ascends with no repeats.
func (w *worker) readFrames(ctx context.Context, it *item, wanted [][]int, deliver deliverFrame) error {
	video, err := w.openItem(it)
	if err != nil {
		return err
	}
	all := union(wanted...)
	if w.cached != nil {
		return w.cached.read(ctx, reading{video, w.frameCache.videos[it.video], wanted, deliver}, all)
	}
	return video.Read(ctx, all, func(frame *tensor.Frame) error {
		for output, indices := range wanted {
			if _, wants := slices.BinarySearch(indices, int(frame.Index)); !wants {
				continue
			}
			if err := deliver(output, w.Outputs[output].Pipeline, frame); err != nil {
				return err
			}
		}
		return nil
	})
}
