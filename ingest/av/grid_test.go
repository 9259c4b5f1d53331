package av_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

var quarterLeft, upsideDown = testmedia.Box("irot", "\x01"), testmedia.Box("imir", "\x00")

func heif(t *testing.T, items ...testmedia.Item) string {
	return testmedia.WriteFile(t, "picture.heic", testmedia.HEIF(items...))
}

func TestAGridOfLibavifsIsPutTogether(t *testing.T) {
	t.Parallel()
	const path = "testdata/tiled.avif"
	whole := testmedia.FFmpeg(t, "whole.nut", "-i "+path+" -filter_complex xstack=grid=2x2 -c:v rawvideo")
	got := readEveryWay(t, Options{Source: path})
	wantSize(t, got[0].Format, 256, 256)
	if len(got) != 1 || got[0].Sum != ReadAll(t, Options{Source: whole})[0].Sum {
		t.Errorf("its %d frames are not the four tiles", len(got))
	}
}

func TestAPhonesGridIsCutTurnedAndChosen(t *testing.T) {
	t.Parallel()
	for codec, pixels := range map[string]string{"hevc": "yuv420p", "av1": "yuv444p10le"} {
		t.Run(codec, func(t *testing.T) {
			t.Parallel()
			tiles, other := testmedia.CutTiles(t, codec, pixels, 6, 4), testmedia.CutTiles(t, codec, "gray", 7, 5)
			// A larger gain map and a thumbnail come first.
			thumbnail := tiles.Items[7]
			beside := append(other.Grid(0, 112, 80), thumbnail)
			main := []uint16{uint16(len(beside) + len(tiles.Items) + 1)}
			beside[len(beside)-1].Refers, beside[len(beside)-1].To = "thmb", main
			joined := "-i " + tiles.Path + " -vf tile=6x4,crop=90:54:0:0"
			var path string
			for filters, properties := range map[string][][]byte{
				"": nil, ",vflip": {upsideDown}, ",transpose=cclock": {quarterLeft},
				",transpose=cclock,vflip":          {quarterLeft, upsideDown},
				",crop=61:40:3:6,transpose=cclock": {testmedia.Aperture(90, 54, 3, 6, 61, 40), quarterLeft},
			} {
				path = heif(t, slices.Concat(beside, tiles.Grid(len(beside), 90, 54, properties...))...)
				wantPixels(t, readEveryWay(t, Options{Source: path}), joined+filters)
			}
			wantSize(t, readEveryWay(t, Options{Source: path, Track: new(0)})[0].Format, 112, 80)
			wantSize(t, readEveryWay(t, Options{Source: path, Track: new(1)})[0].Format, 16, 16)
			beside[3].Data = make([]byte, 99) // which is no part of the main picture
			path = heif(t, slices.Concat(beside, tiles.Grid(len(beside), 90, 54))...)
			wantPixels(t, ReadAll(t, Options{Source: path}), joined)
			turned := heif(t, tiles.Grid(0, 90, 54, quarterLeft)...)
			wantPixels(t, readEveryWay(t, Options{Source: turned, Picture: asStored}), joined)
			wantSize(t, readEveryWay(t, Options{Source: heif(t, tiles.Grid(0, 81, 49)...)})[0].Format, 81, 49)
		})
	}
}

func TestEachHEIFPictureOfASequenceIsAsItIsAlone(t *testing.T) {
	t.Parallel()
	hevc, av1 := testmedia.CutTiles(t, "hevc", "yuv420p", 3, 2), testmedia.CutTiles(t, "av1", "yuv420p", 2, 2)
	lone := hevc.Items[1]
	lone.Properties = append(slices.Clone(lone.Properties), testmedia.Aperture(16, 16, 2, 4, 12, 8), quarterLeft)
	wantPixels(t, readEveryWay(t, Options{Source: heif(t, lone)}), "-i "+heif(t, lone))
	spoilt := hevc.Grid(0, 48, 32)
	spoilt[2].Data = spoilt[2].Data[:20]
	const spoiltAt = 4
	folder := t.TempDir()
	for i, picture := range [][]byte{
		testmedia.HEIF(hevc.Grid(0, 40, 30, quarterLeft)...), testmedia.HEIF(hevc.Grid(0, 48, 32)...),
		testmedia.HEIF(lone), testmedia.HEIF(hevc.Items[2]), spoiltAt: testmedia.HEIF(spoilt...),
		testmedia.HEIF(testmedia.CutTiles(t, "hevc", "yuv444p10le", 2, 1).Grid(0, 32, 16)...),
		testmedia.HEIF(av1.Grid(0, 32, 32)...), testmedia.HEIF(av1.Items[0]),
		testmedia.ReadFile(t, testmedia.FFmpeg(t, "one.jpg", "-f lavfi -i testsrc2=s=64x48 -frames:v 1")),
		testmedia.HEIF(av1.Grid(0, 30, 20)...),
	} {
		Must(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".photo")), picture, 0o600))
	}
	for step, options := range map[time.Duration]Options{
		40 * time.Millisecond: {}, 500 * time.Millisecond: {FFmpeg: map[string]string{"framerate": "2"}, KeyframesOnly: true},
	} {
		options.Source = folder + "/*.photo"
		frames, err := Read(t, options, -1)
		if ingest.Reason(err) != failure.Damaged || !strings.Contains(err.Error(), "4.photo: tile 3 of 6") ||
			len(frames) != 9 {
			t.Fatalf("got %d frames, and %v", len(frames), err)
		}
		for _, got := range frames {
			want := ReadAll(t, Options{Source: filepath.Join(folder, fmt.Sprint(got.Index, ".photo"))})[0]
			if !bytes.Equal(got.RGB, want.RGB) || got.Damaged || got.PTS != time.Duration(got.Index)*step {
				t.Errorf("picture %d at %s is %+v, want %+v", got.Index, got.PTS, got.Format, want.Format)
			}
		}
	}
}

func TestAGridThatIsNotWholeGivesNoPicture(t *testing.T) {
	t.Parallel()
	for _, codec := range []string{"hevc", "av1"} {
		tiles := testmedia.CutTiles(t, codec, "yuv420p", 3, 2)
		changed := func(change func(tile, grid *testmedia.Item)) []byte {
			items := tiles.Grid(0, 48, 32)
			items[4].Data = bytes.Clone(items[4].Data)
			change(&items[4], &items[6])
			return testmedia.HEIF(items...)
		}
		sound := testmedia.HEIF(tiles.Grid(0, 48, 32)...)
		deeper := testmedia.CutTiles(t, codec, "yuv420p10le", 1, 1).Items[0]
		for name, file := range map[string][]byte{
			"damaged: missing":     changed(func(_, grid *testmedia.Item) { grid.To[4] = 99 }),
			"damaged: cut short":   sound[:len(sound)-9],
			"damaged: half a tile": changed(func(tile, _ *testmedia.Item) { tile.Data = tile.Data[:len(tile.Data)/2] }),
			"damaged: zeroed":      changed(func(tile, _ *testmedia.Item) { clear(tile.Data[20:60]) }),
			"damaged: all zeros":   changed(func(tile, _ *testmedia.Item) { clear(tile.Data) }),
			"damaged: unlike":      changed(func(tile, _ *testmedia.Item) { *tile = deeper }),
			"unsupported: too few": testmedia.HEIF(tiles.Grid(0, 50, 32)...),
			"limit: too large":     testmedia.HEIF(tiles.Grid(0, 16000, 16000)...),
		} {
			options := Options{Source: testmedia.WriteFile(t, "picture.heic", file)}
			frames, err := Read(t, options, -1)
			if len(frames) > 0 || !strings.HasPrefix(name, ingest.Reason(err)) {
				t.Errorf("%s, %s: got %d frames, and %v", codec, name, len(frames), err)
			}
			source, err := ingest.New(options)
			Must(t, err)
			if _, err := source.Index(t.Context()); err == nil {
				t.Errorf("%s, %s: it has an index", codec, name)
			}
		}
	}
}

func FuzzGrid(f *testing.F) {
	f.Add(testmedia.HEIF(testmedia.CutTiles(f, "hevc", "yuv420p", 2, 2).Grid(0, 30, 20, quarterLeft)...))
	f.Fuzz(func(t *testing.T, file []byte) {
		path := testmedia.WriteFile(t, "f.heic", file)
		frames, _ := Read(t, Options{Source: path, FFmpeg: map[string]string{"f": "mov"}}, 1)
		for _, frame := range frames {
			Must(t, failure.CheckSize(frame.Format.Width, frame.Format.Height))
		}
	})
}
