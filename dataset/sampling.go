package dataset

import (
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
)

// Sampling has the keys that decide what is in each batch.
type Sampling struct {
	Clip        *plan.Clip `key:"clip" doc:"The frames of one sample. Without it, every frame is a sample."`
	FPS         *float64   `key:"fps" range:"0.00001 10000" doc:"Takes frames at this rate, whatever each video's own. A clip then counts those."`
	PerVideo    int        `key:"per_video" range:"1 1000000" doc:"Takes so many samples from each video, at random places in each epoch."`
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
	if c.PerVideo > 0 && c.Clip != nil && c.Clip.Step > 0 {
		node.At("clip").At("step").Errorf("per_video starts clips at random, so step has no meaning; remove one of them")
	}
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

// startsOn returns how many places on a timeline a clip can start at.
func (d *Dataset) startsOn(t *timeline) int { return max(t.length-d.span()+1, 0) }

func (d *Dataset) samplesOf(it *item) int {
	switch {
	case it.starts == 0:
		return 0
	case d.PerVideo > 0:
		return d.PerVideo
	default:
		return (it.starts-1)/d.clip().Step + 1
	}
}

// startOf returns where on its item's timeline a sample starts. Random starts repeat only when an item has too few.
func (d *Dataset) startOf(o Order, it *item, ordinal int) int {
	if d.PerVideo > 0 {
		return newPermutation(it.starts, "start", o.Seed, o.Epoch, it.end).at(ordinal % it.starts)
	}
	return ordinal * d.clip().Step
}

// indicesOf returns the frames of one of an item's samples, in the clip's order.
func (d *Dataset) indicesOf(o Order, it *item, ordinal int, t *timeline) []int {
	indices := make([]int, d.clip().Frames)
	start := d.startOf(o, it, ordinal)
	for k := range indices {
		indices[k] = t.frame(start + k*d.clip().Stride)
	}
	return indices
}
