package dataset

import (
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
)

// Sampling has the keys that decide what is in each batch.
type Sampling struct {
	Clip        *plan.Clip `key:"clip" doc:"The frames of one sample. Without it, every frame is a sample."`
	FPS         *float64   `key:"fps" range:"0.00001 10000" doc:"Takes frames at this rate, whatever each video's own. A clip then counts those."`
	PerVideo    int        `key:"per_video" range:"1 1000000" doc:"Takes so many samples from each video."`
	Placement   string     `key:"place" json:",omitempty" enum:"random even" doc:"Where in a video those lie. Without it, random with shuffle, and otherwise even."`
	BatchSize   int        `key:"batch_size" range:"1 4096" doc:"The samples in each rank's batch."`
	DropLast    bool       `key:"drop_last" doc:"Leaves out an epoch's last batch if it is short."`
	Remainder   string     `key:"remainder" enum:"pad drop uneven" doc:"What becomes of samples that do not divide among the ranks."`
	Shuffle     bool       `key:"shuffle" doc:"Puts the samples in a new order in each epoch."`
	Seed        int        `key:"seed" range:"0 9007199254740991" doc:"What the order and random stages draw from, with the epoch."`
	OnError     string     `key:"on_error" enum:"fail skip" doc:"What a file that cannot be read does."`
	Track       *int       `key:"track" range:"0 1000" doc:"The video track, counted from 0. Without it, the main one."`
	PixelAspect string     `key:"pixel_aspect" doc:"stored leaves pixels as they are. tag, or a pixel's width to its height such as 2:1, makes them square."`
	Fuse        bool       `key:"fuse" doc:"false runs each stage as a pass of its own, which is slower."`
}

func (c *Config) checkSampling(node strict.Node) {
	clip, at := c.clip(), node.At("clip")
	switch {
	case c.Clip == nil:
	case clip.Spread != "" && clip.Stride > 0:
		at.At("stride").Errorf("spread takes frames from all of a video, so stride has no meaning; remove one of them")
	case clip.Spread != "" && clip.Step > 0:
		at.At("step").Errorf("spread takes frames from all of a video, so step has no meaning; remove one of them")
	case c.PerVideo > 0 && clip.Step > 0:
		at.At("step").Errorf("per_video chooses where clips start, so step has no meaning; remove one of them")
	}
	if clip.Spread != "" {
		c.PerVideo = max(c.PerVideo, 1)
	}
	switch {
	case c.Placement != "" && c.PerVideo == 0:
		node.At("place").Errorf("place says where the samples of per_video lie; add per_video, or remove place")
	case c.Placement == "random" && clip.Spread != "" && clip.Spread != "segments":
		node.At("place").Errorf("this spread always takes the same frames; remove place, or set spread to segments")
	}
}

// effectiveSampling has place and short only where a batch differs from that of random places and skipped videos.
// Stored checkpoints have its digest.
func (d *Dataset) effectiveSampling() Sampling {
	s := d.Sampling
	s.Placement = ""
	if d.placesEvenly() {
		s.Placement = "even"
	}
	if s.Clip != nil {
		s.Clip = new(*s.Clip)
		s.Clip.Short = ""
		if slices.ContainsFunc(d.items, func(it item) bool { return it.starts == startsOfShort }) {
			s.Clip.Short = d.short()
		}
	}
	return s
}

// clip returns the Clip, which for single frames has one.
func (s *Sampling) clip() plan.Clip {
	if s.Clip == nil {
		return plan.Clip{Frames: 1, Stride: 1, Step: 1}
	}
	return *s.Clip
}

func (d *Dataset) span() int { return (d.clip().Frames-1)*d.clip().Stride + 1 }

// inOrder reports whether each sample starts where the one before has left the decoder.
func (d *Dataset) inOrder() bool { return !d.Shuffle && d.PerVideo == 0 }

func (s *Sampling) placesEvenly() bool {
	return s.PerVideo > 0 && (s.Placement == "even" || s.Placement == "" && !s.Shuffle)
}

// short returns what becomes of a video that is shorter than a clip. With "", a spread's formula repeats its frames.
func (s *Sampling) short() string {
	switch clip := s.clip(); {
	case clip.Short != "" || clip.Spread != "":
		return clip.Short
	case s.PerVideo > 0:
		return "repeat_last"
	default:
		return "skip"
	}
}

func (s *Sampling) skipsShort() bool { return s.Clip != nil && s.short() == "skip" }

// startsOfShort stands for the starts of an item that is shorter than a clip, and has samples all the same.
const startsOfShort = -1

// startsOn returns how many places on a timeline a whole clip can start at, or startsOfShort.
func (d *Dataset) startsOn(t *timeline) int {
	if 0 < t.length && t.length < d.span() && !d.skipsShort() {
		return startsOfShort
	}
	return max(t.length-d.span()+1, 0)
}

func (d *Dataset) samplesOf(it *item) int {
	switch {
	case it.starts == 0:
		return 0
	case d.PerVideo > 0:
		return d.PerVideo
	case it.starts == startsOfShort:
		return 1
	default:
		return (it.starts-1)/d.clip().Step + 1
	}
}
