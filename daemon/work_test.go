package daemon

import (
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/status"
)

func TestAModelIsBlamedOnlyForItsOwnOutputsLosses(t *testing.T) {
	cfg, err := config.Parse("c.yaml", []byte(`
streams: {s: {source: a.mp4, outputs: {a: [detect: quick], b: [detect: slow]}}}
batches: {all: {streams: [s], pipeline: [yolo, detect: batched]}}`))
	if err != nil {
		t.Fatal(err)
	}
	stream := &status.Stream{Name: "s", DroppedFPS: 5, Outputs: []status.Output{
		{Name: "a"}, {Name: "b", IsOverrun: true}, {Name: "batches.all", IsOverrun: true},
	}}
	uses := modelsOf(cfg.Streams)
	for name, want := range map[string]bool{"quick": false, "slow": true, "batched": true} {
		if got := uses[name].isOverrun(stream); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
