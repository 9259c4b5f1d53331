package settings

import (
	"fmt"
	"time"

	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
)

// Batch gathers the frames of several streams into one tensor.
type Batch struct {
	BatchKeys
	Name     string
	Pipeline *stages.Pipeline
	// Fingerprint changes with whatever the batch must start again for.
	Fingerprint string
}

// BatchKeys are the keys of a batch beside its pipeline.
type BatchKeys struct {
	Streams   []string      `key:"streams,required" doc:"The streams that feed it."`
	Size      int           `key:"size" range:"1 256" doc:"The most rows. Without it, one frame of each stream."`
	Wait      time.Duration `key:"wait" doc:"How long its first frame waits for others."`
	Pad       bool          `key:"pad" doc:"Fills it up to its size with rows of zeros."`
	Transport string        `key:"transport" enum:"auto inline shm cuda" doc:"How it travels. Without it, as in defaults."`
}

// Route returns where the batch's tensors go.
func (b *Batch) Route() sink.Route { return sink.Route{Subject: "batches." + b.Name, Folder: b.Name} }

// Holds returns an error if a frame that makes so many rows cannot go into the batch.
func (b *Batch) Holds(rows int) error {
	if rows > b.Size {
		return fmt.Errorf("a frame makes %d rows, and the size of the batch %s is %d; raise it", rows, b.Name, b.Size)
	}
	return nil
}
