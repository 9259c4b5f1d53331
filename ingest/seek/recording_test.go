package seek_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// indexed returns an index as it comes back from a cache.
func indexed(t *testing.T, path string) (*ingest.Source, *ingest.Index, error) {
	source, err := ingest.New(Options{Source: path})
	Must(t, err)
	made, err := source.Index(t.Context())
	if err != nil {
		return nil, nil, err
	}
	data, err := made.MarshalBinary()
	Must(t, err)
	index := &ingest.Index{}
	Must(t, index.UnmarshalBinary(data))
	if !reflect.DeepEqual(index, made) {
		t.Fatal("the index does not survive its binary form")
	}
	return source, index, nil
}

func recording(t *testing.T, path string) *ingest.Recording {
	source, index, err := indexed(t, path)
	Must(t, err)
	r, err := source.Open(index)
	Must(t, err)
	t.Cleanup(r.Close)
	return r
}

// checkReads compares random clips, and then all frames in turn, with those that playing the file gives.
func checkReads(t *testing.T, path string, clips int) *ingest.Index {
	played, r := ReadAll(t, Options{Source: path}), recording(t, path)
	index, format := r.Index(), played[0].Format
	want := tensor.Format{Width: format.Width, Height: format.Height}
	want.Orientation, want.PixelAspect = format.Orientation, format.PixelAspect
	if count := len(index.Played()); count != len(played) || index.Format() != want {
		t.Fatalf("the index has %d frames of %+v, and playing gives %d of %+v", count, index.Format(), len(played), want)
	}
	check := func(frames []int) {
		var got []int
		Must(t, r.Read(t.Context(), frames, func(frame *tensor.Frame) error {
			want := played[frame.Index]
			if Checksum(frame) != want.Sum || frame.Format != want.Format || (frame.PTS-want.PTS).Abs() > 2 {
				t.Fatalf("of %v, frame %d at %s is not the one played at %s", frames, frame.Index, frame.PTS, want.PTS)
			}
			got = append(got, int(frame.Index))
			return nil
		}))
		slices.Sort(got)
		if !slices.Equal(slices.Compact(got), frames) {
			t.Fatalf("got frames %v, want %v", got, frames)
		}
	}
	random := rand.New(rand.NewPCG(6, uint64(len(played))))
	for i := range clips {
		r.Onward = i%4 == 3
		var frames []int
		first, stride := random.IntN(len(played)), 1+random.IntN(1+random.IntN(20))
		for frame := first; frame < len(played) && len(frames) <= i%8; frame += stride {
			frames = append(frames, frame)
		}
		check(frames)
	}
	r.Onward = true
	for frame := range played {
		check([]int{frame})
	}
	return index
}

func TestAnyFrameIsTheOneThatPlayingGives(t *testing.T) {
	for _, kind := range testmedia.Recordings {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			path := kind.Write(t)
			index := checkReads(t, path, 120)
			needsDecoding := slices.Contains([]string{"twice.ts", "wmv.wmv", "palette.gif"}, kind.Name)
			if index.Skippable() == needsDecoding {
				t.Errorf("it was indexed without decoding: %t", index.Skippable())
			}
			if hasOne := kind.Name == "refresh.mp4" || kind.Name == "palette.gif"; !hasOne && index.Keyframes() < 3 {
				t.Errorf("it has %d keyframes", index.Keyframes())
			}
		})
	}
}

func TestFramesOfOutsideFiles(t *testing.T) {
	paths, _ := filepath.Glob(os.Getenv("STREAMD_TEST_FILES"))
	for _, path := range append(paths, testmedia.FFmpeg(t, "one.jpg", "-f lavfi -i testsrc2=s=64x48 -frames:v 1")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			index := checkReads(t, path, 24)
			t.Logf("%d frames, %d keyframes, skippable: %t", len(index.Played()), index.Keyframes(), index.Skippable())
		})
	}
}

func TestPicturesThatTheirTagsTurnAreIndexedAsTurned(t *testing.T) {
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08" +
		"\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	picture, err := os.ReadFile(testmedia.FFmpeg(t, "one.jpg", "-f lavfi -i testsrc2=s=64x48 -frames:v 1"))
	Must(t, err)
	path := filepath.Join(t.TempDir(), "turned.mjpeg")
	Must(t, os.WriteFile(path, bytes.Repeat(slices.Concat(picture[:2], []byte(exif), picture[2:]), 5), 0o600))
	turned := testmedia.FFmpeg(t, "turned.avi", "-i "+path+" -c copy")
	if format := checkReads(t, turned, 4).Format(); !format.Orientation.Transpose {
		t.Errorf("got %+v", format)
	}
}

func TestAClipDecodesOnlyWhatItNeeds(t *testing.T) {
	const encoder = "-c:v libx264 -x264-params keyint=16:scenecut=0:bframes=2:b-adapt=0:b-pyramid=none"
	r := recording(t, testmedia.Recording{Name: "b.mp4", Encoder: encoder}.Write(t))
	var decoded []int
	r.OnDecode(func(frame int) { decoded = append(decoded, frame) })
	wantDecoded := func(frames []int, want ...int) {
		t.Helper()
		decoded = nil
		Must(t, r.Read(t.Context(), frames, func(*tensor.Frame) error { return nil }))
		if !slices.Equal(decoded, want) {
			t.Errorf("for frames %v it decoded %v, want %v", frames, decoded, want)
		}
	}
	wantDecoded([]int{23, 35}, 16, 19, 22, 23, 25, 32, 35)
	r.Onward = true
	wantDecoded([]int{3}, 0, 3)
	wantDecoded([]int{4, 5}, 4, 5)
}

func TestAStrideLeavesOutTheTopTemporalLayer(t *testing.T) {
	const encoder = "-c:v libx265 -x265-params log-level=none:scenecut=0:b-adapt=0:bframes=7:temporal-layers=1"
	r := recording(t, testmedia.Recording{Name: "b.mp4", Encoder: encoder}.Write(t))
	decoded := 0
	r.OnDecode(func(int) { decoded++ })
	Must(t, r.Read(t.Context(), []int{3, 9, 15}, func(*tensor.Frame) error { return nil }))
	if decoded != 5+3 { // the lower layer is 0, 4, 8, 12 and 16
		t.Errorf("%d frames were decoded", decoded)
	}
}

func TestDamageIsFoundByTheIndexOrByTheClipsThatItReaches(t *testing.T) {
	for _, name := range []string{"cut.mp4", "cut.mkv", "cut.ts", "cut.avi"} {
		path := testmedia.Recording{Name: name, Encoder: "-c:v libx264 -movflags faststart"}.Write(t)
		testmedia.CutShort(t, path, 36)
		if _, _, err := indexed(t, path); err == nil || !strings.Contains(err.Error(), "damaged or cut short") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	path := testmedia.Recordings[0].Write(t)
	testmedia.SpoilSlice(t, path, 24)
	r := recording(t, path)
	for frame, isDamaged := range map[int]bool{23: false, 24: true, 30: true, 36: false} {
		err := r.Read(t.Context(), []int{frame}, func(*tensor.Frame) error { return nil })
		if (ingest.Reason(err) == failure.Damaged) != isDamaged {
			t.Errorf("frame %d: got %v", frame, err)
		}
	}
}

// A file that was cut without encoding it again starts with pictures that are decoded and never shown.
func TestDamageToAHiddenPictureFailsTheFramesThatReferToIt(t *testing.T) {
	whole := testmedia.FFmpeg(t, "whole.mp4", "-f lavfi -i testsrc2=s=128x96:r=10:d=3 -c:v libx264 -bf 0 -g 20")
	testmedia.SpoilSlice(t, whole, 3)
	r := recording(t, testmedia.FFmpeg(t, "cut.mp4", "-ss 1 -i "+whole+" -c copy"))
	for frame, isDamaged := range map[int]bool{0: true, 9: true, 10: false} {
		err := r.Read(t.Context(), []int{frame}, func(*tensor.Frame) error { return nil })
		if (ingest.Reason(err) == failure.Damaged) != isDamaged {
			t.Errorf("frame %d: got %v", frame, err)
		}
	}
}
