package config

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
)

// The limits of a dataset's batch, which keep its header within a message's.
const (
	MaxBatchRows   = 4096
	maxBatchFrames = 1 << 16
)

// Dataset is recorded video that is served in batches.
type Dataset struct {
	DatasetSettings
	Name     string
	Place    string // in the config, as file:line:col
	Folder   string // that the patterns are relative to
	Pipeline *stages.Pipeline
}

// DatasetSettings are the keys of a dataset beside its pipeline.
type DatasetSettings struct {
	Files    []string `key:"files" doc:"One or more globs. A video's class is its folder's name."`
	Manifest string   `key:"manifest" doc:"Instead of files: a CSV file of path,label[,start,end]."`
	Classes  []string `key:"classes" doc:"The classes, in the order of their labels. Without it, those found, sorted."`
	Sampling
	Transport   string `key:"transport" enum:"inline shm" doc:"How batches travel: in the NATS message, or in shared memory."`
	PrefetchMiB int    `key:"prefetch_mib" range:"1 1048576" doc:"The memory for batches that are made ahead, for all trainers together."`
	Workers     int    `key:"workers" range:"1 4096" doc:"How many clips are decoded at once. Without it, one on each core."`
	Decoder     string `key:"decoder" enum:"cpu nvdec" doc:"nvdec decodes on the GPU that the stages run on."`
	Cache       string `key:"cache" doc:"The folder for the videos' indexes. Without it, streamd/indexes in the user's cache folder."`
}

// Sampling has the keys that decide what is in each batch.
type Sampling struct {
	Clip        *Clip    `key:"clip" doc:"The frames of one sample. Without it, every frame is a sample."`
	FPS         *float64 `key:"fps" range:"0.00001 10000" doc:"Takes frames at this rate, whatever each video's own. A clip then counts those."`
	PerVideo    int      `key:"per_video" range:"1 1000000" doc:"Takes so many samples from each video, at random places in each epoch."`
	BatchSize   int      `key:"batch_size" range:"1 4096" doc:"The samples in each rank's batch."`
	DropLast    bool     `key:"drop_last" doc:"Leaves out an epoch's last batch if it is short."`
	Remainder   string   `key:"remainder" enum:"pad drop uneven" doc:"What becomes of samples that do not divide among the ranks."`
	Shuffle     bool     `key:"shuffle" doc:"Puts the samples in a new order in each epoch."`
	Seed        int      `key:"seed" range:"0 9007199254740991" doc:"What the order and random stages draw from, with the epoch."`
	OnError     string   `key:"on_error" enum:"fail skip" doc:"What a file that cannot be read does."`
	Track       *int     `key:"track" range:"0 1000" doc:"The video track, counted from 0. Without it, the main one."`
	PixelAspect string   `key:"pixel_aspect" doc:"stored leaves pixels as they are. tag, or a pixel's width to its height such as 2:1, makes them square."`
	Fuse        bool     `key:"fuse" doc:"false runs each stage as a pass of its own, which is slower."`
}

// Clip says which frames make a sample.
type Clip struct {
	Frames int `key:"frames,required" range:"1 4096" doc:"How many it has."`
	Stride int `key:"stride" range:"1 1000000" doc:"From one of them to the next. Without it, 1."`
	Step   int `key:"step" range:"1 1000000000" doc:"From one clip's start to the next's. Without it, frames times stride."`
}

type datasetKeys struct {
	Pipeline strict.Node `key:"pipeline" doc:"What each frame goes through."`
	DatasetSettings
}

var defaultDataset = datasetKeys{DatasetSettings: DatasetSettings{
	Sampling:  Sampling{BatchSize: 1, Remainder: "pad", OnError: "fail", PixelAspect: storedAspect, Fuse: true},
	Transport: Shared, PrefetchMiB: 1024, Decoder: CPU,
}}

// Cut returns the clip, which for single frames has one.
func (s *Sampling) Cut() Clip {
	if s.Clip == nil {
		return Clip{1, 1, 1}
	}
	return *s.Clip
}

// Holds returns an error if a batch is over a limit when each of its frames makes so many rows of so many bytes.
func (s *Sampling) Holds(batchSize, rows, rowBytes int) error {
	switch frames := batchSize * rows * s.Cut().Frames; {
	case batchSize*rows > MaxBatchRows || frames > maxBatchFrames:
		return fmt.Errorf("a batch of %d rows and %d frames is over the limit of %d and %d; lower batch_size", batchSize*rows, frames, MaxBatchRows, maxBatchFrames)
	case frames*rowBytes > stages.MaxTensorBytes:
		return fmt.Errorf("a batch of %d frames of %d bytes is over the limit of %d for a tensor; lower batch_size, or resize to less", frames, rowBytes, stages.MaxTensorBytes)
	default:
		return nil
	}
}

// Dataset returns the one with a name.
func (c *Config) Dataset(name string) (*Dataset, error) {
	var names []string
	for _, d := range c.Datasets {
		if names = append(names, d.Name); d.Name == name {
			return d, nil
		}
	}
	if names == nil {
		return nil, fmt.Errorf("the config has no datasets; add `datasets: {%.128s: {files: videos/**/*.mp4}}`", name)
	}
	return nil, fmt.Errorf("the config has no dataset %.140q; %.300s", name, strict.Suggest(name, names))
}

func (c *Config) readDatasets(node strict.Node, pipelines *pipelines) {
	for name, node := range node.Entries() {
		name.CheckName()
		keys := defaultDataset
		wellFormed := node.Decode(&keys)
		d := &Dataset{keys.DatasetSettings, name.Name(), name.Place(), node.Resolve("."), pipelines.get(keys.Pipeline)}
		if !wellFormed || d.Pipeline == nil {
			continue
		}
		d.Manifest, d.Cache = node.Resolve(d.Manifest), node.Resolve(d.Cache)
		d.check(node, c.Device)
		if clip := d.Clip; clip != nil {
			if clip.Stride = max(clip.Stride, 1); clip.Step == 0 {
				clip.Step = clip.Frames * clip.Stride
			}
		}
		if aspect, corrected := parseAspect(d.PixelAspect); corrected {
			d.Pipeline = d.Pipeline.WithSquarePixels(aspect)
		}
		c.Datasets = append(c.Datasets, d)
	}
}

func (d *Dataset) check(node strict.Node, device Device) {
	switch {
	case len(d.Files) == 0 && d.Manifest == "":
		node.Errorf("the dataset %q has no videos; add `files: videos/**/*.mp4` or `manifest: train.csv`", d.Name)
	case len(d.Files) > 0 && d.Manifest != "":
		node.At("manifest").Errorf("give either files or manifest")
	}
	if sorted := slices.Sorted(slices.Values(d.Classes)); len(slices.Compact(sorted)) < len(d.Classes) || slices.Contains(d.Classes, "") {
		node.At("classes").Errorf("each class needs a name of its own")
	}
	if d.PerVideo > 0 && d.Clip != nil && d.Clip.Step > 0 {
		node.At("clip").At("step").Errorf("per_video starts clips at random, so step has no meaning; remove one of them")
	}
	if d.Pipeline.Detect != nil {
		node.At("pipeline").Errorf("a dataset's pipeline ends in a tensor; remove detect, or make the video a stream")
	}
	if d.Decoder == NVDEC && device.Kind == CPU {
		node.At("decoder").Errorf("nvdec leaves frames on a GPU, and device is cpu; change one of them")
	}
	checkAspect(d.PixelAspect, node.At("pixel_aspect"))
	if fixed := d.Pipeline.Fixed(); fixed != nil {
		if err := d.Holds(d.BatchSize, len(fixed.Rows), fixed.Output().Bytes()); err != nil {
			node.At("batch_size").Errorf("%v", err)
		}
	}
}
