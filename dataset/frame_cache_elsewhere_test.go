package dataset

import (
	"bytes"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestAWarmVideoElsewhereCostsNoRequest(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	server := testmedia.NewFileServer(t, map[string][]byte{"b/a.mp4": testmedia.ReadFile(t, pattern(t, "a.mp4", 70, ""))})
	keys := s3Of(server) + "files: 's3://b/*.mp4', " + drawnClips + "pipeline: [" + shrinks + "]"
	epoch(t, f.openElsewhere(keys+withFrames))
	plain, warm := f.openElsewhere(keys), f.openElsewhere(keys+withFrames)
	next := plain.firstOrder()
	next.Epoch++
	want := bodies(t, plain, next)
	server.Count()
	got := bodies(t, warm, next)
	if requests, _ := server.Count(); requests > 0 || !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the second epoch takes %d requests, or differs", requests)
	}
}
