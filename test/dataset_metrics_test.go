package test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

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
	conn, err := nats.Connect(url)
	must(t, err)
	defer conn.Close()
	ask := func(request string) {
		_, err := conn.Request("streamd.datasets.d", []byte(request), time.Minute)
		must(t, err)
	}
	ask(`{"batch": 0, "every": 0}`)
	ask(`{"batch": 2, "every": 0}`)
	must(t, os.Remove(clip))
	ask(`{"batch": 1, "every": 0}`)
	scraped := exposition(t, daemon)
	for name, want := range map[string]string{
		"files": "2", "indexed_files": "2", "videos": "2", "skipped_videos": "1", "epoch_samples": "10",
		"batches_total": "2", "samples_total": "6", "failed_batches_total": "1", "prefetch_limit_bytes": "2.097152e+06",
	} {
		if line := "streamd_dataset_" + name + `{dataset="d"} ` + want + "\n"; !strings.Contains(scraped, line) {
			t.Errorf("/metrics lacks %s", line)
		}
	}
	if strings.Contains(scraped, `wait_seconds_total{dataset="d"} 0`+"\n") {
		t.Error("no wait was counted")
	}
}
