package preview

import (
	"image"
	"image/color"
	"math"
	"testing"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
)

var black = color.RGBA{A: 255}

// snapshotOf is of a black frame of 400×200 with one box, and has rows of 100×100 that show parts of it.
func snapshotOf(toSource ...[6]float64) *client.Message {
	m := &client.Message{Message: tensor.Message{Metadata: tensor.Metadata{Layout: "nhwc"}}}
	for _, each := range toSource {
		m.Samples = append(m.Samples, tensor.Sample{Width: 400, Height: 200, ToSource: each})
	}
	m.Tensors = map[string]tensor.Tensor{
		"image":  tensor.Of(make([]uint8, len(toSource)*100*100*3), len(toSource), 100, 100, 3),
		"levels": tensor.Of([]float64{0, 0, 0, 255, 255, 255}, 2, 3),
		"boxes":  tensor.Of([]float32{120, 80, 280, 160}, 1, 4),
		"scores": tensor.Of([]float32{1}, 1), "classes": tensor.Of([]int32{0}, 1),
	}
	return m
}

var (
	letterboxed = [6]float64{4, 0, 0, 0, 4, -100}
	tiles       = [][6]float64{{2, 0, 0, 0, 2, 0}, {2, 0, 200, 0, 2, 0}}
)

func wantPixels(t *testing.T, m *client.Message, want map[image.Point]color.RGBA) {
	t.Helper()
	picture, err := Draw(m, View{Width: math.MaxInt})
	if err != nil {
		t.Fatal(err)
	}
	for at, ink := range want {
		if got := picture.RGBAAt(at.X, at.Y); got != ink {
			t.Errorf("%v is %v, want %v", at, got, ink)
		}
	}
}

func TestAMaskIsTintedWhereEachRowShowsIt(t *testing.T) {
	lengths := []int32{160*200 + 100} // columns 160 to 240, rows 100 to 140
	for range 80 {
		lengths = append(lengths, 40, 160)
	}
	lengths[len(lengths)-1] = 60 + 160*200
	tint := color.RGBA{palette[0].R / 2, palette[0].G / 2, palette[0].B / 2, 255}
	for m, want := range map[*client.Message]map[image.Point]color.RGBA{
		snapshotOf(letterboxed): {{40, 50}: tint, {59, 59}: tint, {39, 50}: black, {60, 59}: black, {59, 60}: black},
		snapshotOf(tiles...):    {{80, 50}: tint, {119, 69}: tint, {79, 50}: black, {120, 69}: black, {80, 49}: black},
	} {
		rows.Put(m.Tensors, "masks", [][]int32{lengths})
		wantPixels(t, m, want)
	}
	broken := snapshotOf(letterboxed)
	rows.Put(broken.Tensors, "masks", [][]int32{{0, 1 << 30}})
	wantPixels(t, broken, map[image.Point]color.RGBA{{50, 55}: black})
}

func TestOnlyCOCOsKeypointsAreJoinedAndOnlySureOnes(t *testing.T) {
	for count, between := range map[int]color.RGBA{17: palette[0], 18: black} {
		keypoints := make([]float32, 3*count)
		copy(keypoints[3*5:], []float32{140, 120, 1, 260, 120, 1, 140, 150, 0.1}) // the shoulders and an elbow
		m := snapshotOf(tiles...)
		m.Tensors["keypoints"] = tensor.Of(keypoints, 1, count, 3)
		wantPixels(t, m, map[image.Point]color.RGBA{
			{70, 60}: neutral, {130, 60}: neutral, {90, 60}: between, {110, 60}: between, {70, 68}: black, {70, 75}: black,
		})
	}
}

func TestAnOrientedBoxIsDrawnInItsTracksInk(t *testing.T) {
	m := snapshotOf(letterboxed)
	m.Tensors["ids"] = tensor.Of([]int64{2}, 1)
	m.Tensors["corners"] = tensor.Of([]float32{200, 80, 280, 120, 200, 160, 120, 120}, 1, 4, 2)
	wantPixels(t, m, map[image.Point]color.RGBA{{60, 60}: palette[2], {40, 50}: palette[2], {69, 64}: black})
}

func TestZonesAreDrawnHoweverFarTheyReach(t *testing.T) {
	m := snapshotOf(tiles...)
	m.Tensors = map[string]tensor.Tensor{"image": m.Image(), "levels": m.Tensors["levels"]}
	m.Outlines = []tensor.Outline{
		{Zone: "a", Points: [][2]float64{{40, -1e12}, {40, 1e12}}},
		{Zone: "b", Points: [][2]float64{{300, 100}, {380, 100}, {380, 180}}, Closed: true},
		{Zone: "c", Points: [][2]float64{{math.NaN(), 0}, {math.Inf(1), 5}, {-9, -9}, {-9, -9}}},
	}
	wantPixels(t, m, map[image.Point]color.RGBA{
		{20, 50}: neutral, {20, 99}: neutral, {120, 50}: black, {170, 70}: neutral, {70, 70}: black,
		{151, 38}: neutral, // the ground of b's name
	})
}

func TestTrimmingLeavesOutOnlyThePadding(t *testing.T) {
	cropped := snapshotOf(letterboxed)
	cropped.Samples[0].Visible = [][2]float32{{40, 0}, {360, 0}, {360, 200}, {40, 200}}
	for m, part := range map[*client.Message]image.Rectangle{
		snapshotOf(letterboxed): image.Rect(0, 25, 100, 75), cropped: image.Rect(10, 25, 90, 75),
		snapshotOf(tiles...): image.Rect(0, 0, 200, 100), snapshotOf([6]float64{}): image.Rect(0, 0, 100, 100),
	} {
		for i := range m.Image().Data {
			m.Image().Data[i] = byte(i % 251)
		}
		whole, _ := Draw(m, View{Width: math.MaxInt})
		trimmed, err := Draw(m, View{Width: math.MaxInt, Trim: true})
		if err != nil || trimmed.Rect.Size() != part.Size() {
			t.Fatalf("got %v (%v), want the size of %v", trimmed.Rect, err, part)
		}
		for i := part.Dx() * 20; i < part.Dx()*part.Dy(); i++ { // below the label, which keeps within the picture
			x, y := i%part.Dx(), i/part.Dx()
			if trimmed.At(x, y) != whole.At(part.Min.X+x, part.Min.Y+y) {
				t.Fatalf("%v differs at %d, %d", part, x, y)
			}
		}
	}
}
