package config

import (
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
)

type batchKeys struct {
	Pipeline strict.Node `key:"pipeline" doc:"What each frame goes through."`
	settings.BatchKeys
}

var defaultBatch = batchKeys{BatchKeys: settings.BatchKeys{Wait: 20 * time.Millisecond}}

func (c *Config) readBatches(node strict.Node, transport string, named *pipelines, own map[string]settings.OutputKeys) {
	streams, names := map[string]*settings.Stream{}, make([]string, len(c.Streams))
	for i := range c.Streams {
		names[i] = c.Streams[i].Name
		streams[names[i]] = &c.Streams[i]
	}
	for name, node := range node.Entries() {
		name.CheckName()
		if streams[name.Name()] != nil {
			name.Errorf("a stream has this name too, and their exports would share a folder; rename one")
		}
		keys := defaultBatch
		keys.Transport = transport
		if !node.Decode(&keys) {
			continue
		}
		c.Device.checkTransport(node)
		batch := &settings.Batch{BatchKeys: keys.BatchKeys, Name: name.Name(), Pipeline: named.get(keys.Pipeline)}
		if batch.Pipeline == nil {
			continue
		}
		if batch.Pipeline.Encoder() != nil {
			keys.Pipeline.Errorf("a batch is one tensor, so it cannot end in jpeg; give its streams that pipeline")
			continue
		}
		checkSize(batch, node)
		for i, at := range node.At("streams").Items() {
			if !at.Spend(1) {
				break
			}
			if stream := streams[batch.Streams[i]]; stream != nil {
				feed(stream, own[stream.Name], batch, at)
			} else {
				at.Errorf("unknown stream; %s", strict.Nearest(batch.Streams[i], names, "write a name from streams"))
			}
		}
		c.Batches = append(c.Batches, batch)
	}
}

func checkSize(b *settings.Batch, node strict.Node) {
	rows, rowBytes := b.Pipeline.Rows(), 0
	if fixed := b.Pipeline.Fixed(); fixed != nil {
		rowBytes = fixed.Output().Bytes()
	}
	if b.Size == 0 {
		b.Size = min(len(b.Streams)*rows, stages.MaxRows)
	}
	switch {
	case len(b.Streams) == 0:
		node.At("streams").Errorf("a batch needs at least one stream")
	case b.Size == 0:
		node.Errorf("the number of tiles depends on the frame, so this batch needs a size")
	case rows > b.Size:
		node.At("size").Errorf("each frame makes %d rows, so size must be at least that", rows)
	case b.Size*rowBytes > stages.MaxTensorBytes:
		const tooLarge = "%d rows of %d bytes are over the limit of %d for a tensor; lower size"
		node.At("size").Errorf(tooLarge, b.Size, rowBytes, stages.MaxTensorBytes)
	}
}

func feed(s *settings.Stream, keys settings.OutputKeys, batch *settings.Batch, at strict.Node) {
	if !s.HasPipeline { // it only feeds batches
		s.Outputs = slices.DeleteFunc(s.Outputs, func(o settings.Output) bool { return o.Batch == nil })
	}
	for _, other := range s.Outputs {
		switch {
		case other.Batch == batch:
			at.Errorf("this stream is listed twice")
		case other.Name == "" && other.Pipeline != nil && !other.Pipeline.EndsInFrames() && !batch.Pipeline.EndsInFrames():
			at.Errorf("this stream has detections already, from its pipeline (perhaps that in defaults) " +
				"or another batch; remove one")
		}
	}
	s.Outputs = append(s.Outputs, settings.Output{OutputKeys: keys, Pipeline: batch.Pipeline, Batch: batch})
	if len(s.Outputs) > maxOutputs {
		at.Errorf("a stream has at most %d outputs and batches", maxOutputs)
	}
}
