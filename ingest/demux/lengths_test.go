package demux_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// format is a way to write a file. Those with no sound cannot hold any.
type format struct{ name, video, sound string }

const x264 = "-c:v libx264 -preset ultrafast -g 10 -bf 2"

// statingFormats say where they end.
var statingFormats = []format{
	{"a.avi", "-c:v mpeg4", "mp2"},
	{"a.mp4", x264 + " -movflags faststart", "aac"},
	{"a.mov", "-c:v mjpeg -pix_fmt yuvj420p -movflags faststart", "pcm_s16le"},
	{"indexed.mp4", x264 + " -movflags dash+global_sidx+frag_keyframe", "aac"},
	{"a.mkv", x264, "mp2"},
	{"a.webm", "-c:v libvpx -deadline realtime", "libvorbis"},
	{"a.flv", x264, "aac"},
	{"a.asf", "-c:v wmv2 -packet_size 800", "wmav2"},
	{"a.mxf", "-c:v mpeg2video", "pcm_s16le"},
	{"a.ogg", "-c:v libvpx -deadline realtime -page_duration 1", "libvorbis"},
	{"a.ivf", "-c:v libvpx -deadline realtime", ""},
	{"a.gif", "", ""},
	{"a.apng", "", ""},
}

const formatFrames = 30

// write gives the file sound that outlasts its video, if it is to have any.
func (f format) write(t *testing.T, hasSound bool, more string) (path string, data []byte) {
	arguments := fmt.Sprintf("-f lavfi -i testsrc2=s=96x64:r=25,trim=end_frame=%d ", formatFrames)
	if hasSound && f.sound != "" {
		arguments += "-f lavfi -i sine=d=1.6:r=48000 -c:a " + f.sound
	}
	path = testmedia.FFmpeg(t, f.name, strings.Join([]string{arguments, f.video, more}, " "))
	data, err := os.ReadFile(path)
	Must(t, err)
	return path, data
}

// index reads a file as a dataset does.
func index(t *testing.T, path string) (*ingest.Index, error) {
	source, err := ingest.New(Options{Source: path})
	Must(t, err)
	return source.Index(t.Context())
}

func wantSound(t *testing.T, what, path string, count int) {
	t.Helper()
	frames, err := Read(t, Options{Source: path}, -1)
	if err != nil || len(frames) != count || slices.ContainsFunc(frames, func(f Seen) bool { return f.Damaged }) {
		t.Errorf("%s: got %d frames, and %v", what, len(frames), err)
	}
	if listed, err := index(t, path); err != nil || len(listed.Played()) != count {
		t.Errorf("%s, as a dataset: %v", what, err)
	}
}

func wantCutShort(t *testing.T, what, path string) (frames []Seen) {
	t.Helper()
	frames, err := Read(t, Options{Source: path}, -1)
	if !strings.Contains(fmt.Sprint(err), fmt.Sprintf("cut short: %d frames", len(frames))) {
		t.Errorf("%s: got %d frames, and %v", what, len(frames), err)
	}
	if _, err := index(t, path); ingest.Reason(err) != failure.Damaged {
		t.Errorf("%s, as a dataset: %v", what, err)
	}
	return frames
}

func TestFilesFromTheField(t *testing.T) {
	wantSound(t, "a motion photo", "testdata/two-stills.mp4", 30)
	wantSound(t, "padding", "testdata/zero-padded.ts", 40)
	if frames := wantCutShort(t, "half a file", "testdata/cut-short.avi"); len(frames) != 43 {
		t.Errorf("half a file has %d frames", len(frames))
	}
	server := httptest.NewServer(http.FileServer(http.Dir("testdata")))
	defer server.Close()
	wantCutShort(t, "half a file on the web", server.URL+"/cut-short.avi")
}

func TestStillsAreNeverTheVideo(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	for frames, wantWidth := range map[int]int{3: 64, 12: 128} {
		const filming = "-f lavfi -i testsrc=s=128x96:r=4 -frames:v %d -pix_fmt yuv420p"
		large := testmedia.FFmpeg(t, "large.mp4", fmt.Sprintf(filming, frames))
		for _, name := range []string{"both.mov", "both.mkv", "both.ts"} {
			both := testmedia.FFmpeg(t, name, fmt.Sprintf("-i %s -i %s -map 0 -map 1 -c copy", large, clip))
			if width := ReadAll(t, Options{Source: both})[0].Format.Width; width != wantWidth {
				t.Errorf("%s, whose larger track has %d frames, is %d wide", name, frames, width)
			}
		}
	}
}

func TestAFileThatStatesItsLengthIsHeldToIt(t *testing.T) { checkCuts(t, true, 1) }

// checkCuts cuts each format where a packet starts, where one ends, and within one.
func checkCuts(t *testing.T, hasSound bool, rounds int) {
	for _, f := range statingFormats {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			path, whole := f.write(t, hasSound, "")
			wantSound(t, "whole", path, formatFrames)
			packets := testmedia.Packets(t, path)
			random := rand.New(rand.NewPCG(1, 2))
			for range rounds {
				p := packets[12+random.IntN(len(packets)-14)]
				const chunkHeader = 8
				for _, end := range []int{p.Start - chunkHeader, p.Start, p.Start + random.IntN(p.Size), p.Start + p.Size} {
					Must(t, os.WriteFile(path, whole[:end], 0o600))
					wantCutShort(t, fmt.Sprint("cut at ", end, " in ", p), path)
				}
			}
		})
	}
}

func TestAFileThatStatesNoLengthIsCutShortWithinAFrame(t *testing.T) {
	const x265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none" // whose decoder says nothing
	for _, f := range []format{{"a.nut", x265, ""}, {"a.m2ts", x265, ""}, {"a.y4m", "", ""}} {
		path, _ := f.write(t, false, "")
		wantSound(t, f.name, path, formatFrames)
		testmedia.CutShort(t, path, 20)
		wantCutShort(t, f.name, path)
	}
}

func TestAFragmentThatIsCutShortIsNoticed(t *testing.T) {
	path, whole := format{"a.mp4", x264, "aac"}.write(t, true, "-movflags empty_moov+frag_keyframe")
	last := bytes.LastIndex(whole, []byte("moof")) - 4
	for _, end := range []int{last - 1, last + 8, last + 60, bytes.LastIndex(whole, []byte("mdat")) - 4} {
		Must(t, os.WriteFile(path, whole[:end], 0o600))
		wantCutShort(t, fmt.Sprint(end-last, " bytes into a fragment"), path)
	}
	Must(t, os.WriteFile(path, whole[:last], 0o600))
	wantSound(t, "two whole fragments", path, 20)
}

func TestAnAVIThatStatesNoLengthOrLacksFramesIsSound(t *testing.T) {
	checkOddLengths(t, statingFormats[0])
}

func checkOddLengths(t *testing.T, formats ...format) {
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			if !strings.Contains(f.video, "movflags") && f.name != "a.apng" { // those need to seek
				path, _ := f.write(t, true, "-seekable 0")
				wantSound(t, "written as to a pipe", path, formatFrames)
			}
			path, _ := f.write(t, true, `-vf select=lt(mod(n\,10)\,6) -fps_mode vfr`)
			wantSound(t, "with frames dropped", path, 18)
		})
	}
}

func TestAFileThatShrinksWhileItIsReadIsCutShort(t *testing.T) {
	for _, name := range []string{"a.ts", "a.h264", "a.nut", "a.mp4"} {
		path := testmedia.FFmpeg(t, name, "-f lavfi -i testsrc2=s=96x64:d=12 -qp 10 "+x264)
		packets := testmedia.Packets(t, path)
		source, err := ingest.New(Options{Source: path})
		Must(t, err)
		frames := 0
		err = source.Run(t.Context(), func(frame *tensor.Frame, _ float64) {
			frame.Release()
			frames++
			Must(t, os.Truncate(path, int64(packets[250].Start)))
		})
		if ingest.Reason(err) != failure.Damaged || frames < 249 {
			t.Errorf("%s: got %d frames, and %v", name, frames, err)
		}
	}
}

func TestPaddingAfterTheLastPacketIsNoDamage(t *testing.T) { checkPadding(t) }

func checkPadding(t *testing.T, more ...format) {
	for _, f := range append([]format{
		{"a.ts", x264, "mp2"}, {"a.m2ts", x264, "ac3"}, {"a.nut", x264, "mp2"}, {"a.h264", x264, ""},
		{"live.mkv", x264 + " -live 1", "mp2"}, {"piped.flv", x264 + " -seekable 0", "aac"},
	}, more...) {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			path, whole := f.write(t, true, "")
			paddings := [][]byte{make([]byte, 3), make([]byte, 1000), make([]byte, 100_000)}
			if slices.Contains([]string{".ts", ".m2ts", ".mkv", ".flv", ".mp4", ".avi"}, filepath.Ext(f.name)) {
				paddings = append(paddings, bytes.Repeat([]byte{0xff}, 70_000)) // as erased flash memory reads
			}
			for _, padding := range paddings {
				Must(t, os.WriteFile(path, slices.Concat(whole, padding), 0o600))
				wantSound(t, fmt.Sprintf("%d bytes of %#x", len(padding), padding[0]), path, formatFrames)
			}
		})
	}
}

func TestZerosInPlaceOfTheLastPacketsAreNoPadding(t *testing.T) {
	checkZeroedEnds(t, statingFormats[0])
}

// checkZeroedEnds makes files as a download or a recorder leaves them that has allocated all, and has stopped.
func checkZeroedEnds(t *testing.T, formats ...format) {
	for _, f := range append([]format{{"a.ts", x264, ""}, {"live.mkv", x264 + " -live 1", ""}}, formats...) {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			if f.name == "a.mov" { // only decoding tells zeros from MJPEG, and an index decodes nothing
				f.video = x264 + " -movflags faststart"
			}
			path, data := f.write(t, false, "")
			from := testmedia.Packets(t, path)[20].Middle()
			if f.name == "a.ts" {
				from = from/188*188 + 100
			}
			clear(data[from:])
			Must(t, os.WriteFile(path, data, 0o600))
			wantCutShort(t, "zeroed", path)
		})
	}
}
