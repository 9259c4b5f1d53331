package config

import (
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
)

const maxOutputs = 16

type outputKeys struct {
	Pipeline strict.Node `key:"pipeline,bare" doc:"A name from pipelines, a preset, or a list of stages."`
	settings.OutputKeys
	MotionKeys strict.Node `key:"motion" doc:"Leaves out the frames of a still scene, but for a heartbeat. true takes the defaults."`
}

var defaultOutput = outputKeys{OutputKeys: settings.OutputKeys{Fuse: true, Transport: sink.Auto}}

// readOutputs starts each output from the stream's own keys.
func readOutputs(stream *streamKeys, pipelines *pipelines) (outputs []settings.Output) {
	for name, node := range stream.Outputs.Entries() {
		if len(outputs) == maxOutputs {
			name.Errorf("a stream has at most %d outputs", maxOutputs)
			break
		}
		name.CheckName()
		keys := stream.outputKeys
		if node.IsList() {
			keys.Pipeline = node
		} else {
			node.Decode(&keys)
			keys.readMotion(&stream.outputKeys)
		}
		pipeline := pipelines.get(keys.Pipeline)
		outputs = append(outputs, settings.Output{OutputKeys: keys.OutputKeys, Name: name.Name(), Pipeline: pipeline})
	}
	if outputs == nil {
		return []settings.Output{{OutputKeys: stream.OutputKeys, Pipeline: pipelines.get(stream.Pipeline)}}
	}
	return outputs
}
