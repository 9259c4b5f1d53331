package turbojpeg_test

import (
	"bytes"
	"image/jpeg"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/turbojpeg"
	"github.com/streamd-io/streamd/tensor"
)

func TestAnotherDecoderSeesTheSameColours(t *testing.T) {
	for color, want := range map[string][3]int{"rgb": {200, 90, 30}, "bgr": {30, 90, 200}, "gray": {200, 200, 200}} {
		for _, planar := range []bool{false, true} {
			image := plan.Image{Width: 37, Height: 1, Channels: 3, DType: tensor.Uint8, Planar: planar}
			if color == "gray" {
				image.Channels = 1
			}
			pixels := make([]byte, image.Bytes())
			image.Store(pixels, func(int, int) [3]float64 { return [3]float64{200, 90, 30} })
			file, err := turbojpeg.Encode(image, color, pixels, 95)
			if err != nil {
				t.Fatal(err)
			}
			picture, err := jpeg.Decode(bytes.NewReader(file))
			if err != nil || picture.Bounds().Dx() != 37 || picture.Bounds().Dy() != 1 {
				t.Fatal(picture, err)
			}
			r, g, b, _ := picture.At(36, 0).RGBA()
			for c, value := range []uint32{r, g, b} {
				if off := int(value>>8) - want[c]; max(off, -off) > 2 {
					t.Errorf("%s, planar %v: channel %d is off by %d", color, planar, c, off)
				}
			}
		}
	}
}

func TestWhatIsNoPictureIsRefused(t *testing.T) {
	image := plan.Image{Width: 2, Height: 2, Channels: 3, DType: tensor.Uint8}
	if _, err := turbojpeg.Encode(image, "hsv", make([]byte, 12), 85); err == nil {
		t.Error("it took hsv")
	}
	if _, err := turbojpeg.Encode(image, "rgb", make([]byte, 11), 85); err == nil {
		t.Error("it read past the pixels")
	}
}
