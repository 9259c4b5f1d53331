package onnxfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmodel"
)

func sample() testmodel.Model {
	m := testmodel.Constant(tensor.Of([]float32{1, 2}, 1, 2), tensor.Uint8, testmodel.Batch, 3, testmodel.Any, 8)
	m.Metadata = map[string]string{"names": `{0: 'a, b', 1: "it's"}`}
	return m
}

func TestAFileIsDescribed(t *testing.T) {
	source := sample()
	source.Inputs = append(source.Inputs, testmodel.Value{Name: "reply", DType: tensor.Float32}) // a weight
	m, _, err := Read(source.Write(t, t.TempDir(), "m.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%s %s %q %t %v", m.Input, m.Outputs, m.Classes, m.KeepsRows(), m.Shape(m.Outputs[0], 5))
	if want := `uint8[?,3,?,8] [float32[?,2]] ["a, b" "it's"] true [5 2]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestClassesAreReadAsPythonWritesThem(t *testing.T) {
	for text, want := range map[string][]string{
		`{0: 'café', 1: 'a\'b"', 2: '\xa0\\'}`: {"café", `a'b"`, "\u00a0\\"},
		`{"0": "cat", "1": "1: 'dog'"}`:        {"cat", "1: 'dog'"},
		`{1: 'starts late'}`:                   nil,
		`['cat', "1", '2: x']`:                 {"cat", "1", "2: x"},
		`{'cat': 'dog'}`:                       nil,
		`{1: 'dog', 0: 'cat'}`:                 {"cat", "dog"},
		`{0: 'cat', 0: 'dog'}`:                 nil,
		`{0: 'stop', 1: 30, 2: 2.5}`:           {"stop", "30", "2.5"},
		`[30, 'stop']`:                         {"30", "stop"},
		`{"0": "\ud83d\ude97 a\/b"}`:           {"🚗 a/b"},
		`{0: "it's\xa0"}`:                      {"it's\u00a0"},
		`{0: '\q'}`:                            nil,
		`{'cat': 0}`:                           nil,
		`cat, dog`:                             nil,
	} {
		if got := parseClasses(text); !slices.Equal(got, want) {
			t.Errorf("%s gives %q", text, got)
		}
	}
}

func TestBadFilesAreRefusedByTheirCause(t *testing.T) {
	changed := func(change func(*testmodel.Model)) string {
		m := sample()
		change(&m)
		content, _ := m.Encode()
		return string(content)
	}
	whole := changed(func(*testmodel.Model) {})
	for want, content := range map[string]string{
		"too short":          "",
		"not an ONNX model":  "streams: {camera: clip.mp4}",
		"git lfs pull":       "version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
		"PyTorch checkpoint": "PK\x03\x04" + whole,
		"web page":           "<!DOCTYPE html><html>",
		"cut short":          whole[:len(whole)/2],
		"2 inputs (images, orig_target_sizes)": changed(func(m *testmodel.Model) {
			m.Inputs = append(m.Inputs, testmodel.Value{Name: "orig_target_sizes", DType: tensor.Int64})
		}),
		"uint8[3,8,8], but images have 4": changed(func(m *testmodel.Model) { m.Inputs[0].Shape = []int{3, 8, 8} }),
		"limit of 1024 rows":              changed(func(m *testmodel.Model) { m.Inputs[0].Shape[0] = 1 << 40 }),
		"output output is not a tensor":   changed(func(m *testmodel.Model) { m.Outputs[0].DType = "string" }),
		"at least one axis":               changed(func(m *testmodel.Model) { m.Outputs[0].Shape = []int{} }),
		"in the model's folder":           changed(func(m *testmodel.Model) { m.External = "../weights" }),
		"data, weights: no such file":     changed(func(m *testmodel.Model) { m.External = "weights" }),
	} {
		path := filepath.Join(t.TempDir(), "m.onnx")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestOddFilesAreRefusedUnread(t *testing.T) {
	pipe, huge := t.TempDir()+"/pipe", sample().Write(t, t.TempDir(), "m.onnx")
	if err := errors.Join(syscall.Mkfifo(pipe, 0o600), os.Truncate(huge, 3<<30)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{pipe: "it is a pipe", t.TempDir(): "it is a folder", huge: "2 GiB"} {
		if _, _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheDigestFollowsTheWeightsAndNotThePath(t *testing.T) {
	source, folder := sample(), t.TempDir()
	source.External = "weights"
	path := source.Write(t, folder, "m.onnx")
	first, stamps, err := Read(path)
	if err != nil || len(stamps) != 2 {
		t.Fatal(stamps, err)
	}
	if twin, _, _ := Read(source.Write(t, t.TempDir(), "other.onnx")); twin.Digest != first.Digest {
		t.Error("a copy has another digest")
	}
	source.Weights["reply"] = tensor.Of([]float32{3, 4}, 1, 2)
	_, weights := source.Encode()
	if err := os.WriteFile(folder+"/weights", append(weights, 0), 0o600); err != nil {
		t.Fatal(err)
	}
	if second, _, _ := Read(path); second.Digest == first.Digest {
		t.Error("new weights leave the digest as it was")
	}
	if _, err := first.Content(); err == nil {
		t.Error("the new weights pass for the old")
	}
}

func FuzzDescribe(f *testing.F) {
	for _, external := range []string{"", "weights"} {
		m := sample()
		m.External = external
		content, _ := m.Encode()
		f.Add(content)
	}
	path := f.TempDir() + "/m.onnx"
	f.Fuzz(func(t *testing.T, content []byte) {
		m, err := describe(content)
		if err != nil {
			return
		}
		embedded, _ := newReader(path).embed(content, modelKind, 0)
		if !embedded.isWhole() || !m.widen().isWhole() || m.Batch() < 0 || m.KeepsRows() && m.Outputs[0].Axes == nil {
			t.Errorf("it is read as %+v", m)
		}
	})
}
