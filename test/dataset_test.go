package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// datasetOf is the part of a config with a dataset named d.
func datasetOf(t *testing.T, files, keys string) string {
	return fmt.Sprintf("datasets: {d: {files: %q, cache: %q, %s}}\n", files, t.TempDir(), keys)
}

// checkExampleDatasets puts an example config beside the videos that it names.
func checkExampleDatasets(t *testing.T, text []byte) {
	folder := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", folder)
	must(t, os.MkdirAll(folder+"/videos/train/dog", 0o700))
	must(t, os.Symlink(testmedia.Clip(t, "n.mp4", 40, 30), folder+"/videos/train/dog/a.mp4"))
	must(t, os.WriteFile(folder+"/videos/validation.csv", []byte("train/dog/a.mp4,dog"), 0o600))
	must(t, os.WriteFile(folder+"/config.yaml", text, 0o600))
	for name, clips := range map[string]int{"train": 2, "validation": 1} {
		start(t, "export", folder+"/config.yaml", "--dataset", name, "--out", folder).exits(0)
		if rows := decode(t, exported(t, folder, name)[0]).Samples; len(rows) != clips || *rows[0].Label != 1 {
			t.Errorf("%s has the samples %+v", name, rows)
		}
	}
}

func TestAReplayedFrameEqualsTheLiveOne(t *testing.T) {
	turned := testmedia.FFmpeg(t, "turned.mp4", "-display_rotation 90 -i "+testmedia.Recordings[2].Write(t)+" -c copy")
	sources := []string{turned}
	for _, n := range []int{4, 10, 11} {
		sources = append(sources, testmedia.Recordings[n].Write(t))
	}
	for _, source := range sources {
		for _, keys := range []string{
			"pipeline: imagenet",
			"fps: 3, pixel_aspect: '2:1', pipeline: [letterbox: {width: 64, height: 64}]",
		} {
			dataset := datasetOf(t, source, "shuffle: true, "+keys)
			config := configFilef(t, "streams: {d: {source: %q, %s}}\n%s", source, keys, dataset)
			live := map[int64]*tensor.Message{}
			for _, body := range exported(t, export(t, config), "d") {
				live[decode(t, body).Samples[0].Index] = decode(t, body)
			}
			replayed := exported(t, export(t, config, "--dataset", "d"), "d")
			if len(replayed) != len(live) {
				t.Fatalf("%s with %s: %d frames were replayed, and %d live", source, keys, len(replayed), len(live))
			}
			for _, body := range replayed {
				got := decode(t, body)
				s := got.Samples[0]
				s.Path, s.Label, s.Class, s.Indices, s.Row, s.View = "", nil, "", nil, nil, nil
				want := live[s.Index]
				if want == nil || !reflect.DeepEqual(got.Tensors, want.Tensors) ||
					!reflect.DeepEqual(s, want.Samples[0]) || got.Layout != want.Layout {
					t.Fatalf("%s with %s: %+v differs", source, keys, s)
				}
			}
		}
	}
}

func TestABoxFollowsItsObjectThroughAugmentation(t *testing.T) {
	const box = "color=black:s=160x120:d=1,format=gray,drawbox=50:30:40:50:white:fill"
	clip := testmedia.FFmpeg(t, "box.mkv", "-f lavfi -i "+box+" -c:v ffv1")
	const stages = `pipeline: [random_flip, random_affine: {degrees: 40, translate: 0.1},
  letterbox: {width: 200, height: 180, fill: 0}]`
	for _, body := range exported(t, export(t, configFile(t, datasetOf(t, clip, stages)), "--dataset", "d"), "d") {
		message := decode(t, body)
		seen := [4]float64{200, 180, 0, 0}
		for i, value := range message.Tensors["image"].Data {
			if value > 100 {
				x, y := float64(i/3%200), float64(i/3/200)
				seen = [4]float64{min(seen[0], x), min(seen[1], y), max(seen[2], x+1), max(seen[3], y+1)}
			}
		}
		for i, got := range message.MapBox(0, [4]float64{50, 30, 90, 80}) {
			if math.Abs(got-seen[i]) > 2 { // a turned corner covers no whole pixel
				t.Fatalf("with %v the box is at %v, and edge %d is mapped to %g", message.Samples[0].Drawn, seen, i, got)
			}
		}
	}
}

func wantWholeFiles(t *testing.T, p *process, out string) {
	t.Helper()
	bodies := exported(t, out, "d")
	for _, body := range bodies {
		decode(t, body)
	}
	p.await(fmt.Sprintf("the export is incomplete: %d of \\d+ files were written", len(bodies)))
}

func TestAnUnfinishedExportOfADatasetSaysSoAndLeavesWholeFiles(t *testing.T) {
	config := configFile(t, datasetOf(t, testmedia.Clip(t, "n.mp4", 30, 10), "per_video: 1000000"))
	out := t.TempDir()
	p := start(t, "export", config, "--dataset", "d", "--out", out)
	testnats.Eventually(t, "there are files", func() bool {
		_, err := os.Stat(out + "/d/00000003.safetensors")
		return err == nil
	})
	must(t, p.Process.Signal(os.Interrupt))
	p.exits(1, "interrupted")
	wantWholeFiles(t, p, out)

	earlier := exported(t, out, "d")
	full := streamd("export", config, "--dataset", "d", "--out", out)
	full.Path, full.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 1; exec "$@"`, "sh"}, full.Args...)
	launch(t, full).exits(1, "0 of 1000000 files", "file too large")
	if !slices.EqualFunc(exported(t, out, "d"), earlier, bytes.Equal) {
		t.Error("an export that wrote nothing has changed the earlier one")
	}

	start(t, "export", config, "--dataset", "d", "--out", out, "--epoch", "1", "--frames", "2").exits(0)
	if files := exported(t, out, "d"); len(files) != 2 {
		t.Errorf("an export of two batches leaves %d files", len(files))
	}
}

func TestMistakesWithDatasetsAreExplained(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	out := t.TempDir()
	good := configFile(t, datasetOf(t, clip, "clip: {frames: 4}, batch_size: 2, pipeline: imagenet"))
	start(t, "check", good).exits(0, "d: videos: 1, classes: 2 -> streamd.datasets.d",
		"batch: float32[2,3,4,224,224] ncthw")
	start(t, "export", good, "--out", out).exits(2, "add --dataset d")
	start(t, "export", good, "--out", out, "--dataset", "e").exits(2, `no dataset of that name`)
	start(t, "export", good, "--out", out, "--epoch", "1").exits(2, "--epoch goes with --dataset")
	first := export(t, good, "--dataset", "d", "--frames", "2")
	second := export(t, good, "--dataset", "d", "--epoch", "1")
	if len(exported(t, first, "d")) != 2 || len(exported(t, second, "d")) != 4 {
		t.Error("--frames does not count batches")
	}
	none := configFile(t, freePorts+datasetOf(t, clip+"*x", ""))
	manifest := write(t, "m.csv", "path,lable\na.mp4,cat")
	for _, command := range []string{"check", "run"} {
		start(t, command, none).exits(2, none+":3:12: pattern 1 of files", "matches no file")
		misspelt := configFilef(t, "datasets: {d: {manifest: %q}}", manifest)
		start(t, command, misspelt).exits(2, manifest+`:1: the column "lable"`)
	}
	unreadable := configFile(t, freePorts+datasetOf(t, write(t, "bad.mp4", "text"), ""))
	start(t, "run", unreadable).exits(1, "1 of 1 videos cannot be used", "bad.mp4")
}

func TestADaemonServesWhatItExportsBesideItsStreams(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	shared := t.TempDir()
	config := configFilef(t, freePorts+`shm: %q
streams: {s: {source: %q, pace: false}}
datasets:
  d: {files: %[2]q, cache: %q, transport: inline, shuffle: true, batch_size: 4, pipeline: [random_affine: {degrees: 9}]}
  near: {files: %[2]q, cache: %[3]q}
  bad: {files: %q, cache: %[3]q}`, shared, clip, t.TempDir(), write(t, "bad.mp4", "text"))
	daemon := start(t, "run", config)
	conn := testnats.Connect(t, daemon.natsURL())
	ask := func(subject, request string) *nats.Msg {
		reply, err := conn.Request("streamd.datasets."+subject, []byte(request), time.Minute)
		must(t, err)
		return reply
	}
	for name, want := range map[string]string{"d": `"state":"ready"`, "near": `"state":"ready"`, "bad": "bad.mp4"} {
		testnats.Eventually(t, name+" is indexed", func() bool {
			return bytes.Contains(ask(name+".info", "").Data, []byte(want))
		})
	}
	daemon.await("stream ended")
	for n, want := range exported(t, export(t, config, "--dataset", "d", "--epoch", "2"), "d") {
		if !bytes.Equal(ask("d", fmt.Sprintf(`{"epoch": 2, "batch": %d}`, n)).Data, want) {
			t.Errorf("batch %d differs from its export", n)
		}
	}
	if path := fromJSON[map[string]any](t, ask("near", "").Data)["path"].(string); !strings.HasPrefix(path, shared) {
		t.Errorf("the batch is in %s", path)
	}
	daemon.terminate()
	if left, _ := filepath.Glob(shared + "/*"); left != nil {
		t.Errorf("it has left %v", left)
	}
}

// greeting is the line that a private daemon prints.
type greeting struct{ URL, Token, Prefix, Error string }

// startPrivate starts a command that runs a private daemon, and returns what that says first.
func startPrivate(t *testing.T, command *exec.Cmd) (p *process, said greeting, endInput func() error) {
	command.Args = slices.Concat(command.Args, []string{"--dataset", "d", "--private"})
	input, err := command.StdinPipe()
	must(t, err)
	p = launch(t, command)
	must(t, json.Unmarshal([]byte(p.await(`(?m)^\{.*\}$`)), &said))
	return p, said, input.Close
}

func TestAPrivateDaemonNeedsItsTokenAndEndsWithItsInput(t *testing.T) {
	dataset := datasetOf(t, testmedia.Clip(t, "n.mp4", 9, 10), "")
	config := configFile(t, "nats: {url: 'nats://127.0.0.1:1'}\nstreams: {s: gone.mp4}\n"+dataset)
	p, said, endInput := startPrivate(t, streamd("run", config))
	if _, err := nats.Connect(said.URL); err == nil {
		t.Error("it takes a client with no token")
	}
	conn := testnats.Connect(t, said.URL, nats.Token(said.Token))
	_, err := conn.Request(said.Prefix+".datasets.d.info", nil, time.Minute)
	must(t, err)
	must(t, endInput())
	p.exits(0)
	if strings.Count(p.text(), said.Token) != 1 {
		t.Error("the token is in the log")
	}
}
