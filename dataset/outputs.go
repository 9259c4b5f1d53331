package dataset

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
)

// Output is one tensor of a batch. A dataset without the key outputs has one, with no name.
type Output struct {
	OutputKeys
	Name     string
	Pipeline *stages.Pipeline
}

// OutputKeys are the keys of an output beside its pipeline.
type OutputKeys struct {
	Frames int `key:"frames" range:"1 4096" doc:"Takes only so many of the clip's frames, evenly from its first to its last."`
	Every  int `key:"every" range:"1 4096" doc:"Takes only the clip's first frame, and each that comes so many after."`
}

// Batching has the keys that say how samples lie in a batch.
type Batching struct {
	Ragged bool `key:"ragged" doc:"Lets the rows of a batch differ in size. Python gives them as a list."`
	// Outputs has at least one. Config.Pipeline is the first's.
	Outputs []Output
}

// Check reports the mistakes of an output of a dataset with some settings.
func (o *OutputKeys) Check(node strict.Node, s *Settings) {
	switch {
	case o.Frames == 0 && o.Every == 0:
	case o.Frames > 0 && o.Every > 0:
		node.At("every").Errorf("give either frames or every")
	case s.Clip == nil:
		node.Errorf("frames and every choose among a clip's frames, and this dataset has no clip; add `clip: {frames: 32}`")
	case o.Frames > s.Clip.Frames:
		node.At("frames").Errorf("the dataset's clip has only %d frames; raise that, or lower this", s.Clip.Frames)
	}
}

func (o *Output) tensorName() string { return cmp.Or(o.Name, "image") }

// named says which output an error is of.
func (o *Output) named(err error) error {
	if err == nil || o.Name == "" {
		return err
	}
	return fmt.Errorf("output %s: %w", o.Name, err)
}

// count returns how many the output takes of a clip's frames.
func (o *Output) count(frames int) int {
	return min((frames-1)/max(o.Every, 1)+1, cmp.Or(o.Frames, frames))
}

// take returns those of a clip's frames that the output has.
func (o *Output) take(indices []int) []int {
	taken := make([]int, o.count(len(indices)))
	for k := range taken {
		if o.Frames > 1 {
			taken[k] = indices[k*(len(indices)-1)/max(len(taken)-1, 1)]
		} else {
			taken[k] = indices[k*max(o.Every, 1)]
		}
	}
	return taken
}

// draws goes by the output's name, so that adding or moving another leaves them alone.
func (o *Output) draws(order Order, sample int) stages.Binding {
	stream := "epoch " + strconv.Itoa(order.Epoch)
	if o.Name != "" {
		stream += " " + o.Name
	}
	return stages.Binding{Seed: int64(order.Seed), Stream: stream, Index: int64(sample)}
}

// batchingPrint returns what Ragged and named Outputs add to the fingerprint, which is nothing without them.
func (b *Batching) batchingPrint() (values []any) {
	if b.Ragged {
		values = append(values, "ragged")
	}
	for _, o := range b.Outputs {
		if o.Name != "" {
			values = append(values, []any{o.Name, o.Frames, o.Every, o.Pipeline.String()})
		}
	}
	return values
}
