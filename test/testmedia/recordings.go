package testmedia

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// RecordingFrames is how many frames a Recording is made from.
const RecordingFrames = 55

// Recording is a way to store video. Its frames move, and have the Numbered ones in their corner.
type Recording struct {
	Name, Encoder string
	// Cut has ffmpeg's arguments for copying the file once more. Drop is how many bytes then go from its start.
	Cut  string
	Drop int
	// Twice joins it to itself, as cat does.
	Twice bool
}

const (
	x264    = "-c:v libx264 -x264-params crf=18:scenecut=0:keyint=12:min-keyint=1:b-adapt=0:"
	x265    = "-c:v libx265 -x265-params log-level=none:crf=18:scenecut=0:keyint=12:min-keyint=1:b-adapt=0:"
	uneven  = `-vf settb=1/1000,setpts=(N*N+20*N)/1000/TB -fps_mode passthrough -enc_time_base 1/1000 `
	mpeg    = "-q:v 2 -g 12 -bf 2 -sc_threshold 1000000000 -c:v "
	tsBytes = 40 * tsPacket
)

// Recordings has the containers and codecs whose frames are hard to find again.
var Recordings = []Recording{
	{Name: "plain.mp4", Encoder: x264 + "bframes=0"},
	{Name: "pyramid.mp4", Encoder: x264 + "bframes=3"},
	{Name: "open.mp4", Encoder: x264 + "bframes=4:open-gop=1"},
	{Name: "open.mkv", Encoder: x264 + "bframes=4:open-gop=1"},
	{Name: "open.ts", Encoder: x264 + "bframes=4:open-gop=1"},
	{Name: "open.avi", Encoder: x264 + "bframes=4:open-gop=1"},
	{Name: "open.h264", Encoder: x264 + "bframes=4:open-gop=1"},
	{Name: "pyramid.flv", Encoder: x264 + "bframes=3"},
	{Name: "fragments.mp4", Encoder: x264 + "bframes=3 -movflags frag_keyframe+empty_moov"},
	{Name: "uneven.mp4", Encoder: uneven + x264 + "bframes=3"},
	{Name: "uneven.mkv", Encoder: uneven + x265 + "bframes=3"},
	{Name: "edited.mp4", Encoder: x264 + "bframes=3", Cut: "-ss 1.75"},
	{Name: "edited-open.mp4", Encoder: x265 + "bframes=4", Cut: "-ss 1.75"},
	{Name: "joined-late.ts", Encoder: x264 + "bframes=4:open-gop=1", Drop: tsBytes},
	{Name: "joined-late-hevc.ts", Encoder: x265 + "bframes=4:repeat-headers=1", Drop: tsBytes},
	{Name: "twice.ts", Encoder: x264 + "bframes=3", Twice: true},
	{Name: "wrapping.ts", Encoder: x264 + "bframes=3 -output_ts_offset 95440"},
	{Name: "refresh.mp4", Encoder: x264 + "bframes=0:ref=1:intra-refresh=1"},
	{Name: "interlaced.ts", Encoder: x264 + "bframes=2:interlaced=1"},
	{Name: "hevc.mp4", Encoder: x265 + "bframes=4"},
	{Name: "hevc.ts", Encoder: x265 + "bframes=4"},
	{Name: "layers.mp4", Encoder: x265 + "bframes=7:temporal-layers=1"},
	{Name: "mpeg2.ts", Encoder: mpeg + "mpeg2video"},
	{Name: "mpeg2.mpg", Encoder: mpeg + "mpeg2video"},
	{Name: "mpeg4.avi", Encoder: mpeg + "mpeg4"},
	{Name: "mpeg4.mp4", Encoder: mpeg + "mpeg4"},
	{Name: "mjpeg.avi", Encoder: "-c:v mjpeg -q:v 2"},
	{Name: "wmv.wmv", Encoder: "-c:v wmv2 -q:v 2 -g 12"},
	{Name: "vp8.webm", Encoder: "-c:v libvpx -g 12 -b:v 500k"},
	{Name: "vp9.webm", Encoder: "-c:v libvpx-vp9 -g 24 -crf 15 -b:v 0 -cpu-used 4"},
	{Name: "av1.mkv", Encoder: "-c:v libaom-av1 -g 24 -crf 0 -cpu-used 6"},
	{Name: "palette.gif", Encoder: ""},
}

// Write returns the path of the file.
func (r Recording) Write(t testing.TB) string {
	t.Helper()
	const overlay = "testsrc2=s=128x96:r=10[a];%s,format=yuv420p[b];[a][b]overlay=shortest=1,format=yuv420p"
	graph := fmt.Sprintf(overlay, Numbered(RecordingFrames, 10))
	path := FFmpeg(t, r.Name, "-f lavfi -i "+graph+" "+r.Encoder)
	if r.Cut != "" {
		path = FFmpeg(t, r.Name, strings.Join([]string{r.Cut, "-i", path, "-c copy"}, " "))
	}
	data, err := os.ReadFile(path)
	check(t, err)
	if r.Twice {
		data = slices.Repeat(data, 2)
	}
	check(t, os.WriteFile(path, data[r.Drop:], 0o600))
	return path
}
