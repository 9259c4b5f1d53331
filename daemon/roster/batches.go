package roster

import (
	"sync"

	"github.com/streamd-io/streamd/pipeline"
)

// batchClaims counts, for each batch, the streams that have yet to take their files over. A batch has one subject,
// so after its first message from this node, clients would drop the last frames of any file from the node before.
type batchClaims map[string]*sync.WaitGroup

func newBatchClaims(streams []*pipeline.Stream) batchClaims {
	claims := batchClaims{}
	for _, s := range streams {
		for _, name := range batchesOf(s) {
			if claims[name] == nil {
				claims[name] = &sync.WaitGroup{}
			}
			claims[name].Add(1)
		}
	}
	return claims
}

func batchesOf(s *pipeline.Stream) (names []string) {
	for _, o := range s.Settings().Outputs {
		if o.Batch != nil {
			names = append(names, o.Batch.Name)
		}
	}
	return names
}

// await says that a stream has made its claim, and returns once the others in its batches have.
func (c batchClaims) await(s *pipeline.Stream) {
	if c == nil {
		return
	}
	for _, name := range batchesOf(s) {
		c[name].Done()
	}
	for _, name := range batchesOf(s) {
		c[name].Wait()
	}
}
