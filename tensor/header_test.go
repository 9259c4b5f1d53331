package tensor

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"testing"
)

func usualMetadata() Metadata {
	sample := Sample{Stream: "gate", Index: 102, PTS: 34e8, Arrival: 1798e15, Width: 1920, Height: 1080}
	sample.ToSource = [6]float64{3, 0, 0, 0, 3, -420}
	return Metadata{Seq: 17, Run: "4f1c09d2b7e3a655", Layout: "nchw", Color: "rgb", Samples: []Sample{sample}}
}

func libraryHeader(meta Metadata, tensors map[string]Tensor) ([]byte, error) {
	meta.Version = Version
	described, err := json.Marshal(meta)
	if err != nil {
		return nil, err
	}
	entries, at := map[string]any{metadataEntry: map[string]string{"streamd": string(described)}}, 0
	for _, name := range Order(tensors) {
		t := tensors[name]
		entries[name] = headerEntry{dtypes[t.DType].wire, append([]int{}, t.Shape...), [2]int{at, at + len(t.Data)}}
		at += len(t.Data)
	}
	return json.Marshal(entries)
}

func checkAgainstLibrary(t *testing.T, meta Metadata, tensors map[string]Tensor) {
	t.Helper()
	want, wantErr := libraryHeader(meta, tensors)
	header, err := HeaderOf(meta, tensors)
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("the error is %v, and the library's is %v", err, wantErr)
	}
	if err == nil && !bytes.Equal(bytes.TrimRight(header[lengthBytes:], " "), want) {
		t.Fatalf("got  %s\nwant %s", header[lengthBytes:], want)
	}
}

func FuzzHeaderIsTheLibrarys(f *testing.F) {
	f.Add("gate", "image", int64(102), 3.0, uint8(1))
	f.Add("", "", int64(0), math.Copysign(0, -1), uint8(0))
	f.Add(`"a"`, "Boxes", int64(math.MinInt64), 1.0/3, uint8(3))
	for _, text := range []string{`\`, "<", ">", "&", "\n", "\x7f", "é", "\xff", "\u2028"} {
		f.Add(text, text, int64(-1), 1e-6, uint8(2))
	}
	for _, x := range []float64{9e-7, 9e20, -1e21, math.Inf(1), math.NaN()} {
		f.Add("gate", "z", int64(1), x, uint8(1))
	}
	f.Fuzz(func(t *testing.T, text, name string, n int64, x float64, count uint8) {
		if name == metadataEntry {
			return
		}
		meta := Metadata{Seq: uint64(n), Run: text, Layout: name, Color: text}
		sample := Sample{Stream: text, Index: n, PTS: -n, Arrival: n / 2, Camera: n % 3, Width: int(n), Region: name}
		sample.ToSource = [6]float64{x, -x, x / 7, 0, float64(n), x * 1000}
		for range count % 4 {
			meta.Samples, meta.Names = append(meta.Samples, sample), append(meta.Names, text)
		}
		tensors := map[string]Tensor{"scalar": {DType: Float32, Data: make([]byte, 4)}}
		tensors[name] = Tensor{DType: Uint8, Shape: []int{1, int(count)}, Data: make([]byte, count)}
		checkAgainstLibrary(t, meta, tensors)
	})
}

// A field that is added to Metadata or Sample fails this until the encoder knows it.
func TestHeaderHasEveryField(t *testing.T) {
	for _, part := range []func(*Metadata) any{
		func(m *Metadata) any { return m },
		func(m *Metadata) any { return &m.Samples[0] },
	} {
		for i := range reflect.TypeOf(part(new(usualMetadata()))).Elem().NumField() {
			meta := usualMetadata()
			fill(reflect.ValueOf(part(&meta)).Elem().Field(i))
			checkAgainstLibrary(t, meta, nil)
		}
	}
}

// fill gives a field a value that is not left out as empty.
func fill(field reflect.Value) {
	switch kind := field.Type(); kind.Kind() {
	case reflect.Bool:
		field.SetBool(true)
	case reflect.String:
		field.SetString("text")
	case reflect.Pointer:
		field.Set(reflect.New(kind.Elem()))
	case reflect.Slice:
		field.Set(reflect.MakeSlice(kind, 1, 1))
	case reflect.Array:
		fill(field.Index(0))
	case reflect.Map:
		field.Set(reflect.MakeMap(kind))
		field.SetMapIndex(reflect.Zero(kind.Key()), reflect.Zero(kind.Elem()))
	default:
		field.Set(reflect.ValueOf(7).Convert(kind))
	}
}

func TestUsualHeaderAllocatesLittle(t *testing.T) {
	meta := usualMetadata()
	image := Tensor{DType: Uint8, Shape: []int{1, 3, 64, 64}, Data: make([]byte, 3*64*64)}
	got := testing.AllocsPerRun(100, func() {
		if _, err := Header(meta, "image", image); err != nil {
			t.Fatal(err)
		}
	})
	if got > 4 {
		t.Errorf("a header takes %v allocations", got)
	}
}
