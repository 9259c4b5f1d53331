package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"slices"
	"testing"
)

// encode returns a picture of one size, with some noise, that states another.
func encode(size, stated image.Point) []byte {
	pixels := image.NewYCbCr(image.Rectangle{Max: size}, image.YCbCrSubsampleRatio420)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels.Y[:min(len(pixels.Y)/2, 1<<15)])
	var file bytes.Buffer
	_ = jpeg.Encode(&file, pixels, nil)
	header, _ := Split(file.Bytes())
	frame := Find(header, SOF0).Body
	binary.BigEndian.PutUint16(frame[1:], uint16(stated.Y))
	binary.BigEndian.PutUint16(frame[3:], uint16(stated.X))
	return file.Bytes()
}

func TestTheSizeIsCorrectedOnlyOnEvidence(t *testing.T) {
	pt := image.Pt
	for name, c := range map[string]struct {
		size, stated, announced, want image.Point
		err                           error
	}{
		"a true size":              {size: pt(100, 60), stated: pt(104, 64), announced: pt(2152, 64), want: pt(104, 64)},
		"a height rounded down":    {size: pt(320, 180), stated: pt(320, 176), want: pt(320, 176)},
		"a width rounded down":     {size: pt(180, 320), stated: pt(176, 320), err: ErrSize},
		"too wide":                 {size: pt(2560, 48), stated: pt(512, 48), want: pt(2560, 48)},
		"too high":                 {size: pt(48, 2160), stated: pt(48, 112), want: pt(48, 2160)},
		"wrapped to nothing":       {size: pt(2048, 48), stated: pt(0, 48), want: pt(2048, 48)},
		"too wide or too high":     {size: pt(2096, 48), stated: pt(48, 48), err: ErrSize},
		"the description tells":    {size: pt(2096, 48), stated: pt(48, 48), announced: pt(2096, 48), want: pt(2096, 48)},
		"a description that lies":  {size: pt(2560, 48), announced: pt(1920, 48), err: ErrSize},
		"smaller than it is given": {size: pt(64, 48), stated: pt(64, 64), err: ErrShort},
	} {
		sizer := Sizer{Announced: c.announced}
		for range 2 { // the second time from memory
			picture := encode(c.size, c.stated)
			err := sizer.Correct(picture)
			config, _ := jpeg.DecodeConfig(bytes.NewReader(picture))
			if !errors.Is(err, c.err) || err == nil && pt(config.Width, config.Height) != c.want {
				t.Errorf("%s: got %dx%d, and %v", name, config.Width, config.Height, err)
			}
		}
	}
}

func TestAPictureThatGrowsByAWrapIsCountedAgain(t *testing.T) {
	var sizer Sizer
	for _, width := range []int{64, 2112} {
		picture := encode(image.Pt(width, 32), image.Pt(64, 32))
		err := sizer.Correct(picture)
		if config, _ := jpeg.DecodeConfig(bytes.NewReader(picture)); err != nil || config.Width != width {
			t.Errorf("got a width of %d for %d, and %v", config.Width, width, err)
		}
	}
}

func FuzzSizer(f *testing.F) {
	f.Add(encode(image.Pt(32, 16), image.Pt(32, 16)), 0, 0)
	f.Add(encode(image.Pt(32, 16), image.Point{}), 32, 16)
	f.Fuzz(func(t *testing.T, picture []byte, width, height int) {
		before, sizer := slices.Clone(picture), Sizer{Announced: image.Pt(width, height)}
		if err := sizer.Correct(picture); err != nil && !bytes.Equal(picture, before) {
			t.Errorf("it has changed a picture that it refuses: %v", err)
		}
	})
}
