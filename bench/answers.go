package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
)

const answersMethod = "%d RTSP cameras of %s at %d frames a second, each showing %d people. YOLOX-nano finds them, " +
	"they are tracked, and MobileNetV3-Small classifies each in every frame. \"Alone\" only decodes the cameras, " +
	"and runs the models on tensors that are ready. All three share one core, at the same time."

const answersPipeline = `pipeline: [yuv_to_rgb: {order: bgr}, letterbox: {width: 416, height: 416, center: false},
  to_dtype: float32, layout: nchw, onnx: %q, nms: {format: yolox, classes: [0], score: 0.1},
  tracker: {high: 0.4, birth: 0.4},
  each_box: {as: kind, pipeline: [resize: {short_side: 256, antialias: %t}, center_crop: {width: 224, height: 224},
    to_dtype: {dtype: float32, scale: true}, normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]},
    layout: nchw, onnx: %q, classify]}]`

const answersCameras, answersRate, answersPeople = 2, 2, 4

// answersCase is antialiased as the preset imagenet is, or not.
type answersCase struct {
	detector, classifier string
	filmed               clip
	antialias            bool
}

func timeAnswers(sc *scope) {
	detector, video := os.Getenv("STREAMD_TEST_YOLOX"), os.Getenv("STREAMD_TEST_VIDEO")
	if detector == "" || video == "" {
		sc.Fatal("set STREAMD_TEST_YOLOX to YOLOX-nano's .onnx file, and STREAMD_TEST_VIDEO to a video of one person")
	}
	detector, err := filepath.Abs(detector)
	sc.must(err)
	c := answersCase{detector: detector, classifier: exportClassifier(sc), filmed: clip1080.showing(sc, video)}
	method := fmt.Sprintf(answersMethod, answersCameras, c.filmed, answersRate, answersPeople)
	s := newSection(sc, "answers", "Cameras to answers", method)
	t := s.table("Crops", "Contestant", "CPU ms a frame", "Over alone", "Peak MB", "Frames out")
	leaveFirstCore(sc)
	for i, crops := range []string{"antialiased", "bilinear"} {
		c.antialias = i == 0
		sc.run(crops, func(sc *scope) {
			ours, theirs, alone := c.start(sc)
			observe(sc, *rounds*lap/answersRate, ours, theirs, alone) // whole laps have equal shares of keyframes
			for i, o := range []*observation{ours, theirs, alone} {
				name := []string{streamd, "OpenCV and ONNX Runtime", "Alone"}[i]
				t.add(crops, name, o.cost, o.cost/alone.cost, o.peakMegabytes(sc), percent(o.share))
				if classified := o.meanValue(sc); math.Abs(classified/answersPeople-1) > 0.02 {
					sc.Fatalf("%s classifies %.2f people a frame, and there are %d", name, classified, answersPeople)
				}
			}
			label := "Cameras to answers, " + crops
			s.atMost(label+": CPU time over decoding and the models alone", ours.cost/alone.cost, 1.1)
			s.overOne(label+": the script's CPU time over ours", theirs.cost/ours.cost)
			s.atLeast(label+": the script's memory over ours", theirs.peakMegabytes(sc)/ours.peakMegabytes(sc), 1)
		})
	}
}

func (c answersCase) start(sc *scope) (ours, theirs, alone *observation) {
	atCameras := func() *observation {
		cameras := newSite(sc, c.filmed, answersRate, answersCameras)
		return &observation{contestant: newContestant(answersCameras), site: cameras}
	}
	script := func(options ...string) *observation {
		o := atCameras()
		command := []string{"python", "bench/peers/answers.py", c.detector, c.classifier}
		o.run(sc, newProcess(1, peerEnvironment, slices.Concat(command, o.site.urls, options)...))
		return o
	}
	ours = atCameras()
	pipeline := fmt.Sprintf(answersPipeline, c.detector, c.antialias, c.classifier)
	ours.daemon(sc, 1, ours.site.urls, pipeline).countCrops(sc)
	alone = script("--alone", strconv.Itoa(answersPeople))
	if c.antialias {
		return ours, script("--antialias"), alone
	}
	return ours, script(), alone
}

// exportClassifier fetches the model once, and keeps it.
func exportClassifier(sc *scope) string {
	path, err := filepath.Abs(filepath.Join(*resultsFolder, "models", "classifier.onnx"))
	sc.must(err)
	if _, err := os.Stat(path); err != nil {
		sc.must(os.MkdirAll(filepath.Dir(path), 0o777))
		sc.must(newUnpinnedProcess(nil, "python", "bench/peers/classifier.py", path).Run())
	}
	return path
}

// countCrops notes how many people the daemon has classified in each frame.
func (c *contestant) countCrops(sc *scope) {
	_, err := c.conn.Subscribe("streamd.detections.*", func(message *nats.Msg) {
		found, err := tensor.Decode(message.Data)
		if err != nil {
			sc.fail(err.Error())
			return
		}
		source, _ := strconv.Atoi(found.Samples[0].Stream)
		classes, _ := tensor.Values[int32](found.Tensors["kind.classes"])
		c.note(result{source: source, value: len(classes)})
	})
	sc.must(err)
	sc.must(c.conn.Flush())
}

func (c *contestant) meanValue(sc *scope) (mean float64) {
	results, _ := c.tally(sc)
	for _, r := range results {
		mean += float64(r.value) / float64(len(results))
	}
	return mean
}
