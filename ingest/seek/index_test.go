package seek

import (
	"log/slog"
	"testing"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/tensor"
)

// Skippable and OnDecode are for the tests that also need a source, and so cannot be in this package.
func (x *Index) Skippable() bool { return x.skippable }

func (r *Recording) OnDecode(hear func(frame int)) {
	r.decoder.OnFrame = func(f av.Frame, tag av.Tag) error {
		hear(int(r.shownAs[tag.Serial-1]))
		return r.take(f, tag)
	}
}

func (r *Recording) Index() *Index { return r.index }

func FuzzIndex(f *testing.F) {
	seed, _ := (&Index{
		format: tensor.Format{Width: 2, Height: 2}, sizes: []int32{9, 9},
		frames: []indexedFrame{{0, 0}, {1, 40}}, starts: []start{{}, {packet: 1, frame: 1}},
		turns: []turn{{1, tensor.Orientation{FlipX: true}}},
	}).MarshalBinary()
	f.Add(seed)
	missing := demux.Options{Location: location.Location{Path: "none.mp4"}, Log: av.NewLogCapture(slog.Default())}
	f.Fuzz(func(t *testing.T, data []byte) {
		var index Index
		if index.UnmarshalBinary(data) != nil {
			return
		}
		r := Open(missing, &index, 1, nil)
		defer r.Close()
		if last := len(index.Played()) - 1; r.Read(t.Context(), []int{last}, nil) == nil {
			t.Error("a file that is not there was read")
		}
	})
}
