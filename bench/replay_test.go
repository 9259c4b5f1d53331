package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

var (
	loaders     = flag.String("replay.loaders", "streamd,torchcodec,torchcodec_mallopt,decord,dali", "the data loaders that BenchmarkReplay runs")
	keptVideos  = flag.String("replay.videos", "", "a folder that keeps BenchmarkReplay's videos between runs")
	timedFactor = flag.Float64("replay.scale", 1, "multiplies how long BenchmarkReplay times each loader")
)

// corpus is a dataset of H.264 videos, and for how long to time a loader on it.
type corpus struct {
	width, height, kilobits, keyframes, files int
	seconds                                   float64
}

var corpora = []corpus{
	{340, 256, 500, 30, 256, 8},
	{340, 256, 500, 250, 256, 8},
	{1920, 1080, 5000, 30, 64, 15},
	{1920, 1080, 5000, 250, 64, 20},
}

// film encodes a test pattern over a texture that sways and shakes. With steady motion x264 would always put three
// B-frames in a row, and a stride of 2 would step over every frame that no other depends on.
func (c corpus) film(b *testing.B) string {
	const frames = 480 // 15 clips, one at each even distance from a keyframe that comes every 30
	texture := fmt.Sprintf("color=gray:s=170x128:r=30,format=yuv420p,noise=c0s=100:c1s=30:c2s=30,trim=end_frame=1,"+
		"scale=%d:%d,noise=c0s=12,loop=-1:1,setpts=N/30/TB,", 2*c.width, 2*c.height)
	sway := fmt.Sprintf("crop=%d:%d:ow*(0.5+0.2*sin(t)+0.01*sin(7*t)):oh*(0.5+0.2*sin(0.7*t)+0.01*sin(11*t)):exact=1", c.width, c.height)
	pattern := fmt.Sprintf("testsrc2=s=%dx%d:r=30", c.width, c.height)
	// BT.601 is the one matrix that every peer applies.
	return testmedia.FFmpeg(b, "video.mp4", fmt.Sprintf("-f lavfi -i %s%s[a];%s[b];[a][b]blend=all_opacity=0.75,setparams=colorspace=smpte170m:range=tv "+
		"-frames:v %d -c:v libx264 -b:v %dk -g %d -sc_threshold 0", texture, sway, pattern, frames, c.kilobits, c.keyframes))
}

// write returns a folder with too many files for a loader to keep their decoders open.
func (c corpus) write(b *testing.B) string {
	const classes = 8
	root := *keptVideos
	if root == "" {
		root = b.TempDir()
	}
	folder := filepath.Join(root, fmt.Sprintf("%dx%d-%d", c.width, c.height, c.keyframes))
	if _, err := os.Stat(folder); err == nil {
		return folder
	}
	video, err := os.ReadFile(c.film(b))
	must(b, err)
	path := func(i int) string { return filepath.Join(folder, fmt.Sprintf("class%d/%03d.mp4", i%classes, i)) }
	for i := range c.files {
		must(b, os.MkdirAll(filepath.Dir(path(i)), 0o700))
		if i < classes {
			must(b, os.WriteFile(path(i), video, 0o600))
		} else {
			must(b, os.Link(path(i%classes), path(i)))
		}
	}
	return folder
}

// load returns a loader's clips a second, from testdata/replay.py run by the python on the path.
func (c corpus) load(b *testing.B, loader, folder string) float64 {
	seconds := c.seconds * *timedFactor
	if loader == "decord" || loader == "dali" { // no target rests on these
		seconds /= 2
	}
	command := exec.CommandContext(b.Context(), "python", "testdata/replay.py", loader, folder, fmt.Sprint("--seconds=", seconds))
	command.Env, command.Stderr = append(os.Environ(), "PYTHONPATH=../python", "PYTHONDONTWRITEBYTECODE=1"), os.Stderr
	out, err := command.Output()
	if err != nil {
		b.Fatalf("%s: %v", loader, err)
	}
	var result struct{ Rate, Error float64 }
	must(b, json.Unmarshal(out, &result))
	b.Logf("%-18s %6.1f clips/s, off by %.2f levels on average", loader, result.Rate, result.Error)
	return result.Rate
}

// BenchmarkReplay times shuffled 16-frame imagenet clips on their way to a PyTorch loop. The loaders take turns with
// all the cores, once for each iteration, and each is judged by its median.
func BenchmarkReplay(b *testing.B) {
	for _, c := range corpora {
		b.Run(fmt.Sprintf("%dx%d/keyframes=%d", c.width, c.height, c.keyframes), c.race)
	}
}

func (c corpus) race(b *testing.B) {
	folder, rates := c.write(b), map[string][]float64{}
	for b.Loop() {
		for loader := range strings.SplitSeq(*loaders, ",") {
			rates[loader] = append(rates[loader], c.load(b, loader, folder))
		}
	}
	middle := func(loader string) float64 { return slices.Sorted(slices.Values(rates[loader]))[len(rates[loader])/2] }
	b.ReportMetric(0, "ns/op")
	for loader := range rates {
		b.ReportMetric(middle(loader), loader+"-clips/s")
		if loader != "streamd" && rates["streamd"] != nil {
			b.ReportMetric(middle("streamd")/middle(loader), "x-"+loader)
		}
	}
}
