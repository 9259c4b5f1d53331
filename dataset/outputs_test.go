package dataset

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

func messagesOf(t testing.TB, l *Loader) (all []*tensor.Message) {
	for _, body := range bodies(t, l, l.firstOrder()) {
		m, err := tensor.Decode(body)
		must(t, err)
		all = append(all, m)
	}
	return all
}

// rowsOfOutput returns an epoch's, whether they are ragged or not.
func rowsOfOutput(messages []*tensor.Message, name string) (all []row) {
	for _, m := range messages {
		samples := m.Samples
		if i := slices.IndexFunc(m.Outputs, func(o tensor.Output) bool { return o.Name == name }); i > 0 {
			samples = m.Outputs[i].Samples
		}
		for i, each := range rows.Split(m.Tensors, name) {
			all = append(all, row{samples[i], each.Data})
		}
	}
	return all
}

func sameRows(a, b []row) bool {
	return len(a) > 0 && slices.EqualFunc(a, b, func(a, b row) bool {
		return bytes.Equal(a.data, b.data) && a.ToSource == b.ToSource && a.String() == b.String() && *a.View == *b.View
	})
}

func twoSizes(t testing.TB) folder {
	small := testmedia.FFmpeg(t, "b.mkv", "-f lavfi -i testsrc2=s=34x42:r=10:d=2 -c:v ffv1")
	return newFolder(t).add(testmedia.Clip(t, "a.mp4", 20, 10), "v/a.mp4", "v/c.mp4").add(small, "v/b.mkv")
}

func TestEachOutputAndRaggedRowEqualsThatOfAPlainDataset(t *testing.T) {
	t.Parallel()
	f := twoSizes(t)
	pipelines := map[string]string{
		"z":     "[resize: {width: 7, height: 5}]",
		"A":     "[resize: {width: 9, height: 9}, to_dtype: float16, layout: ntchw]",
		"image": "[resize: {width: 9, height: 5}, three_crop: {width: 5, height: 5}, to_dtype: float32, layout: nchw]",
	}
	for _, more := range []string{"batch_size: 4", "batch_size: 1", "batch_size: 4, ragged: true"} {
		if more != "batch_size: 4" {
			pipelines["own"], pipelines["tiles"] = "[to_dtype: float64]", "[tile: {width: 32, height: 32}, layout: nchw]"
		}
		const clips = "clip: {frames: 3}, per_video: 2, "
		var outputs []string
		for _, name := range slices.Sorted(maps.Keys(pipelines)) {
			outputs = append(outputs, name+": "+pipelines[name])
		}
		messages := messagesOf(t, f.open(fmt.Sprintf("%s%s, outputs: {%s}", clips, more, strings.Join(outputs, ", "))))
		for _, o := range messages[0].Outputs {
			plain := messagesOf(t, f.open(clips+"pipeline: "+pipelines[o.Name]))
			if o.Layout != plain[0].Layout || !sameRows(rowsOfOutput(messages, o.Name), rowsOfOutput(plain, "image")) {
				t.Errorf("%s: output %s differs", more, o.Name)
			}
			delete(plain[0].Tensors, "image")
			if len(plain[0].Tensors) > 0 || plain[0].Outputs != nil || plain[0].ClassCount != nil {
				t.Errorf("a plain batch has more than its image: %+v", plain[0].Metadata)
			}
		}
		if len(messages[0].Outputs) != len(pipelines) {
			t.Errorf("%s: the outputs are %v", more, messages[0].Outputs)
		}
	}
}

func TestOutputsTakeTheirOwnFramesAndDraws(t *testing.T) {
	t.Parallel()
	f := copies(t, 1)
	const clips = "clip: {frames: 8, stride: 2}, "
	messages := messagesOf(t, f.open(clips+corner+", outputs: {fast: {}, slow: {frames: 3}, third: {every: 3}}"))
	for name, want := range map[string][]int{
		"fast": {0, 2, 4, 6, 8, 10, 12, 14}, "slow": {0, 6, 14}, "third": {0, 6, 12},
	} {
		if r := rowsOfOutput(messages, name)[0]; !slices.Equal(r.Indices, want) || !slices.Equal(r.numbers(), want) {
			t.Errorf("%s names %v and shows %v", name, r.Indices, r.numbers())
		}
	}
	const random = clips + "pipeline: [random_resized_crop: {width: 8, height: 8}], "
	both := messagesOf(t, f.open(random+"outputs: {a: {}, b: {}}"))
	alone := messagesOf(t, f.open(random+"outputs: {b: {}}"))
	if a, b := rowsOfOutput(both, "a"), rowsOfOutput(both, "b"); sameRows(a, b) || !sameRows(b, rowsOfOutput(alone, "b")) {
		t.Error("an output's draws are not its own")
	}
}

func TestSizesThatAreDrawn(t *testing.T) {
	t.Parallel()
	f := twoSizes(t)
	const keys = "clip: {frames: 2}, pipeline: [random_short_side: {range: [8, 40]}, layout: nchw]"
	single := f.open(keys)
	alone, ragged := messagesOf(t, single), messagesOf(t, f.open(keys+", ragged: true, batch_size: 7"))
	if !sameRows(rowsOfOutput(ragged, "image"), rowsOfOutput(alone, "image")) {
		t.Error("ragged rows differ from batches of one")
	}
	shapes, err := tensor.Values[int32](ragged[0].Tensors["image.shapes"])
	must(t, err)
	sizes := map[string]bool{}
	for i, shape := range slices.Collect(slices.Chunk(shapes, 4)) {
		sizes[fmt.Sprint(shape)] = true
		if want := alone[i].Tensors["image"].Shape[1:]; fmt.Sprint(shape) != fmt.Sprint(want) {
			t.Errorf("row %d has the shape %v, want %v", i, shape, want)
		}
	}
	err = single.Check(Order{WorldSize: 1, BatchSize: 2})
	if len(sizes) < 2 || !strings.Contains(fmt.Sprint(err), "draws a size for each") {
		t.Errorf("the sizes are %v, and a batch of two gives %v", sizes, err)
	}
}

func TestMistakesInOutputs(t *testing.T) {
	f := newFolder(t)
	for keys, want := range map[string]string{
		"outputs: {a: {frames: 2}}":                                         "c.yaml:1:43: frames and every choose",
		"clip: {frames: 4}, outputs: {a: {frames: 5}}":                      "the dataset's clip has only 4 frames",
		"clip: {frames: 4}, outputs: {a: {frames: 2, every: 2}}":            "give either frames or every",
		"outputs: {a.lengths: imagenet}":                                    "a name must be",
		"outputs: {__metadata__: imagenet}":                                 "keeps this name for itself",
		"outputs: {a: imagenet, b: [yolo, detect: m]}":                      "ends in a tensor; remove detect",
		"pipeline: [yolo, onnx: absent.onnx, nms]":                          "c.yaml:1:40: a dataset takes no model",
		"pipeline: {onnx: {model: absent.onnx}}":                            "c.yaml:1:40: a dataset takes no model",
		"outputs: [imagenet]":                                               "expected keys and values",
		"batch_size: 1000, outputs: {a: imagenet, b: imagenet}":             "over the limit",
		"batch_size: 2, outputs: {a: [random_short_side: {range: [4, 9]}]}": "output a: the samples of a batch must",
	} {
		_, err := LoadConfig(f.write("c.yaml", fmt.Appendf(nil, "datasets: {d: {files: a.mp4, %s}}", keys)))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func TestTheFingerprintFollowsOutputsAndRagged(t *testing.T) {
	t.Parallel()
	f, seen := copies(t, 1), map[string]string{}
	for _, keys := range []string{
		"ragged: false", "ragged: true", "outputs: {a: {}}", "outputs: {b: {}}", "outputs: {a: {}, b: {}}",
		"outputs: {b: {}, a: {}}", "outputs: {a: {}, b: imagenet}", "outputs: {a: {every: 2}}", "outputs: {a: {frames: 2}}",
	} {
		sum := f.open("clip: {frames: 4}, " + keys).Parts.Config
		if seen[sum] != "" {
			t.Errorf("%s has the fingerprint of %s", keys, seen[sum])
		}
		seen[sum] = keys
	}
}

func TestTheHeaderHoldsColumnsThatAreAllEscapes(t *testing.T) {
	t.Parallel()
	f, caption := copies(t, 1), strings.Repeat("<", 20000)
	f.write("m.csv", []byte("path,caption\nv/00.mp4,short\nv/00.mp4,"+caption))
	all := epoch(t, f.open("manifest: m.csv, per_video: 8, batch_size: 8, "+corner))
	if first, last := all[0], all[15]; first.Columns["caption"] != "short" || last.Columns["caption"] != caption {
		t.Errorf("the columns are %.40v and %.40v", first.Columns, last.Columns)
	}
}

func TestColumnsOverAHeadersLimitSayWhatToDo(t *testing.T) {
	t.Parallel()
	f := copies(t, 1)
	f.write("m.csv", []byte("path,caption\nv/00.mp4,"+strings.Repeat("<", 60000)))
	l := f.open("manifest: m.csv, per_video: 41, batch_size: 41, " + corner)
	_, err := get(t, l, Request{Order: l.firstOrder()})
	if !strings.Contains(fmt.Sprint(err), "16 MiB; lower batch_size") {
		t.Errorf("got %v", err)
	}
}
