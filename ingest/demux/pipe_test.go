package demux_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func newFIFO(t *testing.T, name string) string {
	path := filepath.Join(t.TempDir(), name)
	Must(t, syscall.Mkfifo(path, 0o600))
	return path
}

// stuckPipes have no writer, one that is silent, and one that has stopped.
func stuckPipes(t *testing.T) (paths []string) {
	clip, err := os.ReadFile(testmedia.Clip(t, "n.ts", 20, 10))
	Must(t, err)
	for _, written := range [][]byte{nil, clip} {
		paths = append(paths, newFIFO(t, "pipe"))
		writer, err := os.OpenFile(paths[len(paths)-1], os.O_RDWR, 0) // which does not wait for a reader
		Must(t, err)
		t.Cleanup(func() { _ = writer.Close() })
		_, err = writer.Write(written)
		Must(t, err)
	}
	return append(paths, newFIFO(t, "pipe"))
}

func TestProbeGivesUpOnAPipe(t *testing.T) {
	t.Parallel()
	for i, path := range stuckPipes(t) {
		report, err := ingest.Probe(t.Context(), Options{Source: path, StartTimeout: 100 * time.Millisecond}, time.Hour)
		if ingest.Reason(err) != failure.Stalled || (report.Frames > 0) != (i == 1) {
			t.Errorf("pipe %d: %d frames, and %v", i, report.Frames, err)
		}
	}
}

func TestWaitingForAPipeCanBeStopped(t *testing.T) {
	t.Parallel()
	for i, path := range stuckPipes(t) {
		source, err := ingest.New(Options{Source: path})
		Must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if _, err = source.Index(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("pipe %d: %v", i, err)
		}
		cancel()
	}
}

func TestAPipeWaitsForItsWriter(t *testing.T) {
	t.Parallel()
	clip, err := os.ReadFile(testmedia.Clip(t, "n.mkv", 30, 10))
	Must(t, err)
	path := newFIFO(t, "pipe")
	v := View(t, Options{Source: path, StallTimeout: time.Millisecond})
	select {
	case err := <-v.Ended:
		t.Fatalf("with no writer yet, it has ended: %v", err)
	case <-time.After(200 * time.Millisecond):
	}
	Must(t, os.WriteFile(path, clip, 0o600))
	WantNumbers(t, v.Until(-1), Span(0, 29))
	Must(t, <-v.Ended)
}

func TestAPlaylistInAPipeReachesNoServer(t *testing.T) {
	t.Parallel()
	var asked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer server.Close()
	path := newFIFO(t, "list.m3u8")
	v := View(t, Options{Source: path})
	playlist := "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n" + server.URL + "/a.ts\n#EXT-X-ENDLIST\n"
	Must(t, os.WriteFile(path, []byte(playlist), 0o600))
	v.WantFailure(failure.Forbidden, "a protocol that it may not use")
	if asked.Load() {
		t.Error("the server was asked")
	}
}
