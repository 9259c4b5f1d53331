package test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func health(t *testing.T, p *process) string {
	t.Helper()
	response, err := http.Get(p.httpURL() + "/healthz")
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
}

func TestOneSourceWithNoConfig(t *testing.T) {
	p := start(t, "run", "--source", "lavfi:testsrc2=s=1280x720:r=5",
		"--nats-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
	frames, err := client.Subscribe(testnats.Connect(t, p.natsURL()), "streamd.frames.default")
	must(t, err)
	message, err := frames.Next(t.Context())
	must(t, err)
	values, err := message.Image().Float32s()
	must(t, err)
	if !slices.Equal(message.Image().Shape, []int{1, 3, 640, 640}) || values[0] != 114*float32(1.0/255) ||
		message.Layout != "nchw" || message.Color != "rgb" || message.Samples[0].ToSource != [6]float64{2, 0, 0, 0, 2, -280} {
		t.Errorf("got %v, starting with %g, and %+v", message.Image().Shape, values[0], message.Metadata)
	}
	if got := health(t, p); got != `200 {"nats":"connected","status":"ok"}` {
		t.Errorf("health is %s", got)
	}
	p.terminate()
}

func TestRunPublishesWhatExportWrites(t *testing.T) {
	url := stockServer(t)
	config := configFilef(t, `nats: {url: %q, prefix: site.a}
http: off
streams: {s: {source: %q, pace: false, fps: 5, pipeline: [letterbox: {width: 96, height: 96}, to_dtype: float16]}}`,
		url, testmedia.Clip(t, "n.mp4", 30, 10))
	next := listen(t, url, "site.a.*.s")
	start(t, "run", config).exits(0)
	var seq int
	for _, body := range exported(t, export(t, config), "s") {
		message := next()
		got, want := decode(t, message.Data), decode(t, body)
		if flow := message.Header.Get("Streamd-Flow"); !strings.HasPrefix(flow, "site.a.bodies.") {
			t.Errorf("message %d has its readers report to %q", seq, flow)
		}
		message.Header.Del("Streamd-Flow")
		headers := fmt.Sprint(message.Header)
		const wantHeaders = "map[Streamd-Arrival:[%d] Streamd-Run:[%s] Streamd-Seq:[%d]]"
		arrival := got.Samples[0].Arrival
		if headers != fmt.Sprintf(wantHeaders, arrival, got.Run, seq) || got.Run == "" || arrival == 0 {
			t.Errorf("message %d has the headers %s", seq, headers)
		}
		got.Samples[0].Arrival = 0
		samePixels := bytes.Equal(got.Tensors["image"].Data, want.Tensors["image"].Data)
		if !reflect.DeepEqual(got.Samples, want.Samples) || !samePixels {
			t.Errorf("message %d differs: %+v", seq, got.Metadata)
		}
		seq++
		if seq == 1 && fromJSON[status.Event](t, next().Data).Event != "connected" {
			t.Error("no event says that the stream has connected")
		}
	}
	end := fromJSON[status.Event](t, next().Data)
	if end.Event != "ended" || end.Published != 15 || seq != 15 || end.Dropped["fps"] != 15 {
		t.Errorf("after %d messages came %+v", seq, end)
	}
}

func TestSIGTERMDrainsToTheLastMessage(t *testing.T) {
	const stream = "{source: 'lavfi:testsrc2=s=64x48:r=100', pipeline: yolo_uint8, fuse: false}"
	p := startDaemon(t, freePorts+"streams: {s: %s}", stream)
	next := listen(t, p.natsURL(), "streamd.*.s")
	last := next()
	for last.Subject != "streamd.frames.s" {
		last = next()
	}
	must(t, p.Process.Signal(syscall.SIGTERM))
	for message := last; !bytes.HasPrefix(message.Data, []byte(`{"event":"ended"`)); {
		message = next()
		if message.Subject == "streamd.frames.s" {
			last = message
		}
	}
	p.exits(0, fmt.Sprintf("messages=%d", decode(t, last.Data).Seq+1))
}

func TestFailingStreamsLeaveTheOthersRunning(t *testing.T) {
	camera := (&testmedia.Camera{Username: "viewer", Password: "right"}).Start(t)
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	p := start(t, "--log-level", "debug", "run", configFilef(t, freePorts+`streams:
  missing: missing.mp4
  dead: rtsp://admin:hunter1@127.0.0.1:%d/main?key=hunter2
  locked: {source: %q, username: viewer, password: hunter3}
  web: {source: "%s/video?token=hunter4", username: admin, password: hunter5}
  unfit: {source: "lavfi:color=s=64x48", live: true, pipeline: [crop: {width: 99, height: 9}]}
  good: lavfi:testsrc2=s=64x48
`, testnats.FreePort(t), camera.URL, web.URL))
	p.await(`stream=missing .*no such file`)
	p.await(`stream=dead .*connection refused`)
	p.await(`stream=locked .*refused the username or password" in=1m0s`)
	p.await(`stream=web .*404`)
	p.await(`"stream failed" stream=unfit .*reaches outside`)
	listen(t, p.natsURL(), "streamd.frames.good")()
	p.terminate()
	if p.printed("hunter") {
		t.Error("a secret was logged")
	}
}

func TestFailuresGetOneLineAndTheirExitCode(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	const free, picture = "127.0.0.1:0", "lavfi:color=d=0.1"
	busy := taken.Addr().String()
	runOf := func(config string) []string { return []string{"run", configFile(t, freePorts+config)} }
	exportOf := func(config string) []string { return []string{"export", configFile(t, config), "--out", t.TempDir()} }
	run := func(source, nats, http string, more ...string) []string {
		return append([]string{"run", "--source", source, "--nats-listen", nats, "--http-listen", http}, more...)
	}
	for _, c := range []struct {
		code int
		want string
		args []string
	}{
		{1, `source=missing.mp4 cause="no such file or directory"`, run("missing.mp4", free, free)},
		{1, "the file is empty", run(write(t, "a.mp4", ""), free, free)},
		{1, "not a video", run(write(t, "a.mp4", "just some words"), free, free)},
		{1, "NATS on " + busy + ": address already in use; set nats.listen", run(picture, busy, free)},
		{1, "HTTP on " + busy + ": address already in use; set http.listen", run(picture, free, busy)},
		{1, "cannot use device cuda:0", run(picture, free, free, "--device", "cuda")},
		{1, "cannot export there", []string{"export", configFile(t, "streams: {s: a.mp4}"), "--out", write(t, "file", "")}},
		{2, `did you mean "yolo"?`, run(picture, free, free, "--preset", "yollo")},
		{2, "anyone on the network", run(picture, ":0", free)},
		{2, "either a config file or --source", []string{"run"}},
		{2, "a URL goes after --source", []string{"run", "rtsp://127.0.0.1/a"}},
		{2, "missing.yaml: no such file", []string{"check", "missing.yaml"}},
		{2, `config.yaml:1:15: unknown key; did you`, []string{"check", configFile(t, "streams: {s: {sorce: a}}")}},
		{2, "--frames must be", []string{"export", "c.yaml", "--out", "x", "--frames", "0"}},
		{1, "config.yaml:1:55: crop: 99x9 at (0, 0) reaches outside the image, which is 64x48 here; move it",
			exportOf("streams: {s: {source: lavfi:color=s=64x48, pipeline: {crop: {width: 99, height: 9}}}}")},
		{1, "decoder nvdec needs a GPU", exportOf("streams: {s: {source: a, decoder: nvdec}}")},
		{2, "--frame must be like", []string{"check", "c.yaml", "--frame", "1920x1080p"}},
		{2, `did you mean "letterbox"?`, []string{"stages", "leterbox"}},
		{2, "detect needs nats.url", exportOf("streams: {s: {source: a, pipeline: {detect: m}}}")},
		{1, "shared memory needs 983052 MiB in /dev/shm, which has", runOf(hugeCrowd(1024))},
		{1, "shm.folder: open", runOf("shm: nowhere\nstreams: {s: {source: a, transport: shm}}")},
		{1, "is the daemon running", []string{"tap", "--url", fmt.Sprint("nats://127.0.0.1:", testnats.FreePort(t))}},
		{2, ".png or .jpg", []string{"tap", "s", "--save", "a.gif"}},
		{2, "unknown flag", []string{"version", "--loud"}},
		{2, "--frames takes a whole number", []string{"export", "c.yaml", "--out", "o", "--frames", "1.5"}},
	} {
		p := start(t, append(c.args, "--log-level", "warn")...)
		p.exits(c.code, c.want)
		if strings.Count(p.text(), "\n") != 1 {
			t.Errorf("%v should print one line", c.args)
		}
	}
}

// hugeCrowd is a config of so many streams, each with a tensor of 960 MiB.
func hugeCrowd(count int) string {
	const pipeline = "[resize: {width: 16384, height: 10240}, to_dtype: float16]"
	text := "defaults: {source: a, transport: shm, pipeline: " + pipeline + "}\nstreams:\n"
	for i := range count {
		text += fmt.Sprintf("  s%d: {}\n", i)
	}
	return text
}

func TestVersion(t *testing.T) {
	t.Setenv("STREAMD_CPU", "reference")
	start(t, "version").exits(0, "FFmpeg ", "cpu (reference)")
	t.Setenv("STREAMD_CPU", "mmx")
	start(t, "version").exits(2, "STREAMD_CPU")
}

func TestEveryExampleConfigRuns(t *testing.T) {
	paths, _ := filepath.Glob("../configs/*.yaml")
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			url := jetStreamServer(t)
			cameras := []*testmedia.Camera{}
			t.Setenv("NATS_URL", url)
			t.Setenv("VIDEO", testmedia.Clip(t, "n.mp4", 5, 10))
			t.Setenv("CAMERA_PASSWORD", "p@ss")
			t.Setenv("STORE_FOLDER", t.TempDir())
			text, err := os.ReadFile(path)
			must(t, err)
			for _, name := range []string{"GATE_URL", "DOCK_URL"} {
				if bytes.Contains(text, []byte(name)) {
					cameras = append(cameras, (&testmedia.Camera{Username: "viewer", Password: "p@ss"}).Start(t))
					t.Setenv(name, cameras[len(cameras)-1].URL)
				}
			}
			cfg, err := config.Load(path)
			must(t, err)
			if len(cfg.Datasets) > 0 {
				checkExampleDatasets(t, text)
				return
			}
			p := start(t, "run", path, "--nats-listen", "127.0.0.1:0", "--http-listen", "off")
			next := listen(t, p.natsURL(), "streamd.>")
			serve(t, p.natsURL(), "models.yolo", func(request *client.Message) (outputs, error) {
				return outputs{"0": tensor.Of([]float32{}, len(request.Samples), 84, 0)}, nil
			})
			for _, camera := range cameras {
				camera.Viewer()
				camera.Send(0, 0)
			}
			silent := map[string]bool{}
			for _, s := range cfg.Streams {
				for _, output := range s.Outputs {
					silent["streamd."+s.Route(output).Subject] = true
				}
			}
			for len(silent) > 0 {
				delete(silent, next().Subject)
			}
			p.terminate()
		})
	}
}
