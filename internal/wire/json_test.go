package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
)

type tensors = map[string]tensor.Tensor

func oneBox() tensors {
	return tensors{
		"boxes":  tensor.Of([]float32{0, 1.5, 20, 300}, 1, 4),
		"scores": tensor.Of([]float32{0.9}, 1), "classes": tensor.Of([]int32{2}, 1),
	}
}

func throughJSON(t *testing.T, m *tensor.Message) (body []byte, back *tensor.Message) {
	t.Helper()
	body, err := EncodeJSON(m)
	if err == nil {
		back, err = DecodeJSON(body)
	}
	if err != nil {
		t.Fatal(err)
	}
	isSame := func(a, b tensor.Tensor) bool {
		return a.DType == b.DType && slices.Equal(a.Shape, b.Shape) && bytes.Equal(a.Data, b.Data)
	}
	if !maps.EqualFunc(m.Tensors, back.Tensors, isSame) {
		t.Fatalf("%v came back as %v from %s", m.Tensors, back.Tensors, body)
	}
	return body, back
}

func TestPlainBoxesInJSONNeedNoDescription(t *testing.T) {
	body, _ := throughJSON(t, &tensor.Message{Metadata: tensor.Metadata{Names: []string{"car"}}, Tensors: oneBox()})
	const want = `{"version":1,"seq":0,"layout":"","color":"","samples":null,"names":["car"],` +
		`"boxes":[[0,1.5,20,300]],"scores":[0.9],"classes":[2]}`
	if string(body) != want {
		t.Errorf("got %s", body)
	}
	throughJSON(t, &tensor.Message{Tensors: rows.Pick(oneBox(), nil)})
	throughJSON(t, &tensor.Message{})
}

func TestJSONHasEachTensorUnderItsName(t *testing.T) {
	all := oneBox()
	all["ids"] = tensor.Of([]int64{1<<53 + 1}, 1)
	all["odd"] = tensor.Of([]float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e-30}, 2, 2)
	all["keypoints"] = tensor.Of([]float32{}, 0, 17, 3)
	rows.Put(all, "masks", [][]int32{{1, 2}, {3}})
	rows.Put(all, "crop.jpeg", [][]byte{{0xff, 0xd8, 0xff}, {}, {1}})
	body, _ := throughJSON(t, &tensor.Message{Tensors: all})
	for _, want := range []string{
		`"ids":[9007199254740993]`, `"odd":[[null,"Infinity"],["-Infinity",1e-30]]`, `"keypoints":[]`,
		`"masks":[[1,2],[3]]`, `"crop.jpeg":["/9j/","","AQ=="]`, `"boxes":[[0,1.5,20,300]]`,
	} {
		if !strings.Contains(string(body), want) {
			t.Errorf("no %s in %s", want, body)
		}
	}
}

func TestATensorNamedLikeMetadataLeavesThatAlone(t *testing.T) {
	m := &tensor.Message{Metadata: tensor.Metadata{Seq: 7, Text: "a cat"}, Tensors: oneBox()}
	for _, name := range []string{"seq", "TEXT", "ſeq", "names", "tensors", "zones", "", `a"b`} {
		m.Tensors[name] = tensor.Of([]int32{1}, 1)
	}
	if body, back := throughJSON(t, m); back.Seq != 7 || back.Text != "a cat" || back.Names != nil {
		t.Errorf("got %+v from %s", back.Metadata, body)
	}
}

func TestJSONGivesBackEveryTypeAndShapeBitForBit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dtypes := strings.Fields("uint8 int8 uint16 int16 int32 int64 float16 bfloat16 float32 float64")
	for i := range 500 {
		made := tensor.Tensor{DType: tensor.DType(dtypes[i%len(dtypes)])}
		size := made.DType.Size()
		for range random.IntN(4) {
			made.Shape = append(made.Shape, random.IntN(5))
			size *= made.Shape[len(made.Shape)-1]
		}
		for range size {
			made.Data = append(made.Data, byte(random.IntN(256)))
		}
		if strings.Contains(string(made.DType), "float") {
			for last := made.DType.Size() - 1; last < size; last += made.DType.Size() {
				made.Data[last] &^= 4 // an exponent's bit: of a NaN, only that it is one comes back
			}
		}
		throughJSON(t, &tensor.Message{Tensors: tensors{"a": made}})
	}
}

func TestMalformedJSONIsExplained(t *testing.T) {
	for body, want := range map[string]string{
		`{"boxes":[[1,2,3]],"scores":[1],"classes":[0]}`:                    "does not make",
		`{"tensors":{"a":{"dtype":"int8","shape":[1]}},"a":[128]}`:          "no value of int8",
		`{"tensors":{"a":{"dtype":"int8","shape":[1]}}}`:                    "no values",
		`{"tensors":{"a":{"dtype":"text","shape":[1]}},"a":[1]}`:            "unknown dtype",
		`{"tensors":{"a":{"dtype":"int8","shape":[999999999999]}},"a":[1]}`: "does not make",
	} {
		if _, err := DecodeJSON([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", body, err, want)
		}
	}
}

func FuzzDecodeJSON(f *testing.F) {
	all := oneBox()
	for range 2 {
		body, _ := EncodeJSON(&tensor.Message{Tensors: all})
		f.Add(body)
		rows.Put(all, "jpeg", [][]byte{{1, 2}})
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if m, err := DecodeJSON(body); err == nil {
			if again, _ := throughJSON(t, m); !json.Valid(again) {
				t.Errorf("%s became %s", body, again)
			}
		}
	})
}

func BenchmarkEncodeJSON(b *testing.B) {
	m := &tensor.Message{Tensors: rows.Pick(oneBox(), make([]int, 20))}
	m.Tensors["ids"] = tensor.Of(make([]int64, 20), 20)
	m.Tensors["keypoints"] = tensor.Of(slices.Repeat([]float32{1234.567}, 20*17*3), 20, 17, 3)
	for b.Loop() {
		_, _ = EncodeJSON(m)
	}
}
