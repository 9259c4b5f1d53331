package av_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

var asStored = av.PictureOptions{AsStored: true}

// wantPixels holds frames to the RGB that the ffmpeg program makes with some arguments.
func wantPixels(t *testing.T, frames []Seen, arguments string) {
	t.Helper()
	const exactly = " -fps_mode passthrough -sws_flags neighbor+accurate_rnd+full_chroma_int+bitexact -pix_fmt rgb24"
	want := testmedia.ReadFile(t, testmedia.FFmpeg(t, "want.rgb", arguments+exactly))
	var got []byte
	for _, frame := range frames {
		got = append(got, frame.RGB...)
	}
	if len(got) != len(want) {
		t.Fatalf("ffmpeg gives %d bytes, and we %d frames of %+v", len(want), len(frames), frames[0].Format)
	}
	if worst, bias := plantest.Difference(tensor.Uint8, got, want); worst > 2 || math.Abs(bias) > 0.6 {
		t.Errorf("off by %g levels, on average %.2f", worst, bias)
	}
}

func wantSize(t *testing.T, format tensor.Format, width, height int) {
	t.Helper()
	if w, h := format.Upright(); w != width || h != height {
		t.Fatalf("it is %dx%d, want %dx%d", w, h, width, height)
	}
}

// readEveryWay returns a file's frames. It wants the same from a dataset, from a stream that leaves some out or has
// only keyframes, from one that resumes at a bookmark, and from probe.
func readEveryWay(t *testing.T, options Options) []Seen {
	t.Helper()
	played := ReadAll(t, options)
	wantSame := func(way string, frames ...Seen) {
		t.Helper()
		if len(frames) == 0 {
			t.Fatalf("%s gives no frame", way)
		}
		for _, got := range frames {
			if want := played[got.Index]; got.Sum != want.Sum || got.Format != want.Format || got.Damaged {
				t.Fatalf("%s, frame %d is %+v, want %+v", way, got.Index, got.Format, want.Format)
			}
		}
	}
	wantSame("with fps", ReadAll(t, AtRates(options, true, 0.7))...)
	keyframes := options
	keyframes.KeyframesOnly = true
	wantSame("with keyframes_only", ReadAll(t, keyframes)...)

	var bookmarks []ingest.Keyframe
	resuming := options
	resuming.OnKeyframe = func(k ingest.Keyframe) { bookmarks = append(bookmarks, k) }
	ReadAll(t, resuming)
	for _, bookmark := range bookmarks {
		resuming.From = &bookmark
		wantSame("from a bookmark", ReadAll(t, resuming)...)
	}

	source, err := ingest.New(options)
	Must(t, err)
	made, err := source.Index(t.Context())
	Must(t, err)
	cached, err := made.MarshalBinary()
	Must(t, err)
	var index ingest.Index
	Must(t, index.UnmarshalBinary(cached))
	recording, err := source.Open(&index)
	Must(t, err)
	defer recording.Close()
	for _, frame := range rand.New(rand.NewPCG(1, 2)).Perm(len(played)) {
		Must(t, recording.Read(t.Context(), []int{frame}, func(got *tensor.Frame) error {
			wantSame("in a dataset", Seen{Frame: *got, Sum: Checksum(got)})
			return nil
		}))
	}
	report, err := ingest.Probe(t.Context(), options, math.MaxInt64)
	Must(t, err)
	width, height := played[0].Format.Upright()
	wantSize(t, index.Format(), width, height)
	wantSize(t, report.Format, width, height)
	return played
}
