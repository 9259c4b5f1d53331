package config

import (
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
)

// Models returns that of each output and branch, once for each. It leaves out the streams that this node may not take.
func (c *Config) Models() (models []plan.Model) {
	isLacking := func(label string) bool { return c.Cluster.Name != "" && !slices.Contains(c.Cluster.Labels, label) }
	for _, stream := range c.Streams {
		if slices.ContainsFunc(stream.Requires, isLacking) {
			continue
		}
		for _, output := range stream.Outputs {
			models = append(models, output.Pipeline.Models()...)
		}
	}
	return models
}

// checkModels holds each model against its output's clips, of which a pipeline knows nothing.
func (c *Config) checkModels() {
	type use struct {
		pipeline *stages.Pipeline
		frames   int
	}
	checked := map[use]bool{}
	for _, stream := range c.Streams {
		for _, output := range stream.Outputs {
			this := use{pipeline: output.Pipeline}
			if output.Clip != nil {
				this.frames = output.Clip.Frames
			}
			isReported := this.pipeline == nil || output.Clip != nil && this.frames == 0
			if !isReported && !checked[this] {
				checked[this] = true
				this.pipeline.CheckFrames(this.frames)
			}
		}
	}
}
