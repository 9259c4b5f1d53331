package skip_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/skip"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// skippingRounds is raised by the long tests.
var skippingRounds = 4

// account is what became of a file's frames.
type account struct {
	Frames  []Shown
	indexes []int64 // of all, decoded or not
	Decoded int
	err     error
}

// play ends after so many frames of the source, if it loops.
func play(t *testing.T, options Options, limit int) (a account) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reach := func(index int64) bool {
		if len(a.indexes) == limit {
			cancel()
			return false
		}
		a.indexes = append(a.indexes, index)
		return true
	}
	wanted := options.Wanted
	options.Wanted = func(index int64, elapsed time.Duration) bool {
		return reach(index) && (wanted == nil || wanted(index, elapsed))
	}
	options.OnSkip = func(index int64, _ bool) { reach(index) }
	options.OnDecode = func(_ time.Duration, frames, _ int) { a.Decoded += frames }
	source, err := ingest.New(options)
	Must(t, err)
	a.err = source.Run(ctx, func(f *tensor.Frame, _ float64) {
		a.Frames = append(a.Frames, Shown{Index: f.Index, PTS: f.PTS, Sum: Checksum(f), Damaged: f.Damaged})
		f.Release()
	})
	return a
}

func (a account) wantSameAs(t *testing.T, want account, how any) {
	t.Helper()
	isSame := slices.Equal(a.Frames, want.Frames) && slices.Equal(a.indexes, want.indexes)
	if !isSame || fmt.Sprint(a.err) != fmt.Sprint(want.err) {
		const message = "%v:\ngot  %v of %d, and %v\nwant %v of %d, and %v"
		t.Fatalf(message, how, a.Frames, len(a.indexes), a.err, want.Frames, len(want.indexes), want.err)
	}
}

// wantNoChange plays a file at some rates, with and without skipping.
func wantNoChange(t *testing.T, options Options, limit int, how any, rates ...float64) {
	t.Helper()
	want := play(t, AtRates(options, false, rates...), limit)
	play(t, AtRates(options, true, rates...), limit).wantSameAs(t, want, how)
}

// checkSkipping returns the share of frames that a low rate has decoded.
func checkSkipping(t *testing.T, path string, rounds int) float64 {
	random := rand.New(rand.NewPCG(8, uint64(len(filepath.Base(path)))))
	count := len(play(t, Options{Source: path}, -1).indexes)
	for round := range rounds {
		rates := []float64{0.2 + 6*random.Float64()*random.Float64()}
		options, limit := Options{Source: path, Threads: 1 + round%3}, -1
		if round%2 == 1 {
			rates = append(rates, 1/float64(1+random.IntN(4)))
		}
		if round%4 == 3 {
			options.Loop, limit = true, count*5/2
		}
		wantNoChange(t, options, limit, fmt.Sprint(round, rates), rates...)
	}
	return float64(play(t, AtRates(Options{Source: path}, true, 0.35), -1).Decoded) / float64(count)
}

// checkKeyframes has ffprobe say which frames are keyframes.
func checkKeyframes(t *testing.T, path string) {
	listed, err := exec.Command("ffprobe", "-v", "quiet", "-select_streams", "v:0",
		"-show_entries", "frame=key_frame,pict_type", "-of", "default=nw=1:nk=1", path).Output()
	Must(t, err)
	want, fields := play(t, Options{Source: path, Track: new(0)}, -1), strings.Fields(string(listed))
	isBetween := func(f Shown) bool { return fields[2*f.Index] != "1" || fields[2*f.Index+1] != "I" }
	want.Frames = slices.DeleteFunc(want.Frames, isBetween)
	got := play(t, Options{Source: path, Track: new(0), KeyframesOnly: true, Threads: 4}, -1)
	got.wantSameAs(t, want, "keyframes")
	if got.Decoded != len(want.Frames) {
		t.Errorf("%d frames were decoded for %d keyframes", got.Decoded, len(want.Frames))
	}
	options, limit := Options{Source: path, KeyframesOnly: true, Loop: true}, 3*len(want.indexes)
	wantNoChange(t, options, limit, "keyframes at a rate", 0.3)
}

func TestDecodingLessChangesNoFrame(t *testing.T) {
	for _, kind := range testmedia.Recordings {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			checkDecodingLess(t, kind.Write(t))
		})
	}
}

func checkDecodingLess(t *testing.T, path string) {
	// Only decoding tells the times or the number of their frames.
	opaque := []string{"open.avi", "mpeg2.mpg", "mpeg4.avi", "wmv.wmv", "palette.gif"}
	if share := checkSkipping(t, path, skippingRounds); share > 0.6 && !slices.Contains(opaque, filepath.Base(path)) {
		t.Errorf("%.2f of the frames were decoded", share)
	}
	checkKeyframes(t, path)
}

func TestDecodingLessChangesNoFrameOfOutsideFiles(t *testing.T) {
	paths, _ := filepath.Glob(os.Getenv("STREAMD_TEST_FILES"))
	pictures := filepath.Dir(testmedia.FFmpeg(t, "%02d.jpg", "-f lavfi -i testsrc2=s=64x48:d=2"))
	checkSkipping(t, pictures+"/*.jpg", 4)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Logf("%.2f of the frames were decoded", checkSkipping(t, path, 4))
			checkKeyframes(t, path)
		})
	}
}

// A stream that fails reads its file again, and goes by these indexes to count each frame once.
func TestAStoppedFileSkipsOnlyWhatAWholeRunDoes(t *testing.T) {
	const frames = 80
	path := testmedia.Clip(t, "n.mp4", frames, 10)
	skippedUntil := func(stop int64, options Options) (skipped []int64) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		reach := func(index int64) bool {
			if index == stop {
				cancel()
			}
			return false
		}
		options.Wanted = func(index int64, _ time.Duration) bool { return reach(index) }
		options.OnSkip = func(index int64, _ bool) {
			skipped = append(skipped, index)
			reach(index)
		}
		source, err := ingest.New(options)
		Must(t, err)
		_ = source.Run(ctx, nil)
		return skipped
	}
	for _, options := range []Options{{Threads: 1}, {Threads: 3}, {KeyframesOnly: true}} {
		options.Source = path
		options = AtRates(options, true, 0.4)
		whole := skippedUntil(frames, options)
		if len(whole) < frames/2 {
			t.Fatalf("a whole run skipped only %v", whole)
		}
		for stop := range int64(frames) {
			if got := skippedUntil(stop, options); !slices.Equal(got, whole[:min(len(got), len(whole))]) {
				t.Errorf("stopped at %d, it skipped\n%v, not the start of\n%v", stop, got, whole)
				break
			}
		}
	}
}

func TestTwoFieldsAreOneFrame(t *testing.T) {
	path := testmedia.Fields(t, 12, 4)
	checkSkipping(t, path, 2)
	checkKeyframes(t, path)
	if got := play(t, Options{Source: path, KeyframesOnly: true}, -1); len(got.Frames) != 3 || len(got.indexes) != 12 {
		t.Errorf("got %+v", got)
	}
}

func TestANewParameterSetIsNotLeftOutWithItsFrame(t *testing.T) {
	var data []byte
	for _, tuning := range []string{"cabac=0", "cabac=1"} {
		const encoding = "-f lavfi -i testsrc2=s=64x48:r=10:d=2 -x264-params keyint=10:scenecut=0:bframes=0:"
		part, err := os.ReadFile(testmedia.FFmpeg(t, "a.h264", encoding+tuning))
		Must(t, err)
		// Only the first keyframe of each part keeps its sets.
		sets, _, _ := bytes.Cut(part, []byte{0, 0, 1, 6})
		data = append(append(data, sets...), bytes.ReplaceAll(part, sets, nil)...)
	}
	path := filepath.Join(t.TempDir(), "both.h264")
	Must(t, os.WriteFile(path, data, 0o600))
	for _, options := range []Options{{Threads: 1}, {Threads: 3}, {KeyframesOnly: true}} {
		options.Source = path
		got := play(t, AtRates(options, true, 1.0/3), -1)
		got.wantSameAs(t, play(t, AtRates(Options{Source: path}, false, 1.0/3), -1), options)
		if len(got.Frames) != 2 || got.Decoded > 5 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAFileDecodesOnlyWhatItsWantedFramesNeed(t *testing.T) {
	const encoder = "-c:v libx264 -x264-params keyint=16:scenecut=0:bframes=2:b-adapt=0:b-pyramid=none"
	path := testmedia.Recording{Name: "b.mp4", Encoder: encoder}.Write(t)
	// Frame 3 pushes the first out. Frame 23 needs 16, 19, 22 and 25, and 46 needs 32, 35, 38, 41, 44 and 47.
	if got := play(t, AtRates(Options{Source: path}, true, 1/2.3), -1); len(got.Frames) != 3 || got.Decoded != 2+5+7 {
		t.Errorf("%d frames were decoded for %v", got.Decoded, got.Frames)
	}
}

func TestLookingAheadIsBounded(t *testing.T) {
	const frames = 3 * skip.MaxQueued / 2
	for _, gop := range []int{10, frames} {
		const encoding = "-f lavfi -i testsrc2=s=32x32:r=100 -frames:v %d -preset ultrafast -bf 2 -g %d"
		path := testmedia.FFmpeg(t, "long.mp4", fmt.Sprintf(encoding, frames, gop))
		skip.CheckBounds(t, path, AtRates(Options{}, true, 1/55.55).Due)
		wantNoChange(t, Options{Source: path}, -1, gop, 1/55.55)
	}
}

func TestDamageInAFileReachesNoUnmarkedFrameWhenLessIsDecoded(t *testing.T) {
	footage := testmedia.Footage{Size: "320x192", Tuning: "bframes=2"}.Film(t)
	clean := CleanFrames(t, footage)
	data, err := os.ReadFile(footage.Path)
	Must(t, err)
	packets := testmedia.Packets(t, footage.Path)
	for _, n := range []int{10, 14, 21, 25, 29, 33, 38} {
		second := packets[n].Start + demux.TSPacketBytes
		Must(t, os.WriteFile(footage.Path, slices.Concat(data[:second], data[second+demux.TSPacketBytes:]), 0o600))
		plain := Options{Source: footage.Path}
		for _, options := range []Options{AtRates(plain, true, 1.3), {Source: footage.Path, KeyframesOnly: true}} {
			got := play(t, options, -1)
			isUnmarked := slices.ContainsFunc(got.Frames, func(f Shown) bool {
				_, isClean := clean[f.Sum]
				return !isClean && !f.Damaged
			})
			if isUnmarked || ingest.Reason(got.err) != failure.Damaged {
				t.Errorf("with a hole in packet %d: got %v and %v", n, got.Frames, got.err)
			}
		}
	}
}
