package dataset

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest"
)

const maxOpenVideos = 4 // for each worker

type openVideo struct {
	*ingest.Recording
	video    *video
	played   []time.Duration
	item     *item // that the timeline is of
	timeline timeline
}

// identity changes whenever the video does, and holds no secret.
func (v *video) identity() string { return fmt.Sprintln(v.path, v.stamp) }

// checkUnchanged makes no request: a server's file is checked as it is read.
func (v *video) checkUnchanged() error {
	now, err := stampOf(v.path)
	if err == nil && (now.size != v.stamp.size || now.modified != v.stamp.modified) {
		return errors.New("the file has changed since it was indexed; start the daemon again")
	}
	return err
}

func (w *worker) openItem(it *item) (o *openVideo, err error) {
	if err := it.video.checkUnchanged(); err != nil {
		return nil, err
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
	source, err := w.source(v)
	if err := errors.Join(err, index.UnmarshalBinary(v.index)); err != nil {
		return nil, err
	}
	recording, err := source.Open(index)
	recording.Onward = w.inOrder()
	return &openVideo{Recording: recording, video: v, played: index.Played()}, err
}
