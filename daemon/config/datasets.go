package config

import (
	"errors"
	"fmt"

	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/internal/typo"
	"github.com/streamd-io/streamd/stages"
)

type datasetKeys struct {
	Pipeline   strict.Node `key:"pipeline" doc:"What each frame goes through."`
	OutputKeys strict.Node `key:"outputs" doc:"Several pipelines by name, which share the decoding. Each gives a tensor of its name."`
	dataset.Settings
}

type datasetOutputKeys struct {
	Pipeline strict.Node `key:"pipeline,bare" doc:"A name from pipelines, a preset, or a list of stages."`
	dataset.OutputKeys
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
		keys.Outputs = readDatasetOutputs(&keys, pipelines)
		if !wellFormed || keys.Outputs == nil {
			continue
		}
		c.Device.checkTransport(node)
		checkAspect(keys.PixelAspect, node.At("pixel_aspect"))
		d := dataset.NewConfig(name, node, keys.Settings, keys.Outputs[0].Pipeline)
		if d.Decoder == ingest.DecoderNVDEC && c.Device.Kind == CPU {
			node.At("decoder").Errorf("nvdec leaves frames on a GPU, and device is cpu; change one of them")
		}
		c.Datasets = append(c.Datasets, d)
	}
}

// readDatasetOutputs returns nil if one has no pipeline. As in a stream, the dataset's own serves those that give none.
func readDatasetOutputs(keys *datasetKeys, pipelines *pipelines) (outputs []dataset.Output) {
	isWhole := true
	add := func(name string, own datasetOutputKeys) {
		pipeline := readDatasetPipeline(own.Pipeline, keys.PixelAspect, pipelines)
		isWhole = isWhole && pipeline != nil
		outputs = append(outputs, dataset.Output{OutputKeys: own.OutputKeys, Name: name, Pipeline: pipeline})
	}
	for name, node := range keys.OutputKeys.Entries() {
		if len(outputs) == maxOutputs {
			name.Errorf("a dataset has at most %d outputs", maxOutputs)
			break
		}
		if name.CheckName() && name.Name() == "__metadata__" {
			name.Errorf("safetensors keeps this name for itself; choose another")
		}
		own := datasetOutputKeys{Pipeline: keys.Pipeline}
		if node.IsList() {
			own.Pipeline = node
		} else if node.Decode(&own) {
			own.Check(node, &keys.Settings)
		}
		add(name.Name(), own)
	}
	if outputs == nil {
		add("", datasetOutputKeys{Pipeline: keys.Pipeline})
	}
	if !isWhole {
		return nil
	}
	return outputs
}

func readDatasetPipeline(node strict.Node, pixelAspect string, pipelines *pipelines) *stages.Pipeline {
	const refusal = "a dataset takes no model, since its pipeline ends in a tensor; remove %s, or make the video a stream"
	if stages.HasONNX(node, pipelines.named) { // what else is wrong with the model is beside the point
		node.Errorf(refusal, strict.Own("onnx"))
		return nil
	}
	pipeline := pipelines.get(node)
	if pipeline == nil {
		return nil
	}
	if !pipeline.EndsInImage() {
		node.Errorf(refusal, strict.Own(pipeline.Later[0].Name))
	}
	if aspect, corrected := parseAspect(pixelAspect); corrected {
		return pipeline.WithSquarePixels(aspect)
	}
	return pipeline
}
