package ingest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// indexed returns an index as it comes back from a cache.
func indexed(t *testing.T, path string) (*Source, *Index, error) {
	source, err := New(Options{Source: path})
	must(t, err)
	made, err := source.Index(t.Context())
	if err != nil {
		return nil, nil, err
	}
	data, err := made.MarshalBinary()
	must(t, err)
	index := &Index{}
	if must(t, index.UnmarshalBinary(data)); !reflect.DeepEqual(index, made) {
		t.Fatal("the index does not survive its binary form")
	}
	return source, index, nil
}

func recording(t *testing.T, path string) *Recording {
	source, index, err := indexed(t, path)
	must(t, err)
	r, err := source.Open(index)
	must(t, err)
	t.Cleanup(r.Close)
	return r
}

// checkReads compares random clips, and then all frames in turn, with those that playing the file gives.
func checkReads(t *testing.T, path string, clips int) *Index {
	played, r := readAll(t, Options{Source: path}), recording(t, path)
	index, format := r.seeker.index, played[0].Format
	if want := (tensor.Format{Width: format.Width, Height: format.Height, Orientation: format.Orientation, PixelAspect: format.PixelAspect}); len(index.frames) != len(played) || index.Format() != want {
		t.Fatalf("the index has %d frames of %+v, and playing gives %d of %+v", len(index.frames), index.Format(), len(played), want)
	}
	check := func(frames []int) {
		var got []int
		must(t, r.Read(t.Context(), frames, func(frame *tensor.Frame) error {
			if want := played[frame.Index]; checksum(frame) != want.sum || frame.Format != want.Format || (frame.PTS-want.PTS).Abs() > 2 {
				t.Fatalf("of %v, frame %d at %s is not the one played at %s", frames, frame.Index, frame.PTS, want.PTS)
			}
			got = append(got, int(frame.Index))
			return nil
		}))
		if slices.Sort(got); !slices.Equal(slices.Compact(got), frames) {
			t.Fatalf("got frames %v, want %v", got, frames)
		}
	}
	random := rand.New(rand.NewPCG(6, uint64(len(played))))
	for i := range clips {
		r.Onward = i%4 == 3
		var frames []int
		for frame, stride := random.IntN(len(played)), 1+random.IntN(1+random.IntN(20)); frame < len(played) && len(frames) <= i%8; frame += stride {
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
			t.Run("decoding less", func(t *testing.T) { checkDecodingLess(t, path) })
			index := checkReads(t, path, 120)
			if needsDecoding := slices.Contains([]string{"twice.ts", "wmv.wmv", "palette.gif"}, kind.Name); index.skippable == needsDecoding {
				t.Errorf("it was indexed without decoding: %t", index.skippable)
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
			t.Logf("%d frames, %d keyframes, indexed without decoding: %t", len(index.frames), index.Keyframes(), index.skippable)
		})
	}
}

func TestPicturesThatTheirTagsTurnAreIndexedAsTurned(t *testing.T) {
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	picture, err := os.ReadFile(testmedia.FFmpeg(t, "one.jpg", "-f lavfi -i testsrc2=s=64x48 -frames:v 1"))
	must(t, err)
	path := filepath.Join(t.TempDir(), "turned.mjpeg")
	must(t, os.WriteFile(path, bytes.Repeat(slices.Concat(picture[:2], []byte(exif), picture[2:]), 5), 0o600))
	if format := checkReads(t, testmedia.FFmpeg(t, "turned.avi", "-i "+path+" -c copy"), 4).Format(); !format.Orientation.Transpose {
		t.Errorf("got %+v", format)
	}
}

func TestAClipDecodesOnlyWhatItNeeds(t *testing.T) {
	r := recording(t, testmedia.Recording{Name: "b.mp4", Encoder: "-c:v libx264 -x264-params keyint=16:scenecut=0:bframes=2:b-adapt=0:b-pyramid=none"}.Write(t))
	take, decoded := r.playback.take, []int{}
	r.playback.take = func(f *avFrame) error {
		decoded = append(decoded, int(r.shownAs[r.playback.noteOf(f).serial-1]))
		return take(f)
	}
	wantDecoded := func(frames []int, want ...int) {
		t.Helper()
		decoded = nil
		if must(t, r.Read(t.Context(), frames, func(*tensor.Frame) error { return nil })); !slices.Equal(decoded, want) {
			t.Errorf("for frames %v it decoded %v, want %v", frames, decoded, want)
		}
	}
	wantDecoded([]int{23, 35}, 16, 19, 22, 23, 25, 32, 35)
	r.Onward = true
	wantDecoded([]int{3}, 0, 3)
	wantDecoded([]int{4, 5}, 4, 5)
}

func TestAStrideLeavesOutTheTopTemporalLayer(t *testing.T) {
	r := recording(t, testmedia.Recording{Name: "b.mp4", Encoder: "-c:v libx265 -x265-params log-level=none:scenecut=0:b-adapt=0:bframes=7:temporal-layers=1"}.Write(t))
	must(t, r.Read(t.Context(), []int{3, 9, 15}, func(*tensor.Frame) error { return nil }))
	if r.playback.decoded != 5+3 { // the lower layer is 0, 4, 8, 12 and 16
		t.Errorf("%d frames were decoded", r.playback.decoded)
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
		if err := r.Read(t.Context(), []int{frame}, func(*tensor.Frame) error { return nil }); (Reason(err) == damaged) != isDamaged {
			t.Errorf("frame %d: got %v", frame, err)
		}
	}
}

func FuzzIndex(f *testing.F) {
	seed, _ := (&Index{format: tensor.Format{Width: 2, Height: 2}, sizes: []int32{9, 9}, frames: []indexedFrame{{0, 0}, {1, 40}}, starts: []start{{}, {packet: 1, frame: 1}}}).MarshalBinary()
	f.Add(seed)
	source, _ := New(Options{Source: "none.mp4"})
	f.Fuzz(func(t *testing.T, data []byte) {
		var index Index
		if index.UnmarshalBinary(data) != nil {
			return
		}
		r, err := source.Open(&index)
		must(t, err)
		defer r.Close()
		if last := len(index.Played()) - 1; r.Read(t.Context(), []int{last}, nil) == nil {
			t.Error("a file that is not there was read")
		}
	})
}
