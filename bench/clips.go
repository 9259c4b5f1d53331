package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/tensor"
)

// lap is a clip's frames, which are played over and over. It is one second: a keyframe and the P-frames after it,
// which is how cameras encode.
const lap = 30

// clip is what a fixed camera films: a grainy scene, sensor noise, and two objects that move and turn over a quarter
// of it.
type clip struct {
	width, height int
	codec         string
	kilobits      int
	gop           int    // frames from one keyframe to the next, if that is not a lap
	still         bool   // nothing changes but the noise
	numbered      bool   // five squares in the top left corner, each 1/40 of the width, give a frame's number in binary
	scene         string // a video that is shown four times, in place of all that
}

// The bitrates are usual for surveillance cameras at 30 frames a second.
var (
	clip180  = clip{width: 320, height: 180, codec: "h264", kilobits: 250}
	clip360  = clip{width: 640, height: 360, codec: "h264", kilobits: 800}
	clip720  = clip{width: 1280, height: 720, codec: "h264", kilobits: 2000}
	clip1080 = clip{width: 1920, height: 1080, codec: "h264", kilobits: 4000}
	clip1520 = clip{width: 2688, height: 1520, codec: "h264", kilobits: 6000}
	clip2160 = clip{width: 3840, height: 2160, codec: "h264", kilobits: 12000}
	allSizes = []clip{clip360, clip720, clip1080, clip1520, clip2160}
)

func (c clip) inH265() clip {
	c.codec, c.kilobits = "hevc", c.kilobits*6/10
	return c
}

func (c clip) atRest() clip {
	c.still = true
	return c
}

func (c clip) withGOP(frames int) clip {
	c.gop = frames
	return c
}

func (c clip) frames() int { return cmp.Or(c.gop, lap) }

func (c clip) withNumbers() clip {
	c.numbered = true
	return c
}

// showing copies the video under a name with no spaces, which changes with its content.
func (c clip) showing(sc *scope, video string) clip {
	c.scene = filepath.Join(*resultsFolder, "clips", fmt.Sprintf("scene-%08x", crc32.ChecksumIEEE(sc.read(video))))
	sc.write(c.scene, sc.read(video))
	return c
}

func (c clip) size() string { return fmt.Sprintf("%d×%d", c.width, c.height) }

func (c clip) String() string {
	return c.size() + map[string]string{"h264": " H.264", "hevc": " H.265"}[c.codec]
}

func (c clip) name() string { return fmt.Sprintf("%dx%d-%s", c.width, c.height, c.codec) }

// recipe is ffmpeg's arguments for two GOPs. The first only lets the rate control settle.
func (c clip) recipe() string {
	graph := "color=gray:s=32x18:r=30,format=yuv444p,noise=c0s=90:c1s=22:c2s=22,trim=end_frame=1," +
		"scale=192:108:flags=neighbor,noise=c0s=14:c1s=4:c2s=4," +
		fmt.Sprintf("scale=%[1]d/3:%[2]d/3,noise=c0s=6,scale=%[1]d:%[2]d,", c.width, c.height) +
		"format=yuv420p,loop=-1:1,setpts=N/30/TB,"
	if !c.still {
		graph += "split=3[a][b][c];" +
			"[b]crop=iw/4:ih/2,vflip,rotate=0.05*t[b];[c]crop=iw/3:ih/3,negate,rotate=-0.03*t[c];" +
			"[a][b]overlay=W*(0.1+0.11*t):H*(0.4+0.02*sin(5*t))[a];[a][c]overlay=W*(0.65-0.23*t):H*(0.05+0.03*t),"
	}
	if c.numbered {
		graph += fmt.Sprintf("null[a];color=s=5x1:r=30,format=gray,geq='255*mod(floor(mod(N,30)/pow(2,X)),2)',"+
			"scale=%d:-1:flags=neighbor,format=yuv420p[n];[a][n]overlay,", c.width/8)
	}
	if c.scene != "" {
		graph = fmt.Sprintf("movie=%s,fps=30,scale=%d/2:%d/2,format=yuv420p,split=4,xstack=grid=2x2,",
			c.scene, c.width, c.height)
	}
	// BT.601 is the one matrix that every peer applies.
	graph += "noise=c0s=4:c0f=t:c1s=2:c1f=t:c2s=2:c2f=t,setsar=1,setparams=colorspace=smpte170m:range=tv"
	encoder := "libx264 -x264-params threads=1:sliced-threads=0:"
	if c.codec == "hevc" {
		encoder = "libx265 -x265-params log-level=none:info=0:wpp=0:pools=none:"
	}
	encoder += fmt.Sprintf("keyint=%d:scenecut=0:open-gop=0:aud=1:repeat-headers=1", c.frames())
	bitrate := fmt.Sprintf("-b:v %[1]dk -maxrate %[1]dk -bufsize %[1]dk", c.kilobits)
	return fmt.Sprintf("-f lavfi -i %s -frames:v %d -preset veryfast -tune zerolatency %s -c:v %s",
		graph, 2*c.frames(), bitrate, encoder)
}

// ffmpeg takes arguments that spaces separate, and returns the path of the file that it wrote.
func ffmpeg(sc *scope, name, arguments string, input []byte) string {
	path := filepath.Join(sc.tempDir(), name)
	command := exec.Command("ffmpeg", append(strings.Fields("-nostdin -v error "+arguments), path)...)
	command.Stdin = bytes.NewReader(input)
	if out, err := command.CombinedOutput(); err != nil {
		sc.Fatalf("ffmpeg %s: %v\n%s", arguments, err, out)
	}
	return path
}

// coded returns the frames in Annex B, each starting with its delimiter. They are encoded once and kept.
func (c clip) coded(sc *scope) [][]byte {
	name := fmt.Sprintf("%s-%08x.%s", c.name(), crc32.ChecksumIEEE([]byte(c.recipe())), c.codec)
	path := filepath.Join(*resultsFolder, "clips", name)
	if _, err := os.Stat(path); err != nil {
		sc.write(path, sc.read(ffmpeg(sc, name, c.recipe(), nil)))
	}
	data := sc.read(path)
	delimiter := data[:5:5]
	frames := bytes.Split(data, delimiter)[1+c.frames():]
	for i := range frames {
		frames[i] = append(delimiter, frames[i]...)
	}
	if len(frames) != c.frames() {
		sc.Fatalf("%s has %d frames in its second GOP; delete it", path, len(frames))
	}
	return frames
}

// megabits is the bitrate that the encoder reached, when so many frames are played a second.
func (c clip) megabits(sc *scope, rate int) string {
	return fmt.Sprintf("%.1f", float64(len(bytes.Join(c.coded(sc), nil))*8*rate)/float64(c.frames())/1e6)
}

// file writes so many laps as MP4.
func (c clip) file(sc *scope, laps int) string {
	stream := bytes.Repeat(bytes.Join(c.coded(sc), nil), laps)
	return ffmpeg(sc, "clip.mp4", "-r 30 -f "+c.codec+" -i - -c copy", stream)
}

// testPattern returns several 1080p frames, so that none stays in a core's own caches.
func testPattern(sc *scope) (all []*tensor.Frame) {
	source, err := ingest.New(ingest.Options{Source: "lavfi:testsrc2=rate=4:duration=1:size=1920x1080"})
	sc.must(err)
	sc.must(source.Run(sc.ctx, func(frame *tensor.Frame, _ float64) {
		all = append(all, frame)
		sc.Cleanup(frame.Release)
	}))
	return all
}

// decoded returns the frames from first to last.
func (c clip) decoded(sc *scope, first, last int64) (all []*tensor.Frame) {
	source, err := ingest.New(ingest.Options{Source: c.file(sc, 1)})
	sc.must(err)
	ctx, enough := context.WithCancel(sc.ctx)
	defer enough()
	err = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
		if frame.Index < first || frame.Index > last {
			frame.Release()
			return
		}
		sc.Cleanup(frame.Release)
		all = append(all, frame)
		if frame.Index == last {
			enough()
		}
	})
	if ctx.Err() == nil {
		sc.Fatalf("%s ended before frame %d: %v", c, last, err)
	}
	return all
}
