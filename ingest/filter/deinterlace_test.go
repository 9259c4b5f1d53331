package filter_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	moving = "-f lavfi -i testsrc2=s=128x96:r=20:d=3 "
	x264   = " -c:v libx264 -preset veryfast -x264-params keyint=8:scenecut=0:bframes=2:b-adapt=0"
	topX   = moving + "-vf interlace=tff:lowpass=off" + x264 + ":tff=1"
)

func deinterlacing(source string) Options {
	return Options{Source: source, Picture: av.PictureOptions{Deinterlace: true}}
}

func sums(frames []Seen) (all []uint32) {
	for _, f := range frames {
		all = append(all, f.Sum)
	}
	return all
}

// byFFmpeg returns the checksums of what the ffmpeg program makes of a file, after any filters that come first.
func byFFmpeg(t *testing.T, path, first string) []uint32 {
	// The decoders of MPEG-2 and DV round differently without the processor's extensions.
	arguments := "-cpuflags -1 -i " + path + " -vf " + first + "yadif=deint=interlaced -fps_mode passthrough -c:v rawvideo"
	return sums(ReadAll(t, Options{Source: testmedia.FFmpeg(t, "want.nut", arguments)}))
}

func joined(t *testing.T, paths ...string) string {
	var all []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		Must(t, err)
		all = append(all, data...)
	}
	Must(t, os.WriteFile(paths[0]+".h264", all, 0o600))
	return paths[0] + ".h264"
}

// checkRecording wants random clips, and then all frames in turn, to be those of the stream.
func checkRecording(t *testing.T, options Options, played []Seen) {
	source, err := ingest.New(options)
	Must(t, err)
	index, err := source.Index(t.Context())
	Must(t, err)
	r, err := source.Open(index)
	Must(t, err)
	defer r.Close()
	check := func(frames ...int) {
		var got []int
		Must(t, r.Read(t.Context(), frames, func(frame *tensor.Frame) error {
			if want := played[frame.Index]; Checksum(frame) != want.Sum || frame.Format != want.Format {
				t.Fatalf("of %v, frame %d is not the stream's", frames, frame.Index)
			}
			got = append(got, int(frame.Index))
			return nil
		}))
		if slices.Sort(got); !slices.Equal(slices.Compact(got), frames) {
			t.Fatalf("got frames %v, want %v", got, frames)
		}
	}
	random := rand.New(rand.NewPCG(5, 1))
	for i := range 40 {
		r.Onward = i%4 > 1
		var frames []int
		stride := 1 + random.IntN(5)
		for n := random.IntN(len(played)); n < len(played) && len(frames) <= i%5; n += stride {
			frames = append(frames, n)
		}
		check(frames...)
	}
	r.Onward = true
	for n := range played {
		check(n)
		check(n)
	}
}

func TestDeinterlacedFramesAreThoseOfFFmpeg(t *testing.T) {
	const bottom = moving + "-vf interlace=bff:lowpass=off"
	top := testmedia.FFmpeg(t, "top.h264", topX)
	progressive := testmedia.FFmpeg(t, "progressive.h264", moving+"-t 0.5"+x264)
	for name, path := range map[string]string{
		"top first":    testmedia.FFmpeg(t, "a.mp4", topX),
		"bottom first": testmedia.FFmpeg(t, "a.mkv", bottom+x264+":bff=1:open-gop=1"),
		"ten bits":     testmedia.FFmpeg(t, "a.mp4", topX+" -pix_fmt yuv422p10le"),
		"MPEG-2":       testmedia.FFmpeg(t, "a.ts", bottom+" -c:v mpeg2video -flags +ilme+ildct -g 8 -bf 2"),
		"fields":       testmedia.Fields(t, 12, 2),
		"one frame":    testmedia.FFmpeg(t, "a.mp4", topX+" -frames:v 1"),
		"both kinds":   joined(t, progressive, top, progressive, top),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plain, got := ReadAll(t, Options{Source: path}), ReadAll(t, deinterlacing(path))
			if !slices.Equal(sums(got), byFFmpeg(t, path, "")) || slices.Equal(sums(got), sums(plain)) {
				t.Fatalf("its %d frames are not yadif's", len(got))
			}
			for i, want := range plain {
				if got[i].Index != want.Index || got[i].PTS != want.PTS || got[i].Format != want.Format {
					t.Fatalf("frame %d has become %d at %s, %+v", i, got[i].Index, got[i].PTS, got[i].Format)
				}
			}
			checkRecording(t, deinterlacing(path), got)
			checkRecording(t, Options{Source: path}, plain)
		})
	}
}

func TestEachSizeAndEachLapIsDeinterlacedByItself(t *testing.T) {
	t.Parallel()
	large, small := testmedia.FFmpeg(t, "a.h264", topX), testmedia.FFmpeg(t, "b.h264", topX+" -s 96x64")
	want := slices.Concat(byFFmpeg(t, large, ""), byFFmpeg(t, small, ""))
	options := deinterlacing(joined(t, large, small))
	checkRecording(t, options, ReadAll(t, options))
	options.Loop = true
	got, err := Read(t, options, 2*len(want))
	if err != nil || !slices.Equal(sums(got), slices.Repeat(want, 2)) {
		t.Errorf("two laps give %d other frames, and %v", len(got), err)
	}
}

func TestARateChangesNoDeinterlacedFrame(t *testing.T) {
	t.Parallel()
	options := deinterlacing(testmedia.FFmpeg(t, "a.mp4", topX))
	all := ShownOf(ReadAll(t, options)...)
	var want []Shown
	for i := 0; i < len(all); i += 4 {
		want = append(want, all[i])
	}
	if got := ShownOf(ReadAll(t, AtRates(options, true, 2.5))...); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestKeyframesAreDeinterlacedAlone(t *testing.T) {
	t.Parallel()
	options := deinterlacing(testmedia.FFmpeg(t, "a.mp4", topX))
	options.KeyframesOnly = true
	got := ReadAll(t, options)
	if len(got) != 4 {
		t.Fatalf("got %d keyframes", len(got))
	}
	for _, f := range got {
		if want := byFFmpeg(t, options.Source, fmt.Sprintf(`select=eq(n\,%d),`, f.Index)); f.Sum != want[0] {
			t.Errorf("frame %d is not yadif's", f.Index)
		}
	}
}

func interlacedFootage(t *testing.T) *testmedia.Footage {
	return testmedia.Footage{Size: "80x64", Tuning: "tff=1"}.Film(t)
}

func TestACamerasLossEndsARunOfNeighbours(t *testing.T) {
	t.Parallel()
	footage := interlacedFootage(t)
	before, after := byFFmpeg(t, footage.Path, "trim=end_frame=13,"), byFFmpeg(t, footage.Path, "trim=start_frame=20,")
	for _, keeps := range []bool{false, true} {
		camera := (&testmedia.Camera{Footage: footage}).Start(t)
		options := deinterlacing(camera.URL)
		options.KeepDamaged = keeps
		v := ViewCounting(t, options)
		camera.Viewer()
		camera.Send(0, 15, 13)
		got := v.Until(12) // with no wait for the next keyframe
		camera.Send(16, 25)
		for len(got) < len(before)+5 {
			if frame := <-v.Frames; !frame.Damaged {
				got = append(got, frame)
			}
		}
		WantNumbers(t, got, Span(0, 12), Span(20, 24))
		if !slices.Equal(sums(got), slices.Concat(before, after[:5])) || got[len(got)-1].Index != 24 {
			t.Errorf("keeping damaged frames: %t; got %v", keeps, ShownOf(got...))
		}
	}
}

func TestAHeldFrameComesAtADisconnectionAndIsCountedAtAStall(t *testing.T) {
	t.Parallel()
	camera := (&testmedia.Camera{Footage: interlacedFootage(t)}).Start(t)
	options, clock := deinterlacing(camera.URL), &ManualClock{}
	options.Clock = clock
	v := ViewCounting(t, options)
	disconnect := camera.Viewer()
	camera.Send(0, 4)
	v.Await(5)
	disconnect()
	WantNumbers(t, v.Until(-1), Span(0, 4))

	v.Again()
	camera.Viewer()
	camera.Send(10, 14)
	v.Await(6 + 5) // the end of a connection counts too
	clock.Pass(t, time.Minute)
	got := v.Until(-1)
	WantNumbers(t, got, Span(10, 13))
	if got[0].Index != 5 || v.Damaged.Load() != 1 {
		t.Errorf("it went on at index %d, and dropped %d", got[0].Index, v.Damaged.Load())
	}
}

func TestOtherFramesAreNeitherChangedNorDelayed(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Size: "80x64"}.Film(t)
	camera := (&testmedia.Camera{Footage: footage}).Start(t)
	v := ViewCounting(t, Options{Source: camera.URL, Picture: av.PictureOptions{Deinterlace: true, ToneMap: true}})
	camera.Viewer()
	clean := CleanFrames(t, footage)
	for n := range 4 {
		camera.Send(n, n)
		got := v.After(n + 1)
		if len(got) != 1 {
			t.Fatalf("frame %d gave %v", n, got)
		}
		if number, isClean := clean[got[0].Sum]; !isClean || number != n {
			t.Errorf("frame %d has changed", n)
		}
	}
}

func TestADamagedFrameIsNoNeighbour(t *testing.T) {
	t.Parallel()
	path := testmedia.FFmpeg(t, "a.mp4", topX+":bframes=0")
	want := slices.Concat(byFFmpeg(t, path, "trim=end_frame=12,"), byFFmpeg(t, path, "trim=start_frame=16,"))
	testmedia.SpoilSlice(t, path, 12)
	got, err := Read(t, deinterlacing(path), -1)
	got = slices.DeleteFunc(got, func(f Seen) bool { return f.Damaged })
	if err == nil || !slices.Equal(sums(got), want) {
		t.Errorf("got %v, and %v", ShownOf(got...), err)
	}
}

func TestAStopLeavesNoFrameWithoutItsNeighbour(t *testing.T) {
	t.Parallel()
	source, err := ingest.New(deinterlacing(testmedia.FFmpeg(t, "a.mp4", topX)))
	Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	frames := 0
	_ = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
		frame.Release()
		frames++
		stop()
	})
	if frames != 1 {
		t.Errorf("%d frames came", frames)
	}
}
