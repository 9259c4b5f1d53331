package demux_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/streamd-io/streamd/ingest/failure"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestADASHRecordingIsDamagedOnlyIfASegmentIsMissing(t *testing.T) {
	for _, timeline := range []string{"0", "1"} {
		manifest := numbered(t, "n.mpd", " -seg_duration 1 -use_timeline "+timeline)
		for missing := range 4 {
			files := http.NewServeMux()
			files.Handle("/", http.FileServer(http.Dir(filepath.Dir(manifest))))
			files.Handle(fmt.Sprintf("/chunk-stream0-%05d.m4s", missing), http.NotFoundHandler()) // they count from 1
			server := httptest.NewServer(files)
			frames, err := Read(t, Options{Source: server.URL + "/n.mpd"}, -1)
			server.Close()
			if missing == 0 && (err != nil || len(frames) != 30) || missing > 0 && failure.Reason(err) != failure.Damaged {
				t.Errorf("with timeline %s and without segment %d: %v, and %v", timeline, missing, Numbers(frames), err)
			}
		}
	}
}
