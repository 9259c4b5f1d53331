package dataset

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

const (
	withFrames = ", frame_cache: {folder: frames}"
	toFloats   = "to_dtype: {dtype: float32, scale: true}, normalize: {mean: [0.45], std: [0.225]}, layout: nchw"
	shrinks    = "resize: {short_side: 40}, random_crop: {width: 36, height: 36}, random_flip, " + toFloats
	cropsFirst = "random_resized_crop: {width: 24, height: 24}, " + toFloats
	drawnClips = "clip: {frames: 4, stride: 2}, per_video: 2, shuffle: true, batch_size: 2, "
)

// pattern returns a video of 96x64 whose frames all differ.
func pattern(t testing.TB, name string, frames int, arguments string) string {
	const source = "-f lavfi -i testsrc2=size=96x64:rate=25 -frames:v %d -g 25 %s"
	return testmedia.FFmpeg(t, name, fmt.Sprintf(source, frames, arguments))
}

// pass returns an epoch's batches from a new loader, and what its cache has done.
func (f folder) pass(keys string, epoch int) ([][]byte, FrameCacheStats) {
	f.Helper()
	d, err := f.try(keys)
	must(f, err)
	l := d.NewLoader(nil)
	defer l.Close()
	order := l.firstOrder()
	order.Epoch = epoch
	all := bodies(f, l, order)
	stats, _ := l.FrameCacheStats()
	return all, stats
}

// checkCached holds a cold epoch, and then a warm one, to those with no cache.
func (f folder) checkCached(keys string) (cold FrameCacheStats) {
	f.Helper()
	must(f, os.RemoveAll(filepath.Join(f.path, "frames")))
	for epoch := range 2 {
		want, _ := f.pass(keys, epoch)
		got, stats := f.pass(keys+withFrames, epoch)
		if !slices.EqualFunc(got, want, bytes.Equal) {
			f.Errorf("%s: epoch %d differs with a cache", keys, epoch)
		}
		if epoch == 0 {
			cold = stats
		} else if stats.Hits == 0 || stats.Misses > 0 || stats.Written > 0 {
			f.Errorf("%s: the second epoch has %+v", keys, stats)
		}
	}
	return cold
}

func TestCachedFramesAreTheSmallestAndGiveTheSameBatches(t *testing.T) {
	t.Parallel()
	const frames, planes = 70, 96 * 64 * 3 / 2
	f := newFolder(t).add(pattern(t, "a.mp4", frames, ""), "v/a.mp4")
	const centre = "resize: {short_side: 40, antialias: true}, center_crop: {width: 32, height: 32}, "
	const three = "three_crop: {width: 36, height: 36}"
	const small = "{pipeline: [resize: {width: 16, height: 16}]}"
	for _, test := range []struct {
		keys          string
		frames, bytes int
	}{
		{drawnClips + "pipeline: [" + centre + toFloats + "]", frames, 32 * 32 * 3},
		{drawnClips + "pipeline: [" + shrinks + "]", frames, 60 * 40 * 3},
		{drawnClips + "pipeline: [" + shrinks + "], fuse: false", frames, 60 * 40 * 3},
		{drawnClips + "pipeline: [" + cropsFirst + "]", frames, planes},
		{drawnClips + "pipeline: [resize: {short_side: 60}, random_flip]", frames, planes},
		{drawnClips + "pipeline: [resize: {short_side: 20}, " + cropsFirst + "], fps: 5", frames / 5, 30 * 20 * 3},
		{drawnClips + "outputs: {a: " + small + ", b: " + small + ", c: {pipeline: [" + shrinks + "]}}", frames, 768 + 7200},
		{drawnClips + "outputs: {a: " + small + ", b: {every: 2, pipeline: [" + cropsFirst + "]}}", frames, planes},
		{"per_video: 3, clip: {frames: 2}, pipeline: [resize: {short_side: 40}, " + three + "]", 6, 7200},
		{"clip: {frames: 3, spread: segments}, shuffle: true", frames, planes},
		{"clip: {frames: 3, spread: even}, shuffle: true", 3, planes},
		{"clip: {frames: 5, stride: 2}", frames / 2, planes},
		{"shuffle: true, batch_size: 9, pipeline: [convert_color: gray]", frames, 96 * 64},
	} {
		const overhead = 700 // of a record, with its share of a header
		written := f.checkCached(test.keys+", workers: 1").Written / int64(test.frames)
		if written < int64(test.bytes) || written > int64(test.bytes+overhead) {
			t.Errorf("%s: %d frames of %d bytes would be written, not of %d", test.keys, test.frames, test.bytes, written)
		}
	}
}

func TestEveryKindOfPictureIsCached(t *testing.T) {
	t.Parallel()
	plain := pattern(t, "a.mp4", 12, "")
	const hlg = "-pix_fmt yuv420p10 -vf setparams=color_trc=arib-std-b67:color_primaries=bt2020:colorspace=bt2020nc"
	joined := slices.Concat(testmedia.ReadFile(t, pattern(t, "a.h264", 12, "")),
		testmedia.ReadFile(t, pattern(t, "b.h264", 12, "-s 120x80 -pix_fmt yuv444p")))
	f := newFolder(t).add(testmedia.FFmpeg(t, "a.mp4", "-display_rotation 90 -i "+plain+" -c copy"), "v/turned.mp4")
	f.add(pattern(t, "a.mp4", 12, "-vf setfield=tff -flags +ildct"), "v/interlaced.mp4")
	f.add(pattern(t, "a.mkv", 12, hlg+" -c:v ffv1"), "v/hdr.mkv").add(pattern(t, "a.gif", 12, ""), "v/palette.gif")
	f.add(pattern(t, "a.mkv", 12, "-vf scale=95:63,setsar=3/2 -c:v ffv1"), "v/odd.mkv")
	f.add(pattern(t, "a.nut", 12, "-pix_fmt yuyv422 -c:v rawvideo"), "v/packed.nut")
	f.add(pattern(t, "a.mkv", 12, "-pix_fmt gray -c:v ffv1"), "v/grey.mkv").write("v/resized.h264", joined)
	for _, keys := range []string{
		"pipeline: [%s]", "pipeline: [yuv_to_rgb: {like: ffmpeg}, %s]",
		"deinterlace: true, tone_map: true, rotate: false, pixel_aspect: tag, pipeline: [%s]",
	} {
		for _, stages := range []string{shrinks, cropsFirst} {
			f.checkCached(drawnClips + fmt.Sprintf(keys, stages))
		}
	}
}

func TestCachedFramesAreMadeAgainAfterAChange(t *testing.T) {
	t.Parallel()
	f := newFolder(t).add(pattern(t, "a.mp4", 8, ""), "v/a.mp4")
	const keys = "workers: 1, clip: {frames: 8}, pipeline: [resize: {short_side: 40}, random_flip]"
	isWarm := func(keys string) bool {
		want, _ := f.pass(keys, 0)
		got, stats := f.pass(keys+withFrames, 0)
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s differs with a cache", keys)
		}
		return stats.Hits > 0
	}
	for _, changed := range []string{
		keys, keys + ", rotate: false", keys + ", deinterlace: true", keys + ", tone_map: true", keys + ", track: 0",
		keys + ", pixel_aspect: '2:1'", keys + ", pixel_aspect: '3:2'", strings.Replace(keys, "40", "40, filter: area", 1),
		strings.Replace(keys, "[", "[yuv_to_rgb: {like: ffmpeg}, ", 1),
	} {
		if isWarm(changed) {
			t.Errorf("%s finds frames", changed)
		}
	}
	if !isWarm(strings.Replace(keys, "random_flip", "random_flip: {p: 0.9}", 1) + ", seed: 3") {
		t.Error("a change after the cut makes the frames again")
	}
	f.add(pattern(t, "a.mp4", 8, "-vf negate"), "v/a.mp4")
	if isWarm(keys) {
		t.Error("another video finds frames")
	}
}

func TestTheFrameCachesKeys(t *testing.T) {
	f := newFolder(t)
	t.Setenv("XDG_CACHE_HOME", f.path)
	for keys, want := range map[string]string{
		"{}":                      "&{" + f.path + "/streamd/frames 16}",
		"{folder: a, gib: 0.5}":   "&{" + f.path + "/a 0.5}",
		"{folder: 's3://b/here'}": "not a URL",
		"{gib: 0}":                "gib must be from",
	} {
		cfg, err := LoadConfig(f.write("c.yaml", []byte("datasets: {d: {files: a.mp4, frame_cache: "+keys+"}}")))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(cfg.FrameCache)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", keys, got, want)
		}
	}
}

func TestTheFingerprintHasTheCacheOnlyWhereItMayRound(t *testing.T) {
	f := newFolder(t).add(pattern(t, "a.mp4", 1, ""), "v/a.mp4")
	for stages, mayRound := range map[string]bool{"imagenet": false, "yolo": false, cropsFirst: false, shrinks: true} {
		keys := "pipeline: [" + stages + "]"
		plain, cached := f.open(keys).Parts, f.open(keys+withFrames).Parts
		if (plain != cached) != mayRound || plain.Config != cached.Config || plain.Files != cached.Files {
			t.Errorf("%s: %v without it, and %v with it", stages, plain, cached)
		}
	}
}

func TestAClipFillsOnlyAPartOfALongVideo(t *testing.T) {
	t.Parallel()
	f := newFolder(t).add(pattern(t, "a.mp4", 4200, "-s 16x16 -preset ultrafast"), "a.mp4")
	const record = 16*16*3/2 + 400
	for rows, frames := range map[string]int64{"a.mp4": 1024, "a.mp4,x,100,104": 100} {
		f.write("m.csv", []byte(rows))
		must(t, os.RemoveAll(filepath.Join(f.path, "frames")))
		_, stats := f.pass("manifest: m.csv, per_video: 1, shuffle: true, clip: {frames: 4}"+withFrames, 0)
		if filled := stats.Written / record; filled < frames*9/10 || filled > frames*11/10 {
			t.Errorf("%s: it has filled about %d frames, want %d", rows, filled, frames)
		}
	}
}

func TestVideosOverTheLimitAreDecodedAndTheOthersStay(t *testing.T) {
	t.Parallel()
	f := newFolder(t).add(pattern(t, "a.mp4", 32, ""), "v/a.mp4", "v/b.mp4", "v/c.mp4", "v/d.mp4", "v/e.mp4")
	const keys = drawnClips + "pipeline: [" + shrinks + "]"
	for epoch := range 3 {
		want, _ := f.pass(keys, epoch)
		got, stats := f.pass(keys+", frame_cache: {folder: frames, gib: 0.0005}", epoch)
		isSettled := stats.Written == 0 && stats.Hits == 2*2*4 && stats.Misses == 3*2*4
		if !slices.EqualFunc(got, want, bytes.Equal) || stats.Used > stats.Limit || epoch > 0 && !isSettled {
			t.Errorf("epoch %d differs, or has %+v", epoch, stats)
		}
	}
}

func TestADamagedVideoFailsTheSameSamplesWithACache(t *testing.T) {
	t.Parallel()
	bad := testmedia.Recordings[0].Write(t)
	testmedia.SpoilSlice(t, bad, 26)
	f := newFolder(t).add(bad, "v/bad.mp4")
	// A worker stores nothing in a chunk that another is filling, so only a lone one has hits that can be foreseen.
	const all, some, alone = "clip: {frames: 2}, ", "clip: {frames: 2, stride: 3}, per_video: 30, ", "workers: 1, "
	for _, keys := range []string{all, some, alone + all, alone + some} {
		keys += "shuffle: true, batch_size: 50, on_error: skip, " + corner
		must(t, os.RemoveAll(filepath.Join(f.path, "frames")))
		for epoch := range 3 {
			want, _ := f.pass(keys, epoch)
			got, stats := f.pass(keys+withFrames, epoch)
			isSkipped := func(r row) bool { return r.Skipped != "" }
			if !slices.EqualFunc(got, want, bytes.Equal) || !slices.ContainsFunc(rowsOf(t, got), isSkipped) {
				t.Errorf("%s: epoch %d differs, or skips nothing", keys, epoch)
			}
			if epoch == 2 && strings.HasPrefix(keys, alone) && stats.Hits <= stats.Misses {
				t.Errorf("%s: its sound frames are not cached: %+v", keys, stats)
			}
		}
	}
}

func TestSpoiltOrMissingFilesChangeNoBatch(t *testing.T) {
	t.Parallel()
	f := newFolder(t).add(pattern(t, "a.mp4", 70, ""), "v/a.mp4")
	const keys = "clip: {frames: 5}, shuffle: true, pipeline: [" + cropsFirst + "]"
	want, _ := f.pass(keys, 0)
	l := f.open(keys + withFrames)
	for _, spoil := range []func(path string, data []byte) error{
		func(path string, data []byte) error { return os.Truncate(path, int64(len(data)/2)) },
		func(path string, data []byte) error { data[len(data)/2] ^= 1; return os.WriteFile(path, data, 0o600) },
		func(string, []byte) error { return os.RemoveAll(filepath.Join(f.path, "frames")) },
	} {
		bodies(t, l, l.firstOrder())
		paths, _ := filepath.Glob(filepath.Join(f.path, "frames", "*", "*.frames"))
		if len(paths) != 3 {
			t.Fatalf("the cache has %v", paths)
		}
		must(t, spoil(paths[1], testmedia.ReadFile(t, paths[1])))
		if !slices.EqualFunc(bodies(t, l, l.firstOrder()), want, bytes.Equal) {
			t.Error("the batches differ")
		}
	}
	if got, _ := f.pass(keys+", frame_cache: {folder: v/a.mp4}", 0); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Error("with a folder that cannot be made, the batches differ")
	}
}
