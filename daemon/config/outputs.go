package config

import (
	"path/filepath"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
)

const maxOutputs = 16

// Output is one result of a stream. A stream without the key outputs has one, with no name.
type Output struct {
	OutputSettings
	Name     string
	Pipeline *stages.Pipeline
	Batch    *Batch // that its tensors join, if any
}

// Shared is the Transport by shared memory.
const Shared = "shm"

// OutputSettings are the keys that each output may set for itself.
type OutputSettings struct {
	FPS       *float64 `key:"fps" range:"0.00001 10000" doc:"Keeps the first frame of each 1/fps of source time. null undoes a default."`
	Seed      int      `key:"seed" range:"0 9007199254740991" doc:"What random stages draw from, with the stream's name and the frame's index."`
	Fuse      bool     `key:"fuse" doc:"false runs each stage as a pass of its own, which is slower."`
	Transport string   `key:"transport" enum:"inline shm" doc:"How tensors travel: in the NATS message, or in shared memory."`
	Motion    *Motion  // nil if there is no gate
}

type outputKeys struct {
	Pipeline strict.Node `key:"pipeline,bare" doc:"A name from pipelines, a preset, or a list of stages."`
	OutputSettings
	MotionKeys strict.Node `key:"motion" doc:"Leaves out the frames of a still scene, but for a heartbeat. true takes the defaults."`
}

var defaultOutput = outputKeys{OutputSettings: OutputSettings{Fuse: true, Transport: "inline"}}

// Topic is what follows "frames." or "detections." in an output's subject.
func (s *Stream) Topic(output Output) string {
	if output.Name == "" {
		return s.Name
	}
	return s.Name + "." + output.Name
}

// Route returns where an output's messages go.
func (s *Stream) Route(output Output) sink.Route {
	route := sink.Route{Subject: "frames." + s.Topic(output), Folder: filepath.Join(s.Name, output.Name)}
	switch {
	case output.Pipeline.Detect != nil:
		route.Subject = "detections." + s.Topic(output)
		if output.Batch != nil && s.hasPipeline { // whose files are in the stream's folder
			route.Folder = filepath.Join(output.Batch.Name, s.Name)
		}
	case output.Batch != nil:
		return output.Batch.Route()
	}
	return route
}

// Label tells an output from its stream's others.
func (o *Output) Label() string {
	if o.Batch != nil {
		return "batches." + o.Batch.Name
	}
	return o.Name
}

// Named says which output a problem is of, if there is any and the stream has several.
func (o *Output) Named(problem string) string {
	if problem == "" || o.Label() == "" {
		return problem
	}
	return o.Label() + ": " + problem
}

// readOutputs starts each output from the stream's own keys.
func readOutputs(stream *streamKeys, pipelines *pipelines) (outputs []Output) {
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
		outputs = append(outputs, Output{OutputSettings: keys.OutputSettings, Name: name.Name(), Pipeline: pipelines.get(keys.Pipeline)})
	}
	if outputs == nil {
		return []Output{{OutputSettings: stream.OutputSettings, Pipeline: pipelines.get(stream.Pipeline)}}
	}
	return outputs
}
