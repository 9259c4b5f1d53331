package test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func (p *process) awaitDataset(holds func(status.Dataset) bool) (dataset status.Dataset) {
	p.t.Helper()
	testnats.Eventually(p.t, "the dataset is as expected", func() bool {
		_, body := p.get("/api/v1/datasets")
		dataset = fromJSON[status.Work](p.t, body).Datasets[0]
		return holds(dataset)
	})
	return dataset
}

// train asks for the batches of an epoch as a rank of two, ten a second, until the test ends.
func train(t *testing.T, url string, rank, epoch, batches int, waited time.Duration) {
	conn := testnats.Connect(t, url)
	header := nats.Header{"Streamd-Host": {"gpu1"}, "Streamd-Pid": {"4242"}}
	header.Set("Streamd-Waited-Us", fmt.Sprint(waited.Microseconds()))
	go func() {
		for i := 0; t.Context().Err() == nil; i++ {
			order := fmt.Appendf(nil, `{"epoch": %d, "batch": %d, "rank": %d, "world_size": 2}`, epoch, i%batches, rank)
			_, _ = conn.RequestMsgWithContext(t.Context(), &nats.Msg{Subject: "streamd.datasets.d", Header: header, Data: order})
			time.Sleep(100 * time.Millisecond)
		}
	}()
}

func TestADatasetsStatusHasNoSecretAndLessForOtherUsers(t *testing.T) {
	t.Parallel()
	clip := testmedia.Clip(t, "n.mp4", 10, 10)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(clip + ".gone"); err == nil && r.URL.Path == "/later.mp4" || r.URL.Path == "/never.mp4" {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		http.ServeFile(w, r, clip)
	}))
	defer web.Close()
	var rows string
	for _, name := range []string{"good", "later", "never"} {
		rows += fmt.Sprintf("%s/%s.mp4?signature=%s,cat\n", web.URL, name, strings.Repeat("hush", 100))
	}
	p := startDaemon(t, freePorts+"datasets: {d: {manifest: %q, cache: %q, on_error: skip, batch_size: 10}}",
		write(t, "list.csv", rows), t.TempDir())
	p.awaitDataset(func(d status.Dataset) bool { return d.State == "ready" })
	must(t, os.WriteFile(clip+".gone", nil, 0o600))
	train(t, p.await(`serving datasets" url=(\S+)`), 1, 0, 1, 0)
	d := p.awaitDataset(func(d status.Dataset) bool {
		return codeOf(d.Finding) == "samples_skipped" && len(d.Trainers) > 0
	})
	if !strings.Contains(d.Problem, "404") || len(d.Skipped) != 1 ||
		!strings.HasSuffix(d.Skipped[0].Path, "(never.mp4)") || d.Trainers[0].Host != "gpu1" || d.Trainers[0].PID != 4242 {
		t.Errorf("the dataset is %+v", d)
	}
	if _, body := p.get("/api/v1/streams"); strings.Contains(string(body)+exposition(t, p)+p.text(), "hush") {
		t.Errorf("the signature is in the log, the metrics or %s", body)
	}
	needRoot(t)
	for _, path := range []string{"/api/v1/streams", "/api/v1/datasets"} {
		_, body := request(t, http.DefaultClient, as(t, stranger, p.httpURL())+path)
		d := fromJSON[status.Work](t, body).Datasets[0]
		if d.SkippedVideos != 1 || d.Skipped != nil || d.Trainers[0].Host != "" || d.Trainers[0].PID != 0 {
			t.Errorf("%s tells another user %s", path, body)
		}
	}
}

func TestTheAPISaysWhyADatasetOrABatchHasFailed(t *testing.T) {
	t.Parallel()
	clip := write(t, "gone.mp4", string(testmedia.ReadFile(t, testmedia.Clip(t, "n.mp4", 4, 10))))
	p := startDaemon(t, freePorts+"datasets: {d: {files: %q, cache: %[3]q}, e: {files: %[2]q, cache: %[3]q}}",
		clip, write(t, "torn.mp4", "no video"), t.TempDir())
	p.awaitDataset(func(d status.Dataset) bool { return d.State == status.Ready })
	must(t, os.Remove(clip))
	train(t, p.await(`serving datasets" url=(\S+)`), 0, 0, 1, 0)
	d := p.awaitDataset(func(d status.Dataset) bool { return codeOf(d.Finding) == "batch_failed" && d.FailedBatches > 0 })
	if !strings.Contains(d.Problem, "gone.mp4") {
		t.Errorf("the dataset is %+v", d)
	}
	p.awaitMetric(`streamd_dataset_state{dataset="e",state="failed"}`, 1)
	if e := p.report().Datasets[1]; codeOf(e.Finding) != "dataset_failed" || !strings.Contains(e.Problem, "torn.mp4") {
		t.Errorf("the other is %+v", e)
	}
}

func TestPrivateDaemonsServeHTTPOnlyIfAskedAndNeverClash(t *testing.T) {
	t.Parallel()
	dataset := datasetOf(t, testmedia.Clip(t, "n.mp4", 4, 10), "")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	port, section := taken.Addr().(*net.TCPAddr).Port, fmt.Sprintf("http: %q\n", taken.Addr())
	private := func(config string, rank int) *process {
		command := streamd("run", configFile(t, config+dataset))
		command.Env = append(command.Env, "LOCAL_WORLD_SIZE=2", fmt.Sprint("LOCAL_RANK=", rank))
		p, said, _ := startPrivate(t, command)
		if said.Error != "" {
			t.Fatal(said.Error)
		}
		return p
	}
	for _, rank := range []int{0, 1, 0} {
		p := private(section, rank)
		own, _ := strconv.Atoi(p.httpURL()[len("http://127.0.0.1:"):])
		if own <= port || (own-port)%2 != rank || datasetMetric(t, exposition(t, p), "videos") != 1 {
			t.Errorf("rank %d has the port %d, from %d", rank, own, port)
		}
	}
	streams := "streams: {s: " + filepath.Join(t.TempDir(), "s.mp4") + "}\n"
	for _, config := range []string{"", section + streams, section + "nats: {listen: '127.0.0.1:0'}\n"} {
		p := private(config, 0)
		p.terminate()
		if strings.Contains(p.text(), "serving the status page") {
			t.Errorf("it serves HTTP with %q", config)
		}
	}
}
