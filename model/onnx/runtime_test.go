package onnx

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmodel"
)

const batch, anySize = testmodel.Batch, testmodel.Any

var op = testmodel.Op

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requestOf(t *testing.T, image tensor.Tensor) wire.Message {
	body, err := tensor.Encode(nil, map[string]tensor.Tensor{"image": image})
	must(t, err)
	return wire.Message{Body: wire.Body{Data: body}}
}

func keysOf(t *testing.T, m testmodel.Model) plan.Model {
	file, _, err := onnxfile.Read(m.Write(t, t.TempDir(), "m.onnx"))
	must(t, err)
	return plan.Model{File: file, Provider: auto, Place: "here"}
}

func open(t *testing.T, keys plan.Model) model.Model {
	opened := new(Runtime).Opener(nil)(keys)
	t.Cleanup(opened.Close)
	return opened
}

func describe(reply model.Reply) string {
	defer reply.Release()
	var parts []string
	for name, output := range reply.Outputs {
		values := make([]float64, len(output.Data)/output.DType.Size())
		for i := range values {
			values[i] = plan.Load(output.Data[i*output.DType.Size():], output.DType)
		}
		parts = append(parts, fmt.Sprint(name, " ", output.DType, output.Shape, values))
	}
	slices.Sort(parts)
	return strings.Join(parts, "; ")
}

func infer(t *testing.T, m model.Model, image tensor.Tensor) string {
	reply, err := m.Reserve(t.Context()).Infer(t.Context(), requestOf(t, image))
	if errors.Is(err, model.ErrBadReply) {
		return err.Error()
	}
	must(t, err)
	return describe(reply)
}

// flat returns a grey picture for each value.
func flat(side int, values ...uint8) tensor.Tensor {
	var data []uint8
	for _, value := range values {
		data = append(data, slices.Repeat([]uint8{value}, side*side)...)
	}
	return tensor.Of(data, len(values), 1, side, side)
}

func TestEachRowGetsItsOwnResultWhateverTheBatch(t *testing.T) {
	const side = 448 // three of these make a dynamic batch
	for _, size := range []int{batch, anySize, 1, 4} {
		m := open(t, keysOf(t, testmodel.Means(tensor.Uint8, size, 1, side, side)))
		for _, rows := range []int{1, 4, 9, 3, 1} {
			values := []uint8{9, 8, 7, 6, 5, 4, 3, 2, 1}[9-rows:]
			want := fmt.Sprintf("means float32[%d 1] %v", rows, values)
			if got := infer(t, m, flat(side, values...)); got != want {
				t.Errorf("with a batch of %d: got %s, want %s", size, got, want)
			}
		}
	}
}

func TestJoinedRequestsArePartedAgain(t *testing.T) {
	for _, size := range []int{batch, 5} {
		s, err := new(Runtime).hold(keysOf(t, testmodel.Means(tensor.Uint8, size, 1, 2, 2)), 1)
		must(t, err)
		replies, err := s.answer(t.Context(), []tensor.Tensor{flat(2, 1), flat(2, 2, 3), flat(2, 4)})
		must(t, err)
		got := describe(replies[0]) + ", " + describe(replies[1]) + ", " + describe(replies[2])
		if got != "means float32[1 1] [1], means float32[2 1] [2 3], means float32[1 1] [4]" {
			t.Errorf("with a batch of %d: %s", size, got)
		}
	}
}

func TestATrialFindsWhetherRowsMayBeJoined(t *testing.T) {
	trial := &plan.Trial{Image: plan.Image{Width: 2, Height: 2, Channels: 1, DType: tensor.Uint8, Planar: true}}
	trial.Check = func(map[string]tensor.Tensor) error { return nil }
	for want, axes := range map[bool][]int{true: {2, 3}, false: {0, 3}} {
		source := testmodel.Means(tensor.Uint8, anySize, 1, 2, 2)
		source.Outputs[0].Shape = nil
		source.Nodes[1].With("axes", axes)
		s, err := new(Runtime).hold(keysOf(t, source), 1)
		must(t, err)
		must(t, s.try(trial))
		if _, joins := s.capacity(flat(2, 0)); joins != want {
			t.Errorf("with a mean over %v, joins is %t", axes, joins)
		}
	}
}

// bright says where a picture is not black, so the shapes of its outputs depend on the picture.
func bright() testmodel.Model {
	cast := func(from, to string, dtype tensor.DType) testmodel.Node {
		return op("Cast", to, from).With("to", testmodel.Types[dtype])
	}
	return testmodel.Model{
		Inputs: []testmodel.Value{{Name: "images", DType: tensor.Uint8, Shape: []int{1, 1, 1, 3}}},
		Outputs: []testmodel.Value{
			{Name: "at", DType: tensor.Int64, Shape: []int{1, anySize}},
			{Name: "halves", DType: tensor.Float16, Shape: []int{1, anySize}},
			{Name: "is", DType: testmodel.Bool, Shape: []int{3}},
			{Name: "same", DType: tensor.Float16, Shape: []int{3}},
		},
		Weights: map[string]tensor.Tensor{"line": tensor.Of([]int64{3}, 1)},
		Nodes: []testmodel.Node{
			op("Reshape", "values", "images", "line"), op("NonZero", "at", "values"), cast("at", "halves", tensor.Float16),
			cast("values", "is", testmodel.Bool), cast("values", "same", tensor.Float16),
		},
	}
}

func TestOutputsOfAnyTypeAndOfChangingShapes(t *testing.T) {
	m := open(t, keysOf(t, bright()))
	const form = "at int64[1 %d] %[2]s; halves float32[1 %[1]d] %[2]s; is uint8[3] %s; same float16[3] %v"
	for _, c := range []struct {
		picture []uint8
		count   int
		at, is  string
	}{
		{[]uint8{5, 0, 7}, 2, "[0 2]", "[1 0 1]"}, {[]uint8{0, 6, 7}, 2, "[1 2]", "[0 1 1]"},
		{[]uint8{0, 6, 0}, 1, "[1]", "[0 1 0]"}, {[]uint8{0, 0, 0}, 0, "[]", "[0 0 0]"},
		{[]uint8{1, 2, 3}, 3, "[0 1 2]", "[1 1 1]"},
	} {
		want := fmt.Sprintf(form, c.count, c.at, c.is, c.picture)
		if got := infer(t, m, tensor.Of(c.picture, 1, 1, 1, 3)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := infer(t, m, tensor.Of(make([]uint8, 6), 2, 1, 1, 3)); !strings.Contains(got, `must be [1,…], and "is"`) {
		t.Errorf("two rows give %s", got)
	}
	if got := infer(t, m, flat(2, 1)); got != "the model takes uint8[1,1,1,3], and gets uint8[1,1,2,2]" {
		t.Errorf("another size gives %s", got)
	}
}

func TestClipsOfHalves(t *testing.T) {
	m := open(t, keysOf(t, testmodel.Means(tensor.Float16, batch, 1, 2, 1, 1)))
	clips := tensor.Of([]uint16{0x3c00, 0x4200, 0x4400, 0x4400}, 2, 1, 2, 1, 1) // 1, 3, 4, 4
	clips.DType = tensor.Float16
	if got := infer(t, m, clips); got != "means float32[2 1] [2 4]" {
		t.Error(got)
	}
}

func TestASessionOutlivesItsFiles(t *testing.T) {
	source := testmodel.Constant(tensor.Of(slices.Repeat([]float32{7}, 4096), 1, 4096), tensor.Uint8, 1, 1, 2, 2)
	source.External = "weights"
	keys := keysOf(t, source)
	m := open(t, keys)
	must(t, os.Truncate(strings.Replace(keys.File.Path, "m.onnx", "weights", 1), 0))
	if got := infer(t, m, flat(2, 1)); !strings.HasSuffix(got, " 7 7]") {
		t.Errorf("%.200s", got)
	}
}

func TestASessionIsSharedAndFreedWithItsLastUser(t *testing.T) {
	r, source := new(Runtime), testmodel.Means(tensor.Uint8, 1, 1, 2, 2)
	good, twin := keysOf(t, source), keysOf(t, source)
	release, err := r.Load([]plan.Model{good, {Subject: "elsewhere"}, twin})
	must(t, err)
	opened := r.Opener(nil)(twin)
	release()
	if got := infer(t, opened, flat(2, 3)); len(r.sessions) != 1 || got != "means float32[1 1] [3]" {
		t.Errorf("%d sessions give %s", len(r.sessions), got)
	}
	opened.Close()

	source.Nodes[1].Operator = "Unheard"
	refused := map[string]plan.Model{"here: onnx: ONNX Runtime refuses the model": keysOf(t, source)}
	for _, provider := range []string{cuda, tensorRT, openVINO} {
		refused["the provider "+provider+" is not available"] = plan.Model{File: good.File, Provider: provider}
	}
	for want, bad := range refused {
		if _, err := r.Load([]plan.Model{good, bad}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if len(r.sessions) != 0 {
		t.Errorf("%d sessions are left", len(r.sessions))
	}
}

func TestAFrameAllocatesNeitherItsInputNorItsOutput(t *testing.T) {
	const size, frames = 1 << 20, 40
	output := tensor.Of(make([]float32, size/4), 1, size/4)
	m := open(t, keysOf(t, testmodel.Constant(output, tensor.Uint8, 1, 1, 1024, 1024)))
	request := requestOf(t, flat(1024, 1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range frames {
		reply, err := m.Reserve(t.Context()).Infer(t.Context(), request)
		must(t, err)
		reply.Release()
	}
	runtime.ReadMemStats(&after)
	// The race detector has a pool drop a quarter of what it is given.
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > frames*size*3/4 {
		t.Errorf("%d frames have allocated %d bytes", frames, allocated)
	}
}
