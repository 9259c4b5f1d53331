package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const allLoaders = "streamd,streamd_samples,torchcodec,torchcodec_mallopt,decord,dali"

var (
	loaders     = flag.String("replay.loaders", allLoaders, "the data loaders that Replay runs")
	keptVideos  = flag.String("replay.videos", "", "a folder that keeps Replay's videos between runs")
	timedFactor = flag.Float64("replay.scale", 1, "multiplies how long Replay times each loader")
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
func (c corpus) film(sc *scope) string {
	const frames = 480 // 15 clips, one at each even distance from a keyframe that comes every 30
	texture := fmt.Sprintf("color=gray:s=170x128:r=30,format=yuv420p,noise=c0s=100:c1s=30:c2s=30,trim=end_frame=1,"+
		"scale=%d:%d,noise=c0s=12,loop=-1:1,setpts=N/30/TB,", 2*c.width, 2*c.height)
	sway := fmt.Sprintf("crop=%d:%d:", c.width, c.height) +
		"ow*(0.5+0.2*sin(t)+0.01*sin(7*t)):oh*(0.5+0.2*sin(0.7*t)+0.01*sin(11*t)):exact=1"
	pattern := fmt.Sprintf("testsrc2=s=%dx%d:r=30", c.width, c.height)
	// BT.601 is the one matrix that every peer applies.
	const blend = "blend=all_opacity=0.75,setparams=colorspace=smpte170m:range=tv"
	graph := fmt.Sprintf("%s%s[a];%s[b];[a][b]%s", texture, sway, pattern, blend)
	encoder := fmt.Sprintf("-frames:v %d -c:v libx264 -b:v %dk -g %d -sc_threshold 0", frames, c.kilobits, c.keyframes)
	return ffmpeg(sc, "video.mp4", "-f lavfi -i "+graph+" "+encoder, nil)
}

// write returns a folder with too many files for a loader to keep their decoders open.
func (c corpus) write(sc *scope) string {
	const classes = 8
	root := *keptVideos
	if root == "" {
		root = sc.tempDir()
	}
	folder := filepath.Join(root, fmt.Sprintf("%dx%d-%d", c.width, c.height, c.keyframes))
	if _, err := os.Stat(folder); err == nil {
		return folder
	}
	video := sc.read(c.film(sc))
	path := func(i int) string { return filepath.Join(folder, fmt.Sprintf("class%d/%03d.mp4", i%classes, i)) }
	for i := range c.files {
		sc.must(os.MkdirAll(filepath.Dir(path(i)), 0o700))
		if i < classes {
			sc.must(os.WriteFile(path(i), video, 0o600))
		} else {
			sc.must(os.Link(path(i%classes), path(i)))
		}
	}
	return folder
}

// load returns a loader's clips a second, from a script in peers/ run by the python on the path.
func (c corpus) load(sc *scope, loader, folder, recipe string) float64 {
	seconds := c.seconds * *timedFactor
	if loader == "decord" || loader == "dali" { // no target rests on these
		seconds /= 2
	}
	arguments := []string{"bench/peers/replay.py", loader, folder}
	if recipe != "" {
		arguments = []string{"bench/peers/training.py", loader, folder, "--recipe=" + recipe, "--binary=" + *daemonPath}
	} else if strings.HasPrefix(loader, streamd) {
		arguments = append(arguments, "binary="+*daemonPath)
	}
	arguments = append(arguments, fmt.Sprint("--seconds=", seconds))
	out, err := newUnpinnedProcess([]string{"PYTHONDONTWRITEBYTECODE=1"}, "python", arguments...).Output()
	if err != nil {
		sc.Fatalf("%s: %v", loader, err)
	}
	var result struct{ Rate float64 }
	sc.must(json.Unmarshal(out, &result))
	sc.logf("%-18s %6.1f clips/s", loader, result.Rate)
	return result.Rate
}

// timeReplay times shuffled 16-frame imagenet clips on their way to a PyTorch loop. The loaders take turns with all the
// cores, once in each round, and each is judged by its median.
func timeReplay(sc *scope) {
	for _, c := range corpora {
		sc.run(c.name(), func(sc *scope) { c.race(sc, c.write(sc), "", strings.Split(*loaders, ",")) })
	}
}

// timeTraining does the same for the recipes of peers/training.py, which only torchcodec has a script for.
func timeTraining(sc *scope) {
	names := slices.DeleteFunc(strings.Split(*loaders, ","), func(name string) bool {
		return name != streamd && !strings.HasPrefix(name, "torchcodec")
	})
	for _, c := range corpora {
		sc.run(c.name(), func(sc *scope) {
			folder := c.write(sc)
			for _, recipe := range []string{"views", "segments", "cached", "cached_random"} {
				sc.run(recipe, func(sc *scope) { c.race(sc, folder, recipe, names) })
			}
		})
	}
}

func (c corpus) name() string {
	return fmt.Sprintf("%dx%d/keyframes=%d", c.width, c.height, c.keyframes)
}

func (c corpus) race(sc *scope, folder, recipe string, names []string) {
	rates := map[string][]float64{}
	for range *rounds {
		for _, loader := range names {
			rates[loader] = append(rates[loader], c.load(sc, loader, folder, recipe))
		}
	}
	t := table{{"Loader", "Median clips a second", "streamd over it"}}
	for _, loader := range names {
		lead := ""
		if loader != streamd && rates[streamd] != nil {
			lead = figure(middle(rates[streamd]) / middle(rates[loader]))
		}
		t.add(loader, middle(rates[loader]), lead)
	}
	fmt.Print("\n", t.markdown())
}
