package test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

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

func slowly(request *client.Message) (outputs, error) {
	time.Sleep(200 * time.Millisecond)
	return numberOf(request)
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
	p.awaitModel("slow", func(m status.Model) bool {
		return has("workers_saturated")(m) && len(m.Workers) == 1 && m.Took >= 200 && m.Wait > 0 && m.Rate <= 6
	})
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

func TestAnErrorOfONNXRuntimeIsShownWithItsMessage(t *testing.T) {
	t.Parallel()
	// It looks the picture's means up in a table of one entry, so it fails on all but black.
	lookUp := testmodel.Means(tensor.Uint8, 1, 48, 64, 3)
	lookUp.Outputs[0].Name = "found"
	lookUp.Weights = map[string]tensor.Tensor{"table": tensor.Of([]float32{1}, 1)}
	lookUp.Nodes = append(lookUp.Nodes,
		testmodel.Op("Cast", "places", "means").With("to", testmodel.Types[tensor.Int64]),
		testmodel.Op("Gather", "found", "table", "places"))
	p := startDaemon(t, freePorts+`defaults: {source: 'lavfi:color=white:s=64x48:r=5', pipeline: [onnx: %q]}
streams: {camera: {live: true}, file: {}}`, lookUp.Write(t, t.TempDir(), "table.onnx"))
	const message = "out of data bounds"
	if s := p.awaitStream("camera", hasCause("model_error")); !strings.Contains(s.Problem, message) ||
		!strings.Contains(s.Outputs[0].ModelError, message) {
		t.Errorf("got %+v", s)
	}
	if s := p.awaitStream("file", hasCause("stopped")); !strings.Contains(s.Problem, message) ||
		!strings.Contains(s.Diagnosis.NextStep, "the model's message") {
		t.Errorf("got %+v and %+v", s, s.Diagnosis)
	}
	p.awaitModel("table.onnx", func(m status.Model) bool {
		return codeOf(m.Finding) == "model_failing" && strings.Contains(m.Problem, message)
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
