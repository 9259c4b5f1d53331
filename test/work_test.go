package test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testmodel"
	"github.com/streamd-io/streamd/test/testnats"
)

func codeOf(f status.Finding) string {
	if f.Diagnosis == nil {
		return ""
	}
	return f.Diagnosis.Code
}

func (p *process) awaitModel(name string, holds func(status.Model) bool) (model status.Model) {
	p.t.Helper()
	defer func() {
		if p.t.Failed() {
			p.t.Logf("the model is %+v", model)
		}
	}()
	testnats.Eventually(p.t, "the model "+name+" is as expected", func() bool {
		_, body := p.get("/api/v1/models")
		models := fromJSON[status.Work](p.t, body).Models
		i := slices.IndexFunc(models, func(m status.Model) bool { return m.Name == name })
		if i >= 0 {
			model = models[i]
		}
		return i >= 0 && holds(model)
	})
	return model
}

func (p *process) awaitDataset(holds func(status.Dataset) bool) (dataset status.Dataset) {
	p.t.Helper()
	testnats.Eventually(p.t, "the dataset is as expected", func() bool {
		_, body := p.get("/api/v1/datasets")
		dataset = fromJSON[status.Work](p.t, body).Datasets[0]
		return holds(dataset)
	})
	return dataset
}

func slowly(request *client.Message) (outputs, error) {
	time.Sleep(200 * time.Millisecond)
	return numberOf(request)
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

func TestTheAPIJudgesEachModel(t *testing.T) {
	t.Parallel()
	url, folder := stockServer(t), t.TempDir()
	serve(t, url, "slow", slowly)
	serve(t, url, "archive", slowly)
	serve(t, url, "raises", func(*client.Message) (outputs, error) { return nil, errors.New("out of memory") })
	serve(t, url, "unfit", func(*client.Message) (outputs, error) { return outputs{"x": tensor.Of([]int32{1}, 1)}, nil })
	must(t, os.Mkdir(folder+"/other", 0o700))
	means := testmodel.Means(tensor.Uint8, testmodel.Any, testmodel.Any, testmodel.Any, testmodel.Any)
	oneBox(20).Write(t, folder, "best.onnx")
	means.Write(t, folder+"/other", "best.onnx")
	means.Write(t, folder, "kind.onnx")
	p := startDaemon(t, `
nats: {url: %q}
http: '127.0.0.1:0'
defaults: {source: 'lavfi:color=gray:s=64x48:r=20', live: true}
streams:
  hurried: {fps: 7, pipeline: [detect: {subject: slow, timeout: 1m}]} # so a frame waits for only part of the time
  file: {live: false, pace: false, pipeline: [detect: {subject: archive, timeout: 1m}]}
  alone: {fps: 2, pipeline: [detect: nobody]}
  a:
    fps: 2
    outputs: {x: [detect: {subject: raises, timeout: 1m}], y: [detect: {subject: unfit, timeout: 1m}, nms: boxes]}
  b: &crops
    fps: 2
    pipeline: [onnx: %[2]s/best.onnx, nms: yolov8,
               each_box: {pipeline: [resize: {width: 8, height: 8}, onnx: %[2]s/kind.onnx]}]
  c: *crops
  d: {fps: 2, pipeline: [onnx: %[2]s/other/best.onnx]}
`, url, folder)
	has := func(code string) func(status.Model) bool {
		return func(m status.Model) bool { return codeOf(m.Finding) == code }
	}
	m := p.awaitModel("slow", has("workers_saturated"))
	if len(m.Workers) != 1 || m.Took < 200 || m.Wait == 0 || m.Rate > 6 {
		t.Errorf("the slow model is %+v", m)
	}
	if m := p.awaitModel("archive", func(m status.Model) bool { return m.Saturation > 0.8 }); m.Problem != "" {
		t.Errorf("a model that only holds up a file has the problem %q", m.Problem)
	}
	p.awaitModel("nobody", has("model_no_worker"))
	p.awaitMetric(`streamd_model_up{model="nobody"}`, 0)
	if m := p.awaitModel("raises", has("model_failing")); !strings.HasSuffix(m.Problem, "out of memory") {
		t.Errorf("the problem is %q", m.Problem)
	}
	p.awaitModel("unfit", has("model_failing"))
	for name, want := range map[string]string{
		"kind.onnx": "b c", folder + "/best.onnx on auto": "b c", folder + "/other/best.onnx on auto": "d",
	} {
		m := p.awaitModel(name, func(m status.Model) bool { return m.Rate > 0 })
		if strings.Join(m.Streams, " ") != want || m.Kind != "onnx" || m.Provider != "cpu" || len(m.Workers) == 0 {
			t.Errorf("%s is %+v", name, m)
		}
	}
	serve(t, url, "nobody", numberOf)
	p.awaitModel("nobody", func(m status.Model) bool {
		return len(m.Workers) == 1 && m.Problem == "" && m.LastError != nil
	})
}

func TestEveryNodeShowsTheModelsAndDatasetsOfAll(t *testing.T) {
	t.Parallel()
	url := jetStreamServer(t)
	serve(t, url, "m", numberOf)
	serve(t, url, "m", numberOf)
	const streams = "{x: {requires: [a], pipeline: [detect: m]}, y: {requires: [b], pipeline: [detect: m]}}"
	config := configFile(t, sharedConfig(url, streams)+datasetOf(t, testmedia.Clip(t, "n.mp4", 4, 10), ""))
	a, b := startNode(t, config, "a", "a"), startNode(t, config, "b", "b")
	for _, p := range []*process{a, b} {
		p.awaitModel("m", func(m status.Model) bool {
			return len(m.Nodes) == 2 && len(m.Workers) == 2 && slices.Equal(m.Streams, []string{"x", "y"})
		})
		if all := p.report().Datasets; len(all) != 2 || all[0].Node != "a" || all[1].Node != "b" {
			t.Errorf("the datasets are %+v", all)
		}
	}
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
	d := p.awaitDataset(func(d status.Dataset) bool { return codeOf(d.Finding) == "samples_skipped" })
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
	for _, config := range []string{"", section + "streams: {s: " + filepath.Join(t.TempDir(), "s.mp4") + "}\n"} {
		p := private(config, 0)
		p.terminate()
		if strings.Contains(p.text(), "serving the status page") {
			t.Errorf("it serves HTTP with %q", config)
		}
	}
}
