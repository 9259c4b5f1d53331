package dataset

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
)

// The limits of a batch, which keep its header within a message's.
const (
	maxBatchRows   = 4096
	maxBatchFrames = plan.MaxClipFrames
)

// Config is a dataset as the config file gives it.
type Config struct {
	Settings
	Name     string
	Place    string // in the config, as file:line:col
	Folder   string // that the patterns are relative to
	Pipeline *stages.Pipeline
}

// Settings are the keys of a dataset beside its pipeline.
type Settings struct {
	Files    []string `key:"files" doc:"One or more globs. A video's class is its folder's name."`
	Manifest string   `key:"manifest,file" doc:"Instead of files: a CSV file of path,label[,start,end]."`
	Classes  []string `key:"classes" doc:"The classes, in the order of their labels. Without it, those found, sorted."`
	Sampling
	ingest.PictureSettings
	Transport   string `key:"transport" enum:"inline shm" doc:"How batches travel: in the NATS message, or in shared memory."`
	PrefetchMiB int    `key:"prefetch_mib" range:"1 1048576" doc:"The memory for batches that are made ahead, for all trainers together."`
	Workers     int    `key:"workers" range:"1 4096" doc:"How many clips are decoded at once. Without it, one on each core."`
	Decoder     string `key:"decoder" enum:"cpu nvdec" doc:"nvdec decodes on the GPU that the stages run on."`
	Cache       string `key:"cache" doc:"The folder for the videos' indexes. Without it, streamd/indexes in the user's cache folder."`
}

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

// DefaultSettings returns those of a dataset that sets no key.
func DefaultSettings() Settings {
	return Settings{
		Sampling:  Sampling{BatchSize: 1, Remainder: "pad", OnError: "fail", PixelAspect: "stored", Fuse: true},
		Transport: "shm", PrefetchMiB: 1024, Decoder: ingest.DecoderCPU, PictureSettings: ingest.DefaultPictureSettings,
	}
}

// NewConfig checks the settings that were read from a node, reports their mistakes to it, and fills in what follows.
func NewConfig(name, node strict.Node, settings Settings, pipeline *stages.Pipeline) *Config {
	c := &Config{Settings: settings, Name: name.Name(), Place: name.Place(), Pipeline: pipeline}
	c.Folder = node.Resolve(".")
	c.Manifest = node.Resolve(c.Manifest)
	c.Cache = node.Resolve(c.Cache)
	c.validate(node)
	c.Clip.FillIn()
	return c
}

func (c *Config) validate(node strict.Node) {
	switch {
	case len(c.Files) == 0 && c.Manifest == "":
		node.Errorf("this dataset has no videos; add `files: videos/**/*.mp4` or `manifest: train.csv`")
	case len(c.Files) > 0 && c.Manifest != "":
		node.At("manifest").Errorf("give either files or manifest")
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(c.Classes)))
	if len(distinct) < len(c.Classes) || slices.Contains(c.Classes, "") {
		node.At("classes").Errorf("each class needs a name of its own")
	}
	if c.PerVideo > 0 && c.Clip != nil && c.Clip.Step > 0 {
		node.At("clip").At("step").Errorf("per_video starts clips at random, so step has no meaning; remove one of them")
	}
	if fixed := c.Pipeline.Fixed(); fixed != nil {
		if err := c.checkSize(c.BatchSize, len(fixed.Rows), fixed.Output().Bytes()); err != nil {
			node.At("batch_size").Errorf("%v", err)
		}
	}
}

func (s *Settings) usesNVDEC() bool { return s.Decoder == "nvdec" }

// clip returns the Clip, which for single frames has one.
func (s *Sampling) clip() plan.Clip {
	if s.Clip == nil {
		return plan.Clip{Frames: 1, Stride: 1, Step: 1}
	}
	return *s.Clip
}

// checkSize returns an error if a batch is over a limit when each of its frames makes so many rows of so many bytes.
func (s *Sampling) checkSize(batchSize, rowsPerFrame, rowBytes int) error {
	rows := batchSize * rowsPerFrame
	frames := rows * s.clip().Frames
	if rows > maxBatchRows || frames > maxBatchFrames {
		return fmt.Errorf("a batch of %d rows and %d frames is over the limit of %d and %d; lower batch_size",
			rows, frames, maxBatchRows, maxBatchFrames)
	}
	if frames*rowBytes > stages.MaxTensorBytes {
		return fmt.Errorf("a batch of %d frames of %d bytes is over the limit of %d for a tensor; %s",
			frames, rowBytes, stages.MaxTensorBytes, "lower batch_size, or resize to less")
	}
	return nil
}
