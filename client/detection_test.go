package client_test

import (
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

// twoObjects is in a frame of 3×2. Each stage has taken the second.
func twoObjects() *client.Message {
	m := &client.Message{Message: tensor.Message{Tensors: map[string]tensor.Tensor{
		"boxes":  tensor.Of([]float32{0, 0, 1, 1, 1, 0, 3, 2}, 2, 4),
		"scores": tensor.Of([]float32{0.75, 0.5}, 2), "classes": tensor.Of([]int32{0, 1}, 2),
		"ids":       tensor.Of([]int64{7, 1<<53 + 1}, 2),
		"keypoints": tensor.Of([]float32{0, 0, 0, 2, 1, 0.5}, 2, 1, 3),
		"corners":   tensor.Of([]float32{8: 1, 0, 3, 0, 3, 2, 1, 2}, 2, 4, 2),
		"depth":     tensor.Of([]uint8{10, 20}, 2),
		"kind.rows": tensor.Of([]int32{1}, 1), "face.rows": tensor.Of([]int32{1}, 1), "crop.rows": tensor.Of([]int32{1}, 1),
		"kind.classes": tensor.Of([]int32{4, 3}, 1, 2), "kind.scores": tensor.Of([]float32{0.75, 0.25}, 1, 2),
		"face.boxes": tensor.Of([]float32{1, 0, 2, 1}, 1, 4), "face.boxes.lengths": tensor.Of([]int32{1}, 1),
	}}}
	m.Samples, m.Names = []tensor.Sample{{Width: 3, Height: 2}}, []string{"cat", "dog"}
	m.Crops = map[string]tensor.CropNotes{
		"kind": {Names: [][]string{{"pug", "lab"}}}, "crop": {Text: []string{"hello"}}, "face": {Names: [][]string{{"eye"}}},
	}
	rows.Put(m.Tensors, "masks", [][]int32{{0, 1, 5}, {3, 2, 1}})
	rows.Put(m.Tensors, "crop.jpeg", [][]byte{[]byte("a file")})
	rows.Put(m.Tensors, "face.scores", [][]float32{{1}})
	rows.Put(m.Tensors, "face.classes", [][]int32{{0}})
	rows.Put(m.Tensors, "face.masks", [][]int32{{2, 1, 3}})
	rows.Put(m.Tensors, "face.masks.box_lengths", [][]int32{{3}})
	return m
}

func TestADetectionHasAllThatBelongsToItInEitherEncoding(t *testing.T) {
	body, _ := wire.EncodeJSON(&twoObjects().Message)
	fromJSON, err := wire.DecodeJSON(body)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range []*client.Message{twoObjects(), {Message: *fromJSON}} {
		found, err := m.Detections()
		if err != nil || len(found) != 2 || found[0].Crop("kind") != nil {
			t.Fatalf("got %v and %v", found, err)
		}
		dog := found[1]
		if dog.ID != 1<<53+1 || dog.Name != "dog" || dog.Tensor("depth").Data[0] != 20 ||
			!slices.Equal(dog.Keypoints(), [][3]float32{{2, 1, 0.5}}) || dog.Corners()[2] != [2]float32{3, 2} {
			t.Errorf("got %+v with %v and %v", dog, dog.Keypoints(), dog.Corners())
		}
		wantMask(t, dog, "..#", ".#.")
		kinds := []client.Class{{Class: 4, Score: 0.75, Name: "pug"}, {Class: 3, Score: 0.25, Name: "lab"}}
		crop, face := dog.Crop("crop"), dog.Crop("face").Detections[0]
		if !slices.Equal(dog.Crop("kind").Classes, kinds) || string(crop.JPEG) != "a file" || crop.Text != "hello" ||
			face.Name != "eye" || face.Box != [4]float32{1, 0, 2, 1} {
			t.Errorf("the crops are %+v, %+v and %+v", dog.Crop("kind"), crop, face)
		}
		wantMask(t, face, ".#.", "...")
	}
}

func wantMask(t *testing.T, d client.Detection, lines ...string) {
	t.Helper()
	want := strings.NewReplacer(".", "\x00", "#", "\xff").Replace(strings.Join(lines, ""))
	if mask, err := d.Mask(); err != nil || mask.Rect != image.Rect(0, 0, 3, 2) || string(mask.Pix) != want {
		t.Errorf("the mask is %v (%v), want %q", mask, err, lines)
	}
}

func TestMasksAndCropsThatDoNotFitAreErrors(t *testing.T) {
	for _, lengths := range [][]int32{{}, {5}, {0, 7}, {-1, 7}, {1<<31 - 1, 1<<31 - 1, 8}} {
		m := twoObjects()
		rows.Put(m.Tensors, "masks", [][]int32{lengths, {6}})
		found, _ := m.Detections()
		if _, err := found[0].Mask(); err == nil || !strings.Contains(err.Error(), "do not add up") {
			t.Errorf("%v gave %v", lengths, err)
		}
	}
	m := twoObjects()
	m.Samples[0].Width, m.Samples[0].Height = 1<<15, 1<<15
	m.Tensors["hollow"] = tensor.Of([]uint8{}, 1<<40, 0)
	rows.Put(m.Tensors, "masks", [][]int32{{1 << 30}, {1 << 30}})
	found, _ := m.Detections()
	if _, err := found[0].Mask(); err == nil || !strings.Contains(err.Error(), "1 to 268435456 pixels") {
		t.Errorf("a huge frame gave %v", err)
	}
	m.Tensors["kind.rows"] = tensor.Of([]int32{2}, 1)
	if _, err := m.Detections(); err == nil || !strings.Contains(err.Error(), "boxes that the message lacks") {
		t.Errorf("a crop of no box gave %v", err)
	}
}
