package demux_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

var recordings = map[string]string{
	"r.ts": "", "r.mkv": " -live 1 -cluster_time_limit 500", "r.flv": " -seekable 0", "r.h264": "",
	"r.mp4": " -movflags empty_moov+frag_keyframe",
}

// recorder writes a file of 50 numbered frames bit by bit.
type recorder struct {
	t       *testing.T
	path    string
	data    []byte
	packets []testmedia.Packet
}

func newRecorder(t *testing.T, name, more string) *recorder {
	path := testmedia.FFmpeg(t, name, "-f lavfi -i "+testmedia.Numbered(50, 10)+testmedia.H264+recordings[name]+more)
	data, err := os.ReadFile(path)
	Must(t, err)
	return &recorder{t, filepath.Join(t.TempDir(), name), data, testmedia.Packets(t, path)}
}

// writeInto makes the file end within a packet, or whole for -1.
func (r *recorder) writeInto(packet int) {
	end := len(r.data)
	if packet >= 0 {
		end = r.packets[packet].Middle()
	}
	file, err := os.OpenFile(r.path, os.O_CREATE|os.O_WRONLY, 0o600)
	Must(r.t, err)
	_, err = file.Write(r.data[:end])
	Must(r.t, errors.Join(err, file.Close()))
}

// follow gives up on a silent writer soon, by a time that the watchdog's clock does not see.
func follow(t *testing.T, path string, stallTimeout time.Duration) *Viewing {
	return View(t, Options{Source: path, Live: new(true), StallTimeout: stallTimeout, Clock: &ManualClock{}})
}

func untilStalled(t *testing.T, v *Viewing) []Seen {
	t.Helper()
	frames := v.Until(-1)
	if err := <-v.Ended; ingest.Reason(err) != failure.Stalled {
		t.Fatalf("after %v: %v", Numbers(frames), err)
	}
	return frames
}

// allOf has no last frame for bare H.264, where nothing shows that it is whole.
func allOf(name string) []int {
	if name == "r.h264" {
		return Span(0, 48)
	}
	return Span(0, 49)
}

func eachRecording(t *testing.T, check func(t *testing.T, name string, r *recorder)) {
	t.Parallel()
	for name := range recordings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, name, newRecorder(t, name, " -bf 0"))
		})
	}
}

func TestARecordingIsFollowedUntilItIsReplaced(t *testing.T) {
	eachRecording(t, func(t *testing.T, _ string, r *recorder) {
		r.writeInto(35)
		v := follow(t, r.path, time.Hour)
		WantNumbers(t, v.Until(28), Span(0, 28))
		r.writeInto(-1)
		WantNumbers(t, v.Until(45), Span(29, 45))
		Must(t, os.Rename(r.path, r.path+".old"))
		r.writeInto(5)
		v.WantFailure(failure.Disconnected, "replaced or truncated")
	})
}

func TestNoFrameOfARecordingComesTwice(t *testing.T) {
	eachRecording(t, func(t *testing.T, name string, r *recorder) {
		r.writeInto(14)
		v := follow(t, r.path, 40*time.Millisecond)
		frames := untilStalled(t, v)
		for _, step := range []func(){
			func() {},
			func() { r.writeInto(27) },
			func() { Must(t, os.Truncate(r.path, int64(r.packets[20].Start))) },
			func() { Must(t, os.Remove(r.path)); r.writeInto(33) },
			func() { r.writeInto(-1) },
			func() { r.writeInto(-1) },
		} {
			step()
			frames = append(frames, untilStalled(t, v.Again())...)
		}
		WantNumbers(t, frames, allOf(name))
		if last := frames[len(frames)-1]; int(last.Index) != last.Number() || v.Damaged.Load() > 0 {
			t.Errorf("frame %d has the index %d, and %d were dropped", last.Number(), last.Index, v.Damaged.Load())
		}

		another := newRecorder(t, name, " -bf 0 -qp 2")
		Must(t, os.WriteFile(r.path, another.data, 0o600))
		WantNumbers(t, untilStalled(t, v.Again()), allOf(name))
	})
}

// H.265's decoder says nothing of a frame that lacks its end.
func TestAPauseWithinAFrameLeavesNoHalfFrame(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Codec: "hevc", Size: "320x192"}.Film(t)
	path := testmedia.FFmpeg(t, "r.ts", "-i "+footage.Path+" -frames:v 16 -c copy")
	whole := ReadAll(t, Options{Source: path})
	data, err := os.ReadFile(path)
	Must(t, err)
	keyframe := testmedia.Packets(t, path)[10]
	Must(t, os.Truncate(path, int64(keyframe.Middle()/188*188)))
	v := follow(t, path, 40*time.Millisecond)
	frames := untilStalled(t, v)
	Must(t, os.WriteFile(path, data, 0o600))
	frames = append(frames, untilStalled(t, v.Again())...)
	if got := ShownOf(frames...); !slices.Equal(got, ShownOf(whole...)) {
		t.Errorf("got %v, want %v", got, ShownOf(whole...))
	}
}

func TestAPauseAmongBFramesLosesNone(t *testing.T) {
	t.Parallel()
	r := newRecorder(t, "r.mkv", "")
	r.writeInto(12)
	v := follow(t, r.path, 40*time.Millisecond)
	numbers := Numbers(untilStalled(t, v))
	for _, packet := range []int{13, 25, -1} {
		r.writeInto(packet)
		numbers = append(numbers, Numbers(untilStalled(t, v.Again()))...)
	}
	if !slices.Equal(slices.Sorted(slices.Values(numbers)), Span(0, 49)) {
		t.Errorf("got %v", numbers)
	}
}

func TestAFinishedFileThatIsLivePlaysOnceUnlessItLoops(t *testing.T) {
	t.Parallel()
	path := testmedia.Clip(t, "n.mp4", 30, 10)
	v := follow(t, path, time.Hour)
	WantNumbers(t, untilStalled(t, v), Span(0, 29))
	WantNumbers(t, untilStalled(t, v.Again()))

	v = View(t, Options{Source: path, Live: new(true), Loop: true})
	WantNumbers(t, v.Until(-1), Span(0, 29))
	WantNumbers(t, v.Again().Until(-1), Span(0, 29))
}

func TestWaitingForARecordingCanBeStopped(t *testing.T) {
	t.Parallel()
	r := newRecorder(t, "r.ts", " -bf 0")
	r.writeInto(30)
	source, err := ingest.New(Options{Source: r.path, Live: new(true), StallTimeout: time.Hour})
	Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
		if Look(t, frame).Number() == 25 {
			time.AfterFunc(100*time.Millisecond, stop)
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestALongRecordingIsJoinedNearItsEnd(t *testing.T) {
	t.Parallel()
	const frames, written = 1200, 1100
	path := testmedia.FFmpeg(t, "long.ts", "-f lavfi -i testsrc2=s=64x48:r=10:d=120 "+x264+" -bf 0")
	data, err := os.ReadFile(path)
	Must(t, err)
	r := &recorder{t, path, data, testmedia.Packets(t, path)}
	Must(t, os.Truncate(path, int64(r.packets[written].Start)))
	var late int64
	source, err := ingest.New(Options{
		Source: path, Live: new(true), StallTimeout: 40 * time.Millisecond, Clock: &ManualClock{},
		OnDrop: func(frames int64, _ bool) { late += frames },
	})
	Must(t, err)
	var indexes []int64
	_ = source.Run(t.Context(), func(frame *tensor.Frame, _ float64) {
		indexes = append(indexes, Look(t, frame).Index)
		if len(indexes) == 1 {
			r.writeInto(-1)
		}
	})
	if len(indexes) > 200 || len(indexes)+int(late) != frames || indexes[len(indexes)-1] != frames-1 {
		t.Errorf("%d frames were dropped, and these came: %v", late, indexes)
	}
}
