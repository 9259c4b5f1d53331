package config

import (
	"errors"
	"fmt"

	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/internal/typo"
)

type datasetKeys struct {
	Pipeline strict.Node `key:"pipeline" doc:"What each frame goes through."`
	dataset.Settings
}

var defaultDataset = datasetKeys{Settings: dataset.DefaultSettings()}

// Dataset returns the one with a name.
func (c *Config) Dataset(name string) (*dataset.Config, error) {
	var names []string
	for _, d := range c.Datasets {
		if d.Name == name {
			return d, nil
		}
		names = append(names, d.Name)
	}
	if names == nil {
		return nil, errors.New("the config has no datasets; add `datasets: {train: {files: videos/**/*.mp4}}`")
	}
	return nil, fmt.Errorf("the config has no dataset of that name; %.300s", typo.Suggest(name, names))
}

func (c *Config) readDatasets(node strict.Node, pipelines *pipelines) {
	for name, node := range node.Entries() {
		name.CheckName()
		keys := defaultDataset
		wellFormed := node.Decode(&keys)
		pipeline := pipelines.get(keys.Pipeline)
		if !wellFormed || pipeline == nil {
			continue
		}
		d := dataset.NewConfig(name, node, keys.Settings, pipeline)
		if !pipeline.EndsInImage() {
			node.At("pipeline").Errorf("a dataset's pipeline ends in a tensor; remove %s, or make the video a stream",
				strict.Own(pipeline.Later[0].Name))
		}
		if d.Decoder == ingest.DecoderNVDEC && c.Device.Kind == CPU {
			node.At("decoder").Errorf("nvdec leaves frames on a GPU, and device is cpu; change one of them")
		}
		checkAspect(d.PixelAspect, node.At("pixel_aspect"))
		if aspect, corrected := parseAspect(d.PixelAspect); corrected {
			d.Pipeline = pipeline.WithSquarePixels(aspect)
		}
		c.Datasets = append(c.Datasets, d)
	}
}
