package config

import (
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
)

// checkRandomSizes refuses streams whose every frame would have another shape, which no batch, clip or buffer of
// theirs could follow. Streams share pipelines, so each is told of once.
func checkRandomSizes(streams []settings.Stream, places []strict.Node) {
	checked := map[*stages.Pipeline]bool{nil: true}
	for i := range streams {
		for _, o := range streams[i].Outputs {
			if !checked[o.Pipeline] && o.Pipeline.HasRandomSize() {
				places[i].Errorf("random_short_side leaves this stream's images a random size, which only a dataset's " +
					"may have; follow it with random_crop or center_crop")
			}
			checked[o.Pipeline] = true
		}
	}
}
