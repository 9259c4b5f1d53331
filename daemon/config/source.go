package config

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/internal/typo"
	"github.com/streamd-io/streamd/stages"
)

const storedAspect, taggedAspect = "stored", "tag"

// checkSource looks at the keys that node has just set.
func checkSource(s *ingest.Settings, node strict.Node) {
	if !node.IsMap() {
		return
	}
	given := map[string]strict.Node{}
	for key, value := range node.Entries() {
		given[key.Name()] = value
	}
	has := func(key string) bool { return given[key].Exists() }
	switch {
	case has("password") && has("password_file"):
		given["password_file"].Errorf("give either password or password_file")
	case has("password"):
		s.PasswordFile = ""
	case has("password_file"):
		s.Password, s.PasswordFile = "", node.Resolve(s.PasswordFile)
		if _, err := location.ReadPassword(s.PasswordFile); err != nil {
			given["password_file"].Errorf("%v", err)
		}
	}
	if s.KeyframesOnly && s.DecodeAll && (has("keyframes_only") || has("decode_all")) {
		at := cmp.Or(given["decode_all"], given["keyframes_only"])
		at.Errorf("keyframes_only and decode_all contradict each other; set one of them to false")
	}
	if has("pixel_aspect") {
		checkAspect(s.PixelAspect, given["pixel_aspect"])
	}
	if has("ffmpeg_options") {
		checkFFmpegOptions(given["ffmpeg_options"])
		s.OptionFiles = findOptionFiles(s.FFmpegOptions, node)
	}
}

// findOptionFiles looks beside the config. A file that is not there is left to the working folder, as in FFmpeg.
func findOptionFiles(options map[string]string, node strict.Node) map[string]string {
	found := map[string]string{}
	for _, name := range ingest.FileOptions {
		path := node.Resolve(options[name])
		if _, err := os.Stat(path); err == nil {
			found[name] = path
		}
	}
	return found
}

func checkAspect(text string, node strict.Node) {
	if _, valid := parseAspect(text); !valid && text != storedAspect {
		node.Errorf("pixel_aspect must be stored, tag, or a pixel's width to its height from 1:8 to 8:1, " +
			"such as 2:1 for a 960x1080 camera")
	}
}

var aspectText = regexp.MustCompile(`^([\d.]+)(?: *[:/] *([\d.]+))?$`)

// parseAspect returns 0 for the tag.
func parseAspect(text string) (aspect float64, corrected bool) {
	const extreme = 8
	parts := aspectText.FindStringSubmatch(text)
	if parts == nil {
		return 0, text == taggedAspect
	}
	width, _ := strconv.ParseFloat(parts[1], 64)
	height, _ := strconv.ParseFloat(cmp.Or(parts[2], "1"), 64)
	aspect = width / height
	return aspect, aspect >= 1.0/extreme && aspect <= extreme
}

// squarePixels puts the stretch into the pipelines of the streams that ask for it. Those that shared one still do.
func (c *Config) squarePixels() {
	type variant struct {
		*stages.Pipeline
		aspect float64
	}
	stretched := map[variant]*stages.Pipeline{}
	for _, stream := range c.Streams {
		aspect, corrected := parseAspect(stream.PixelAspect)
		for i, output := range stream.Outputs {
			if v := (variant{output.Pipeline, aspect}); corrected && v.Pipeline != nil {
				if stretched[v] == nil {
					stretched[v] = v.WithSquarePixels(aspect)
				}
				stream.Outputs[i].Pipeline = stretched[v]
			}
		}
	}
}

var ffmpegOptions = sync.OnceValue(ingest.FFmpegOptions)

// checkFFmpegOptions finds what FFmpeg would ignore without a word.
func checkFFmpegOptions(node strict.Node) {
	for name := range node.Entries() {
		if _, known := slices.BinarySearch(ffmpegOptions(), name.Name()); known {
			continue
		}
		advice := typo.Nearest(name.Name(), ffmpegOptions(), "`ffmpeg -h full` lists them")
		name.Errorf("FFmpeg has no input or decoder option of this name; %s", strict.Own(advice))
	}
}
