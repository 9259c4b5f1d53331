package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/internal/typo"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
)

// Batch gathers the frames of several streams into one tensor.
type Batch struct {
	BatchSettings
	Name     string
	Pipeline *stages.Pipeline
	// Fingerprint changes with whatever the batch must start again for.
	Fingerprint string
}

// BatchSettings are the keys of a batch beside its pipeline.
type BatchSettings struct {
	Streams   []string      `key:"streams,required" doc:"The streams that feed it."`
	Size      int           `key:"size" range:"1 256" doc:"The most rows. Without it, one frame of each stream."`
	Wait      time.Duration `key:"wait" doc:"How long its first frame waits for others."`
	Pad       bool          `key:"pad" doc:"Fills it up to its size with rows of zeros."`
	Transport string        `key:"transport" enum:"inline shm" doc:"How it travels. Without it, as in defaults."`
}

type batchKeys struct {
	Pipeline strict.Node `key:"pipeline" doc:"What each frame goes through."`
	BatchSettings
}

var defaultBatch = batchKeys{BatchSettings: BatchSettings{Wait: 20 * time.Millisecond}}

// Route returns where the batch's tensors go.
func (b *Batch) Route() sink.Route { return sink.Route{Subject: "batches." + b.Name, Folder: b.Name} }

func (c *Config) readBatches(node strict.Node, transport string, pipelines *pipelines) {
	streams, names := map[string]*Stream{}, make([]string, len(c.Streams))
	for i := range c.Streams {
		streams[c.Streams[i].Name], names[i] = &c.Streams[i], c.Streams[i].Name
	}
	for name, node := range node.Entries() {
		if name.CheckName(); streams[name.Name()] != nil {
			name.Errorf("a stream is called %q too, and their exports would share a folder; rename one", name.Name())
		}
		keys := defaultBatch
		keys.Transport = transport
		if !node.Decode(&keys) {
			continue
		}
		batch := &Batch{BatchSettings: keys.BatchSettings, Name: name.Name(), Pipeline: pipelines.get(keys.Pipeline)}
		if batch.Pipeline == nil {
			continue
		}
		batch.checkSize(node)
		for i, at := range node.At("streams").Items() {
			if !at.Spend(1) {
				break
			}
			if stream := streams[batch.Streams[i]]; stream != nil {
				stream.feed(batch, at)
			} else {
				at.Errorf("unknown stream %q; %.300s", at.Name(), typo.Suggest(batch.Streams[i], names))
			}
		}
		c.Batches = append(c.Batches, batch)
	}
}

func (b *Batch) checkSize(node strict.Node) {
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
		node.At("size").Errorf("%d rows of %d bytes are over the limit of %d for a tensor; lower size", b.Size, rowBytes, stages.MaxTensorBytes)
	}
}

// Holds returns an error if a frame that makes so many rows cannot go into the batch.
func (b *Batch) Holds(rows int) error {
	if rows > b.Size {
		return fmt.Errorf("a frame makes %d rows, and the size of the batch %s is %d; raise it", rows, b.Name, b.Size)
	}
	return nil
}

func (s *Stream) feed(batch *Batch, at strict.Node) {
	if !s.hasPipeline { // it only feeds batches
		s.Outputs = slices.DeleteFunc(s.Outputs, func(o Output) bool { return o.Batch == nil })
	}
	for _, other := range s.Outputs {
		switch {
		case other.Batch == batch:
			at.Errorf("the stream %q is listed twice", s.Name)
		case other.Name == "" && other.Pipeline != nil && other.Pipeline.Detect != nil && batch.Pipeline.Detect != nil:
			at.Errorf("the stream %q has detections already, from its pipeline (perhaps that in defaults) or another batch; remove one", s.Name)
		}
	}
	if s.Outputs = append(s.Outputs, Output{OutputSettings: s.own, Pipeline: batch.Pipeline, Batch: batch}); len(s.Outputs) > maxOutputs {
		at.Errorf("a stream has at most %d outputs and batches", maxOutputs)
	}
}
