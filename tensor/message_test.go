package tensor

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func body(header string, data ...byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), data)
}

const described = `"__metadata__":{"streamd":"{\"version\":1}"}`

func TestRoundTrip(t *testing.T) {
	image := Tensor{DType: Float16, Shape: []int{1, 2}, Data: []byte{0x00, 0x3c, 0x00, 0xc1}}
	for length := range 70 {
		meta := Metadata{Version: 1, Seq: 7, Run: "r", Layout: "nchw", Color: "rgb", Samples: []Sample{
			{
				Stream: strings.Repeat(`"`, length), Index: 3, PTS: -5, Arrival: 1798200000000000001,
				ToSource: [6]float64{3, 0, 0, 0, 3, -420},
			},
		}}
		header, err := Header(meta, "image", image)
		if err != nil || len(header)%64 != 0 {
			t.Fatalf("a header of %d bytes: %v", len(header), err)
		}
		got, err := Decode(append(header, image.Data...))
		if want := (&Message{meta, map[string]Tensor{"image": image}}); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	if values, err := image.Float32s(); err != nil || !slices.Equal(values, []float32{1, -2.5}) {
		t.Errorf("got %v, %v", values, err)
	}
}

func TestEncodeAlignsEveryTensor(t *testing.T) {
	want := map[string]Tensor{"a": Of([]uint8{1, 2, 3}, 3), "b": Of([]int64{4}, []int{}...), "c": Of([]float32{5}, 1, 1)}
	file, err := Encode(nil, want)
	if got, _ := Load(file); err != nil || !reflect.DeepEqual(got, want) || len(file)%64 != 15 || file[len(file)-15] != 4 {
		t.Errorf("got %v from %q (%v)", got, file, err)
	}
	if _, err := Encode(nil, map[string]Tensor{"a": Of([]uint8{1}, 2)}); err == nil {
		t.Error("a shape that does not match its data was taken")
	}
}

// Stored exports must open in every later version.
func TestVersion1IsStable(t *testing.T) {
	const stored = `{"__metadata__":{"streamd":"{\"version\":1,\"seq\":2,\"layout\":\"nhwc\",\"color\":\"bgr\",` +
		`\"samples\":[{\"stream\":\"s\",\"index\":4,\"pts_ns\":5,\"width\":6,\"height\":7,` +
		`\"to_source\":[1,0,0,0,1,0]}]}"},"image":{"dtype":"U8","shape":[1,1,1,3],"data_offsets":[0,3]}}`
	message, err := Decode(body(stored, 1, 2, 3))
	if err != nil {
		t.Fatal(err)
	}
	header, err := Header(message.Metadata, "image", message.Tensors["image"])
	if got := strings.TrimRight(string(header[8:]), " "); err != nil || got != stored {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestValuesChecksTheTypeAndTakesAnyAlignment(t *testing.T) {
	for shift := range 4 {
		numbers := Tensor{DType: Int32, Data: append(make([]byte, shift, 64), 1, 0, 0, 0, 255, 255, 255, 255)[shift:]}
		if values, err := Values[int32](numbers); err != nil || !slices.Equal(values, []int32{1, -1}) {
			t.Errorf("got %v, %v", values, err)
		}
		if _, err := numbers.Float32s(); err == nil {
			t.Error("int32 was read as float32")
		}
	}
}

// entry describes a tensor of uint8 whose data ends at end.
func entry(shape string, end int) string {
	return fmt.Sprintf(`"a":{"dtype":"U8","shape":[%s],"data_offsets":[0,%d]}`, shape, end)
}

var malformed = map[string][]byte{
	"only 3 bytes":        {1, 2, 3},
	"header claims":       []byte("this is not a tensor"),
	"safetensors header":  body(`[`),
	"no streamd metadata": body(`{}`),
	"format version 2":    body(`{"__metadata__":{"streamd":"{\"version\":2}"}}`),
	"unknown dtype":       body(`{` + described + `,"a":{"dtype":"F8","shape":[],"data_offsets":[0,0]}}`),
	"outside":             body(`{`+described+`,`+entry("2", 2)+`}`, 1),
	"negative":            body(`{`+described+`,`+entry("-1,-1", 1)+`}`, 1),
	"33 axes":             body(`{`+entry("1"+strings.Repeat(",1", 32), 1)+`}`, 1),
	"description has":     body(`{`+entry("1"+strings.Repeat(",1", maxEntry), 1)+`}`, 1),
	"more than 1024":      body(`{` + strings.Repeat(entry("0", 0)+`,`, maxTensors+1) + described + `}`),
	"does not make":       body(`{` + described + `,` + entry("4294967296,4294967296", 0) + `}`),
}

func TestMalformedBodiesAreExplained(t *testing.T) {
	for want, data := range malformed {
		if _, err := Decode(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(body(`{`+described+`,"a":{"dtype":"I16","shape":[1,1],"data_offsets":[0,2]}}`, 1, 2))
	for _, data := range malformed {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := Decode(data)
		if err != nil {
			return
		}
		for _, tensor := range message.Tensors {
			size := tensor.DType.Size()
			for _, extent := range tensor.Shape {
				size *= extent
			}
			if size != len(tensor.Data) {
				t.Errorf("%s %v has %d bytes", tensor.DType, tensor.Shape, len(tensor.Data))
			}
		}
	})
}
