package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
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
  each_box: {as: kind, pipeline: [imagenet, onnx: %q, classify]}]`

func timeAnswers(sc *scope) {
	const cameras, rate, people = 2, 2, 4
	detector, video := os.Getenv("STREAMD_TEST_YOLOX"), os.Getenv("STREAMD_TEST_VIDEO")
	if detector == "" || video == "" {
		sc.Fatal("set STREAMD_TEST_YOLOX to YOLOX-nano's .onnx file, and STREAMD_TEST_VIDEO to a video of one person")
	}
	detector, err := filepath.Abs(detector)
	sc.must(err)
	classifier := exportClassifier(sc)
	filmed := clip1080.showing(sc, video)
	s := newSection(sc, "answers", "Cameras to answers", fmt.Sprintf(answersMethod, cameras, filmed, rate, people))
	t := s.table("Contestant", "CPU ms a frame", "Over alone", "Peak MB", "People a frame", "Frames out")
	leaveFirstCore(sc)

	var all [3]*observation
	for i := range all {
		all[i] = &observation{contestant: newContestant(cameras), site: newSite(sc, filmed, rate, cameras)}
	}
	ours, theirs, alone := all[0], all[1], all[2]
	ours.daemon(sc, 1, ours.site.urls, fmt.Sprintf(answersPipeline, detector, classifier), "").countCrops(sc)
	for o, options := range map[*observation][]string{theirs: nil, alone: {"--alone", strconv.Itoa(people)}} {
		command := append([]string{"python", "bench/peers/answers.py", detector, classifier}, options...)
		o.run(sc, newProcess(1, peerEnvironment, append(command, o.site.urls...)...))
	}
	observe(sc, *rounds*lap/rate, all[:]...) // whole laps, so that each has the same share of keyframes

	for i, name := range []string{streamd, "OpenCV and ONNX Runtime", "Alone"} {
		o := all[i]
		classified := o.meanValue(sc)
		t.add(name, o.cost, o.cost/alone.cost, o.peakMegabytes(sc), classified, percent(o.share))
		if math.Abs(classified-people) > 0.05*people {
			sc.Fatalf("%s classifies %.2f people a frame, and there are %d", name, classified, people)
		}
	}
	s.atMost("Cameras to answers: CPU time over decoding and the models alone", ours.cost/alone.cost, 1.1)
	s.above("Cameras to answers: the script's CPU time over ours", theirs.cost/ours.cost, 1)
	s.atLeast("Cameras to answers: the script's memory over ours", theirs.peakMegabytes(sc)/ours.peakMegabytes(sc), 1)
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
