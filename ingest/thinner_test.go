package ingest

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

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// thinningRounds is raised by the long tests.
var thinningRounds = 4

// atRates wants the first frame of each 1/rate, for any of the rates.
func atRates(options Options, thins bool, rates ...float64) Options {
	due := func(before, elapsed time.Duration) bool {
		interval := func(at time.Duration, rate float64) int { return int((at + time.Microsecond).Seconds() * rate) }
		return slices.ContainsFunc(rates, func(rate float64) bool { return interval(elapsed, rate) > interval(before, rate) })
	}
	before := -time.Hour
	options.Wanted = func(_ int64, elapsed time.Duration) bool {
		defer func() { before = elapsed }()
		return due(before, elapsed)
	}
	if thins {
		options.Due = due
	}
	return options
}

// shown is what must not depend on how much is decoded.
type shown struct {
	index   int64
	pts     time.Duration
	sum     uint32
	damaged bool
}

func shownOf(frames ...seen) (all []shown) {
	for _, f := range frames {
		all = append(all, shown{f.Index, f.PTS, f.sum, f.Damaged})
	}
	return all
}

// account is what became of a file's frames.
type account struct {
	frames  []shown
	indexes []int64 // of all, decoded or not
	decoded int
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
	options.OnDecode = func(_ time.Duration, frames, _ int) { a.decoded += frames }
	source, err := New(options)
	must(t, err)
	a.err = source.Run(ctx, func(f *tensor.Frame, _ float64) {
		a.frames = append(a.frames, shown{f.Index, f.PTS, checksum(f), f.Damaged})
		f.Release()
	})
	return a
}

func (a account) wantSameAs(t *testing.T, want account, how any) {
	t.Helper()
	if !slices.Equal(a.frames, want.frames) || !slices.Equal(a.indexes, want.indexes) || fmt.Sprint(a.err) != fmt.Sprint(want.err) {
		t.Fatalf("%v:\ngot  %v of %d, and %v\nwant %v of %d, and %v", how, a.frames, len(a.indexes), a.err, want.frames, len(want.indexes), want.err)
	}
}

// checkThinning returns the share of frames that a low rate has decoded.
func checkThinning(t *testing.T, path string, rounds int) float64 {
	random, count := rand.New(rand.NewPCG(8, uint64(len(filepath.Base(path))))), len(play(t, Options{Source: path}, -1).indexes)
	for round := range rounds {
		rates, options, limit := []float64{0.2 + 6*random.Float64()*random.Float64()}, Options{Source: path, Threads: 1 + round%3}, -1
		if round%2 == 1 {
			rates = append(rates, 1/float64(1+random.IntN(4)))
		}
		if round%4 == 3 {
			options.Loop, limit = true, count*5/2
		}
		play(t, atRates(options, true, rates...), limit).wantSameAs(t, play(t, atRates(options, false, rates...), limit), fmt.Sprint(round, rates))
	}
	return float64(play(t, atRates(Options{Source: path}, true, 0.35), -1).decoded) / float64(count)
}

// checkKeyframes has ffprobe say which frames are keyframes.
func checkKeyframes(t *testing.T, path string) {
	listed, err := exec.Command("ffprobe", "-v", "quiet", "-select_streams", "v:0", "-show_entries", "frame=key_frame,pict_type", "-of", "default=nw=1:nk=1", path).Output()
	must(t, err)
	want, fields := play(t, Options{Source: path, Track: new(0)}, -1), strings.Fields(string(listed))
	want.frames = slices.DeleteFunc(want.frames, func(f shown) bool { return fields[2*f.index] != "1" || fields[2*f.index+1] != "I" })
	got := play(t, Options{Source: path, Track: new(0), KeyframesOnly: true, Threads: 4}, -1)
	if got.wantSameAs(t, want, "keyframes"); got.decoded != len(want.frames) {
		t.Errorf("%d frames were decoded for %d keyframes", got.decoded, len(want.frames))
	}
	options, limit := Options{Source: path, KeyframesOnly: true, Loop: true}, 3*len(want.indexes)
	play(t, atRates(options, true, 0.3), limit).wantSameAs(t, play(t, atRates(options, false, 0.3), limit), "keyframes at a rate")
}

// checkDecodingLess is for each of testmedia's recordings.
func checkDecodingLess(t *testing.T, path string) {
	// Only decoding tells the times or the number of their frames.
	opaque := []string{"open.avi", "mpeg2.mpg", "mpeg4.avi", "wmv.wmv", "palette.gif"}
	if share := checkThinning(t, path, thinningRounds); share > 0.6 && !slices.Contains(opaque, filepath.Base(path)) {
		t.Errorf("%.2f of the frames were decoded", share)
	}
	checkKeyframes(t, path)
}

func TestDecodingLessChangesNoFrameOfOutsideFiles(t *testing.T) {
	paths, _ := filepath.Glob(os.Getenv("STREAMD_TEST_FILES"))
	pictures := filepath.Dir(testmedia.FFmpeg(t, "%02d.jpg", "-f lavfi -i testsrc2=s=64x48:d=2"))
	checkThinning(t, pictures+"/*.jpg", 4)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Logf("%.2f of the frames were decoded", checkThinning(t, path, 4))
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
		source, err := New(options)
		must(t, err)
		_ = source.Run(ctx, nil)
		return skipped
	}
	for _, options := range []Options{{Threads: 1}, {Threads: 3}, {KeyframesOnly: true}} {
		options.Source = path
		options = atRates(options, true, 0.4)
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
	checkThinning(t, path, 2)
	checkKeyframes(t, path)
	if got := play(t, Options{Source: path, KeyframesOnly: true}, -1); len(got.frames) != 3 || len(got.indexes) != 12 {
		t.Errorf("got %+v", got)
	}
}

func TestANewParameterSetIsNotLeftOutWithItsFrame(t *testing.T) {
	var data []byte
	for _, tuning := range []string{"cabac=0", "cabac=1"} {
		part, err := os.ReadFile(testmedia.FFmpeg(t, "a.h264", "-f lavfi -i testsrc2=s=64x48:r=10:d=2 -x264-params keyint=10:scenecut=0:bframes=0:"+tuning))
		must(t, err)
		// Only the first keyframe of each part keeps its sets.
		sets, _, _ := bytes.Cut(part, []byte{0, 0, 1, 6})
		data = append(append(data, sets...), bytes.ReplaceAll(part, sets, nil)...)
	}
	path := filepath.Join(t.TempDir(), "both.h264")
	must(t, os.WriteFile(path, data, 0o600))
	for _, options := range []Options{{Source: path, Threads: 1}, {Source: path, Threads: 3}, {Source: path, KeyframesOnly: true}} {
		got := play(t, atRates(options, true, 1.0/3), -1)
		if got.wantSameAs(t, play(t, atRates(Options{Source: path}, false, 1.0/3), -1), options); len(got.frames) != 2 || got.decoded > 5 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAFileDecodesOnlyWhatItsWantedFramesNeed(t *testing.T) {
	path := testmedia.Recording{Name: "b.mp4", Encoder: "-c:v libx264 -x264-params keyint=16:scenecut=0:bframes=2:b-adapt=0:b-pyramid=none"}.Write(t)
	// Frame 3 pushes the first out. Frame 23 needs 16, 19, 22 and 25, and 46 needs 32, 35, 38, 41, 44 and 47.
	if got := play(t, atRates(Options{Source: path}, true, 1/2.3), -1); len(got.frames) != 3 || got.decoded != 2+5+7 {
		t.Errorf("%d frames were decoded for %v", got.decoded, got.frames)
	}
}

func TestLookingAheadIsBounded(t *testing.T) {
	const frames = 3 * maxLineup / 2
	for _, gop := range []int{10, frames} {
		path := testmedia.FFmpeg(t, "long.mp4", fmt.Sprintf("-f lavfi -i testsrc2=s=32x32:r=100 -frames:v %d -preset ultrafast -bf 2 -g %d", frames, gop))
		options := atRates(Options{Source: path}, true, 1/55.55)
		source, err := New(options)
		must(t, err)
		p := &playback{Source: source, deliver: func(f *tensor.Frame, _ float64) { f.Release() }}
		source.options.OnDecode = func(time.Duration, int, int) {
			if len(p.held) > maxHeldPackets || len(p.lineup) > maxLineup {
				t.Fatalf("%d packets are held, and %d frames lined up", len(p.held), len(p.lineup))
			}
		}
		must(t, source.play(t.Context(), p))
		play(t, atRates(Options{Source: path}, true, 1/55.55), -1).wantSameAs(t, play(t, atRates(Options{Source: path}, false, 1/55.55), -1), gop)
	}
}

func TestDamageInAFileReachesNoUnmarkedFrameWhenLessIsDecoded(t *testing.T) {
	footage := testmedia.Footage{Size: "320x192", Tuning: "bframes=2"}.Film(t)
	clean := cleanFrames(t, footage)
	data, err := os.ReadFile(footage.Path)
	must(t, err)
	packets := testmedia.Packets(t, footage.Path)
	for _, n := range []int{10, 14, 21, 25, 29, 33, 38} {
		second := packets[n].Start + tsPacketBytes
		must(t, os.WriteFile(footage.Path, slices.Concat(data[:second], data[second+tsPacketBytes:]), 0o600))
		for _, options := range []Options{atRates(Options{Source: footage.Path}, true, 1.3), {Source: footage.Path, KeyframesOnly: true}} {
			got := play(t, options, -1)
			isUnmarked := slices.ContainsFunc(got.frames, func(f shown) bool {
				_, isClean := clean[f.sum]
				return !isClean && !f.damaged
			})
			if isUnmarked || Reason(got.err) != damaged {
				t.Errorf("with a hole in packet %d: got %v and %v", n, got.frames, got.err)
			}
		}
	}
}

func FuzzRoles(f *testing.F) {
	f.Add([]byte{1, 100, 0, 30, 0xff}, []byte{0, 0, 0, 2, 0x65, 0x88})
	f.Add(append(append([]byte{1}, make([]byte, 20)...), 3, 1, 33, 0, 1, 0, 3, 0x42, 1, 3), []byte{0, 0, 0, 3, 0, 2, 0x80})
	f.Add([]byte{0, 0, 1, 0x42, 1, 1}, []byte{0, 0, 1, 0, 0, 0x18, 0, 0, 1, 0xb6, 0x80})
	f.Fuzz(func(t *testing.T, header, data []byte) {
		for _, name := range predicted {
			r := roleReader{name: name}
			if r.configure(header); r.lengthBytes > 4 {
				t.Fatalf("a length has %d bytes", r.lengthBytes)
			}
			if first, again := r.ofData(data), r.ofData(data); first.blank && first.disposable || again.informs && r.parameters != 0 {
				t.Errorf("%s: got %+v, and then %+v", name, first, again)
			}
		}
	})
}
