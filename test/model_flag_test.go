package test

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testmodel"
)

// exportedDog is oneBox with the metadata of an export.
func exportedDog() testmodel.Model {
	m := oneBox(20)
	m.Metadata["task"] = "detect"
	return m
}

func TestThePrintedConfigGivesTheSameResultsFromAnotherFolder(t *testing.T) {
	t.Parallel()
	const odd = `${HOME} #1: 'a' "b"`
	folder, out := t.TempDir(), t.TempDir()
	exportedDog().Write(t, folder, odd+".onnx")
	clip, err := os.ReadFile(testmedia.Clip(t, "clip.mp4", 3, 10))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, odd+".mp4"), clip, 0o600))
	printed := func(args ...string) string {
		command := streamd(append(args, "--source", odd+".mp4", "--model", odd+".onnx")...)
		command.Dir = folder
		text, err := command.Output()
		must(t, err)
		return string(text)
	}
	config := printed("export", "--out", out)
	if checked := printed("check"); checked != config {
		t.Errorf("export prints\n%s\nand check\n%s", config, checked)
	}
	first, again := exported(t, out, "default"), exported(t, export(t, configFile(t, config)), "default")
	if len(first) != 3 || !slices.EqualFunc(first, again, bytes.Equal) {
		t.Errorf("%d messages do not repeat with\n%s", len(first), config)
	}
}

func TestAModelRunsWithNoConfigThoughItsFileIsShortAndItsPortsAreTaken(t *testing.T) {
	t.Parallel()
	for _, usual := range []string{"127.0.0.1:4222", "127.0.0.1:9480"} {
		if taken, err := net.Listen("tcp", usual); err == nil { // or else it is taken already
			defer taken.Close()
		}
	}
	model := exportedDog().Write(t, t.TempDir(), "m.onnx")
	p := start(t, "run", "--source", testmedia.Clip(t, "clip.mp4", 2, 50), "--model", model)
	url := p.await(`subscribe\("detections.default", url="(\S+)"\)`)
	if p.await(`See what it finds: +(\S+)`) != p.httpURL() || p.await(`tap default --url (\S+)`) != url {
		t.Error("it names other addresses than its own")
	}
	p.await(`- nms: {format: yolov8}`)
	next := listen(t, url, "streamd.detections.default")
	for range 5 {
		if found := decode(t, next().Data); found.Tensors["boxes"].Shape[0] != 1 {
			t.Fatalf("it finds %v", found.Tensors)
		}
	}
	p.awaitStream("default", func(s status.Stream) bool { return s.LastFrame != 0 })
	p.snapshot("default/snapshot.jpg")
	p.terminate()
}

func TestAModelWithNoNamesPointsAtTheFlagThatGivesThem(t *testing.T) {
	t.Parallel()
	nameless := exportedDog()
	delete(nameless.Metadata, "names")
	model := nameless.Write(t, t.TempDir(), "m.onnx")
	args := []string{"--source", testmedia.Clip(t, "clip.mp4", 2, 50), "--model", model}
	p := start(t, append([]string{"run", "--nats-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"}, args...)...)
	p.await(`Add --names coco`)
	p.terminate()
	out := t.TempDir()
	names := write(t, "names.txt", "Katze\nпёс\n")
	must(t, streamd(append([]string{"export", "--out", out, "--names", names}, args...)...).Run())
	if got := decode(t, exported(t, out, "default")[0]).Names; !slices.Equal(got, []string{"пёс"}) {
		t.Errorf("the names are %q", got)
	}
}

func TestSlipsWithAModelAreExplained(t *testing.T) {
	t.Parallel()
	model := exportedDog().Write(t, t.TempDir(), "m.onnx")
	taskless := oneBox(20).Write(t, t.TempDir(), "m.onnx")
	whole, _ := exportedDog().Encode()
	run := func(source, model string, more ...string) []string {
		return append([]string{"run", "--source", source, "--model", model}, more...)
	}
	free := []string{"--nats-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"}
	for _, c := range []struct {
		code int
		want string
		args []string
	}{
		{2, "--model needs --source", []string{"run", "--model", model}},
		{2, "add `onnx: FILE`", []string{"check", "c.yaml", "--model", model}},
		{2, "leave --preset out", run(smallPicture, model, "--preset", "yolo")},
		{2, "--names goes with --model", []string{"check", "c.yaml", "--names", "coco"}},
		{2, "yolo11n.onnx: no such file", run(smallPicture, "yolo11n.onnx")},
		{2, "`yolo export model=yolo11n.pt format=onnx`", run(smallPicture, "yolo11n.pt")},
		{2, "may be cut short", run(smallPicture, write(t, "m.onnx", string(whole[:len(whole)/2])))},
		{2, "download it first", run(smallPicture, "https://models.example/hunter2.onnx")},
		{2, "- letterbox: {width: 64, height: 48}", run("rtsp://a:hunter2@cam.example", taskless)},
		{2, "***: no such file", run(smallPicture, "admin:hunter2@cam")},
		{1, "source=*** ", run("admin:hunter2@cam", model, free...)},
		{1, `missing.mp4 cause="no such file`, run("missing.mp4", model, free...)},
		{1, "not a video", run(write(t, "a.mp4", "just some words"), model, free...)},
	} {
		p := start(t, c.args...)
		p.exits(c.code, c.want)
		if p.printed("hunter") {
			t.Errorf("%v shows a secret", c.args)
		}
	}
	command := streamd(run(smallPicture, model)...)
	command.Env = append(command.Env, "STREAMD_ONNXRUNTIME="+t.TempDir())
	launch(t, command).exits(2, "pip install onnxruntime")
}
