//go:build long

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestLongThePyTorchDataset(t *testing.T) {
	python := startPython(t, "", "-m", "pytest", "-q", "-p", "no:cacheprovider", "../python/tests/long_torch.py")
	python.exits(0)
	t.Log(python.await(`\d+ passed.*`))
}

func TestLongTheExampleLearnsOnTwoRanksWhileADaemonDies(t *testing.T) {
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("../examples/train")))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("STREAMD_BIN", absolute(t, "../bin/streamd"))
	startPython(t, "", folder+"/make_clips.py").exits(0)
	train := func(args ...string) *process {
		port := fmt.Sprint("--master-port=", testnats.FreePort(t))
		torchrun := []string{"-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", port}
		return startPython(t, "", slices.Concat(torchrun, []string{folder + "/train.py"}, args)...)
	}
	losses := func(p *process) (all []float64) {
		p.exits(0)
		for _, match := range regexp.MustCompile(`epoch \d+: 16 batches, loss (\S+)`).FindAllStringSubmatch(p.text(), -1) {
			loss, _ := strconv.ParseFloat(match[1], 64)
			all = append(all, loss)
		}
		return all
	}
	want := losses(train())
	t.Log("losses:", want)
	if len(want) != 10 || want[9] > want[0]/10 {
		t.Fatal("the loss does not fall")
	}
	useTheTrainedModel(t, folder)

	example, err := os.ReadFile(folder + "/train.yaml")
	must(t, err)
	url := stockServer(t)
	example = fmt.Appendf(example, "nats: {url: %q}\nhttp: off\nshm: %q", url, t.TempDir())
	must(t, os.WriteFile(folder+"/shared.yaml", example, 0o600))
	daemons := []*process{startBuilt(t, "run", folder+"/shared.yaml"), startBuilt(t, "run", folder+"/shared.yaml")}
	for _, daemon := range daemons {
		daemon.await("dataset is ready")
	}
	requests := listen(t, url, "streamd.datasets.train.*")
	shared := train("--url", url)
	for order := (struct{ Epoch, Batch int }{}); order.Epoch < 1 || order.Batch < 5; {
		order = fromJSON[struct{ Epoch, Batch int }](t, requests().Data)
	}
	must(t, daemons[0].Process.Kill())
	if got := losses(shared); !slices.Equal(got, want) {
		t.Errorf("with a daemon killed the losses are %v", got)
	}
	shared.await("a daemon has failed")

	checkpoint := t.TempDir() + "/c.pt"
	train("--epochs=2", "--checkpoint", checkpoint).exits(0)
	resumed := train("--checkpoint", checkpoint)
	if got := losses(resumed); !slices.Equal(got, want[2:]) {
		t.Errorf("resumed within an epoch, the later losses are %v", got)
	}
	resumed.await("epoch 1: 6 batches")
}

// useTheTrainedModel follows the other recipes of docs/training.md.
func useTheTrainedModel(t *testing.T, folder string) {
	startPython(t, "", folder+"/evaluate.py").await("8 of 8 videos are right")
	captions := startPython(t, "", folder+"/captions.py")
	captions.exits(0)
	captions.await(`\[8, 3, 64, 96\] .0, 14, 27, 41, 54, 68, 81, 95. A white square moves up`)

	startPython(t, "", folder+"/export.py").exits(0)
	answers := exported(t, export(t, folder+"/camera.yaml"), "camera")
	ups := 0
	for _, body := range answers {
		if slices.Equal(decode(t, body).Names, []string{"up"}) {
			ups++
		}
	}
	if len(answers) != 8 || ups <= len(answers)/2 { // in some clips the square jumps from the top to the bottom
		t.Errorf("%d of the camera's %d clips are of the class up", ups, len(answers))
	}
}

func TestLongMemoryGrowsWithTheFilesAndDescriptorsDoNot(t *testing.T) {
	const arguments = "-f lavfi -i testsrc2=s=64x48:r=30:d=10 -pix_fmt yuv420p -g 30"
	video, err := os.ReadFile(testmedia.FFmpeg(t, "v.mp4", arguments))
	must(t, err)
	largest := map[int]float64{}
	for _, files := range []int{1000, 10000} {
		folder := t.TempDir()
		for i := range files {
			path := filepath.Join(folder, fmt.Sprintf("class%d/%05d.mp4", i%50, i))
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			must(t, os.WriteFile(path, video, 0o600))
		}
		const keys = "clip: {frames: 4}, shuffle: true, batch_size: 8, transport: inline, workers: 2"
		config := configFile(t, "device: cpu\n"+datasetOf(t, folder+"/*/*.mp4", keys))
		for _, cache := range []string{"empty", "full"} {
			begun := time.Now()
			p, said, _ := startPrivate(t, exec.Command("../bin/streamd", "run", config))
			took := time.Since(begun)
			resident := megabytes(t, p, "VmRSS")
			most := 0.0
			conn := testnats.Connect(t, said.URL, nats.Token(said.Token))
			for batch := range 200 {
				reply, err := conn.Request("streamd.datasets.d", fmt.Appendf(nil, `{"batch": %d}`, batch), time.Minute)
				must(t, err)
				decode(t, reply.Data)
				most = max(most, usageOf(t, p)[1])
			}
			p.terminate()
			t.Logf("%5d files, cache %-5s: ready in %.2f s and %.0f MB; at most %.0f descriptors while serving",
				files, cache, took.Seconds(), resident, most)
			if most > 32 {
				t.Error("too many descriptors are open")
			}
			largest[files] = max(largest[files], resident)
		}
	}
	if perFile := (largest[10000] - largest[1000]) * 1000 / 9000; perFile > 8 {
		t.Errorf("each further file takes %.1f kB", perFile)
	}
}
