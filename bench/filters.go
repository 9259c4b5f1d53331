package main

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
)

const filterFrames = 100

const filtersMethod = "CPU ms that a key adds to each frame of `streamd export`, for %d frames of 1080p, " +
	"beside what a filter adds to the `ffmpeg` program. Both include setting up."

func timeFilters(sc *scope) {
	s := newSection(sc, "filters", "Deinterlacing and tone mapping", fmt.Sprintf(filtersMethod, filterFrames))
	t := s.table("Key", "Adds, ms", "FFmpeg's filter", "Adds, ms", "Ratio")
	for _, c := range []struct{ key, tags, encoder, filter string }{
		{"deinterlace", "field_mode=tff", "-flags +ildct -pix_fmt yuv420p", "yadif=deint=interlaced"},
		{
			"tone_map", "color_trc=arib-std-b67:color_primaries=bt2020:colorspace=bt2020nc", "-pix_fmt yuv420p10le",
			"scale=out_transfer=bt709:out_primaries=bt709:intent=perceptual,format=rgb24",
		},
	} {
		sc.run(c.key, func(sc *scope) {
			const recipe = "-f lavfi -i testsrc2=s=1920x1080,setparams=%s -frames:v %d %s -c:v libx264 -preset veryfast"
			path := ffmpeg(sc, "clip.mp4", fmt.Sprintf(recipe, c.tags, filterFrames, c.encoder), nil)
			ours := exportCost(sc, path, c.key+": true") - exportCost(sc, path, c.key+": false")
			theirs := filterCost(sc, path, c.filter) - filterCost(sc, path, "null")
			name, _, _ := strings.Cut(c.filter, "=")
			t.add("`"+c.key+"`", ours, "`"+name+"`", theirs, ours/theirs)
		})
	}
}

func exportCost(sc *scope, path, keys string) float64 {
	const text = "device: cpu\n" +
		"streams: {s: {source: %q, %s, pipeline: [resize: {width: 64, height: 36, filter: nearest}]}}"
	config := filepath.Join(sc.tempDir(), "config.yaml")
	sc.write(config, fmt.Appendf(nil, text, path, keys))
	return leastFrameCost(sc, func() process {
		return newProcess(1, nil, *daemonPath, "export", "--log-level=error", config, "--out", sc.tempDir())
	})
}

func filterCost(sc *scope, path, filter string) float64 {
	return leastFrameCost(sc, func() process {
		return newProcess(1, nil, "ffmpeg", "-nostdin", "-v", "error", "-i", path, "-vf", filter, "-f", "null", "-")
	})
}

// leastFrameCost returns the CPU milliseconds for a frame in the best round.
func leastFrameCost(sc *scope, makeProcess func() process) float64 {
	least := math.Inf(1)
	for range *rounds {
		p := makeProcess()
		sc.must(p.Run())
		spent := p.ProcessState.UserTime() + p.ProcessState.SystemTime()
		least = min(least, spent.Seconds()*1000/filterFrames)
	}
	return least
}
