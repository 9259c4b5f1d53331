package dataset

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/tensor"
)

const (
	maxOpenVideos = 4 // for each worker
	// onwardBytes are fetched beyond the frames that are read, if those that follow will be too.
	onwardBytes = 256 << 10
)

type openVideo struct {
	*ingest.Recording
	reader   *storage.Reader // nil if FFmpeg reads the file itself
	index    *ingest.Index
	video    *video
	played   []time.Duration
	item     *item // that the timeline is of
	timeline timeline
}

// identity changes whenever the video does, and holds no secret.
func (v *video) identity() string { return v.file.Key + " " + v.file.Stamp + "\n" }

// checkUnchanged makes no request: a server's file is checked as it is read.
func (v *video) checkUnchanged() error { return v.file.CheckUnchanged() }

// Read is the recording's, but fetches the frames' bytes in few requests, and blames no outage on the video.
func (o *openVideo) Read(ctx context.Context, frames []int, deliver func(*tensor.Frame) error) error {
	if o.reader == nil {
		return o.Recording.Read(ctx, frames, deliver)
	}
	ranges := o.index.Ranges(frames, o.reader.Size())
	if !o.Onward {
		defer o.reader.Forget()
	} else if len(ranges) > 0 {
		ranges[len(ranges)-1][1] += onwardBytes
	}
	o.reader.Expect(ctx, ranges)
	err := o.Recording.Read(ctx, frames, func(frame *tensor.Frame) error {
		if err := o.reader.Err(); err != nil { // FFmpeg has taken it for the file's end
			return err
		}
		return deliver(frame)
	})
	return cmp.Or(markOutage(o.reader.Err()), err)
}

// Close frees the decoder and the file.
func (o *openVideo) Close() {
	o.Recording.Close()
	o.reader.Close()
}

func (w *worker) openItem(it *item) (o *openVideo, err error) {
	if err := it.video.checkUnchanged(); err != nil {
		return nil, err
	}
	if last := len(w.open) - 1; last >= 0 && w.open[last].reader.Err() != nil {
		w.open[last].Close()
		w.open = w.open[:last]
	} else if last >= 0 && w.open[last].reader != nil && w.open[last].video != it.video {
		w.open[last].reader.Forget()
	}
	if last := len(w.open) - 1; last >= 0 && w.nvdec != nil && w.open[last].video != it.video {
		w.open[last].StopDecoding() // so that the next video takes its hardware decoder over
	}
	if i := slices.IndexFunc(w.open, func(o *openVideo) bool { return o.video == it.video }); i >= 0 {
		o = w.open[i]
		w.open = slices.Delete(w.open, i, i+1)
	} else {
		o, err = w.openFile(it.video)
		if err != nil {
			return nil, err
		}
	}
	w.open = append(w.open, o)
	if len(w.open) > maxOpenVideos {
		w.open[0].Close()
		w.open = slices.Delete(w.open, 0, 1)
	}
	if o.item != it {
		o.item = it
		o.timeline = newTimeline(&w.Sampling, it.Entry, o.played)
	}
	return o, nil
}

func (w *worker) openFile(v *video) (*openVideo, error) {
	index := &ingest.Index{}
	source, reader, err := w.source(context.Background(), v, w.nvdec) // each Read brings its own
	if err := errors.Join(err, index.UnmarshalBinary(v.index)); err != nil {
		reader.Close()
		return nil, err
	}
	recording, err := source.Open(index)
	recording.Onward = w.inOrder()
	return &openVideo{Recording: recording, reader: reader, index: index, video: v, played: index.Played()}, err
}
