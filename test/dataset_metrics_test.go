package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func askForBatch(t *testing.T, url string, number int) {
	t.Helper()
	conn, err := nats.Connect(url)
	must(t, err)
	defer conn.Close()
	_, err = conn.Request("streamd.datasets.d", fmt.Appendf(nil, `{"batch": %d, "every": 0}`, number), time.Minute)
	must(t, err)
}

func datasetMetric(t *testing.T, scraped, name string) float64 {
	t.Helper()
	_, rest, _ := strings.Cut(scraped, "streamd_dataset_"+name+`{dataset="d"} `)
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("/metrics lacks %s", name)
	}
	return value
}

func wantDatasetMetrics(t *testing.T, scraped string, wanted map[string]float64) {
	t.Helper()
	for name, want := range wanted {
		if got := datasetMetric(t, scraped, name); got != want {
			t.Errorf("%s is %g, not %g", name, got, want)
		}
	}
}

func TestMetricsCountWhatADatasetServes(t *testing.T) {
	t.Parallel()
	url := testnats.Start(t, &server.Options{}).ClientURL()
	clip, bad := testmedia.Clip(t, "n.mp4", 10, 10), write(t, "bad.mp4", "text")
	daemon := start(t, "run", configFilef(t, `nats: {url: %q}
http: {listen: '127.0.0.1:0'}
device: cpu
datasets:
  d: &d {files: [%q, %q], on_error: skip, batch_size: 4, transport: inline, prefetch_mib: 2, cache: %q}
  broken: {<<: *d, on_error: fail}
`, url, clip, bad, t.TempDir()))
	awaitExposition(t, daemon, `state{dataset="d",state="ready"} 1`, `state{dataset="broken",state="failed"} 1`)
	askForBatch(t, url, 0)
	askForBatch(t, url, 2)
	must(t, os.Remove(clip))
	askForBatch(t, url, 1)
	scraped := exposition(t, daemon)
	wantDatasetMetrics(t, scraped, map[string]float64{
		"files": 2, "indexed_files": 2, "videos": 2, "skipped_videos": 1, "epoch_samples": 10,
		"batches_total": 2, "samples_total": 6, "failed_batches_total": 1, "prefetch_limit_bytes": 2 << 20,
	})
	if datasetMetric(t, scraped, "wait_seconds_total") <= 0 {
		t.Error("no wait was counted")
	}
}

func TestMetricsCountADatasetsServerAndFrameCache(t *testing.T) {
	t.Parallel()
	clip := testmedia.Clip(t, "n.mp4", 10, 10)
	var requests atomic.Int64
	var hasFailed atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Method == http.MethodGet && !hasFailed.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.ServeFile(w, r, clip)
	}))
	defer web.Close()
	url := testnats.Start(t, &server.Options{}).ClientURL()
	keys := fmt.Sprintf("batch_size: 10, transport: inline, frame_cache: {folder: %q, gib: 1}", t.TempDir())
	daemon := start(t, "run", configFilef(t, "nats: {url: %q}\nhttp: {listen: '127.0.0.1:0'}\ndevice: cpu\n%s",
		url, datasetOf(t, web.URL+"/v/n.mp4", keys)))
	awaitExposition(t, daemon, `state="ready"} 1`)
	askForBatch(t, url, 0)
	askForBatch(t, url, 0)
	scraped := exposition(t, daemon)
	hits := datasetMetric(t, scraped, "frame_cache_hits_total")
	misses := datasetMetric(t, scraped, "frame_cache_misses_total")
	if hits < 10 || misses == 0 || hits+misses != 20 {
		t.Errorf("two passes over ten frames had %g hits and %g misses", hits, misses)
	}
	wantDatasetMetrics(t, scraped, map[string]float64{
		"remote_requests_total": float64(requests.Load()), "remote_retries_total": 1, "frame_cache_limit_bytes": 1 << 30,
	})
	if read := datasetMetric(t, scraped, "remote_read_bytes_total"); read < float64(len(testmedia.ReadFile(t, clip))) {
		t.Errorf("only %g bytes were counted", read)
	}
}
