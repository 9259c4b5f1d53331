package testmedia

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Footage has this many frames, ten to a second, with a keyframe every ten.
const (
	CameraFrames = 50
	ticksAFrame  = 9000
	tsPacket     = 188
)

// Footage is what a camera films. A camera's frame n is its frame n modulo CameraFrames.
type Footage struct {
	Codec string // h264 (if empty), hevc or mjpeg
	// Size, such as 160x120, puts the Numbered frames into the corner of a moving picture, on which any damage shows.
	Size string
	// Scene, if set, is a filter graph to film in place of those. It may have more than CameraFrames.
	Scene string
	// Tuning adds to the encoder's parameters, such as bframes=2:open-gop=1 or intra-refresh=1.
	Tuning string
	// RepeatsFrom, if set, is the keyframe to go back to at the end, so that a viewer gets each earlier frame only once.
	RepeatsFrom int

	Path   string // of the same as a file; set by Film
	frames []codedFrame
}

// codedFrame is in the order of decoding.
type codedFrame struct {
	data, ts []byte // bare, and as MPEG-TS
	delay    int    // by how many frames it is shown later than that order says
}

// Film encodes the footage.
func (f Footage) Film(t testing.TB) *Footage {
	t.Helper()
	f.Codec = cmp.Or(f.Codec, "h264")
	graph, parameters := cmp.Or(f.Scene, Numbered(CameraFrames, 10)), "qp=1"
	if f.Size != "" {
		graph = fmt.Sprintf("testsrc2=s=%s:r=10[a];%s,format=yuv420p[b];[a][b]overlay=shortest=1", f.Size, graph)
		parameters = "crf=20"
	}
	parameters += strings.TrimSuffix(":keyint=10:scenecut=0:bframes=0:open-gop=0:"+f.Tuning, ":")
	const asTS = " -pix_fmt yuv420p -mpegts_flags pat_pmt_at_frames -sdt_period 3600 -omit_video_pes_length 0"
	name, encoder := "footage.ts", " -c:v libx264 -x264-params "+parameters+asTS
	switch f.Codec {
	case "hevc":
		encoder = " -c:v libx265 -x265-params log-level=none:repeat-headers=1:" + parameters + asTS
	case "mjpeg":
		name, encoder = "footage.mjpeg", " -pix_fmt yuvj420p -q:v 1 -huffman default -force_duplicated_matrix 1"
	}
	f.Path = FFmpeg(t, name, "-f lavfi -i "+graph+encoder)
	f.cut(t)
	return &f
}

func (f *Footage) cut(t testing.TB) {
	file, err := os.ReadFile(f.Path)
	check(t, err)
	bare, err := exec.Command("ffmpeg", "-v", "error", "-i", f.Path, "-c", "copy", "-f", "data", "-map", "0", "-").Output()
	check(t, err)
	probe := exec.Command("ffprobe", "-v", "error", "-show_entries", "packet=pts,size", "-of", "csv=p=0", f.Path)
	packets, err := probe.Output()
	check(t, err)
	first := 0
	for i, line := range strings.Fields(string(packets)) {
		var pts, size int
		_, err := fmt.Sscanf(line, "%d,%d", &pts, &size)
		check(t, err)
		frame := codedFrame{data: bare[:size]}
		bare = bare[size:]
		if f.Codec != "mjpeg" {
			first = cmp.Or(first, pts)
			frame.delay = (pts-first)/ticksAFrame - i
			frame.ts, file = cutAtTables(file)
		}
		f.frames = append(f.frames, frame)
	}
}

// cutAtTables cuts MPEG-TS before its second programme table.
func cutAtTables(ts []byte) (first, rest []byte) {
	end, tables := 0, 0
	for ; end < len(ts); end += tsPacket {
		if bytes.HasPrefix(ts[end:], []byte{0x47, 0x40, 0}) {
			tables++
			if tables == 2 {
				break
			}
		}
	}
	return ts[:end], ts[end:]
}

func (f *Footage) frame(n int) codedFrame {
	if count := len(f.frames); n >= count {
		n = f.RepeatsFrom + (n-count)%(count-f.RepeatsFrom)
	}
	return f.frames[n]
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
