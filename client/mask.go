package client

import (
	"errors"
	"image"

	"github.com/streamd-io/streamd/internal/runs"
	"github.com/streamd-io/streamd/tensor"
)

// Mask decodes its mask at the frame's size. The object's pixels are 255, and the others 0.
func (d Detection) Mask() (*image.Alpha, error) {
	lengths, err := tensor.Values[int32](d.Tensor("masks"))
	if err != nil {
		return nil, errors.New("the detection has no mask")
	}
	spans, err := runs.Spans(lengths, d.more.frame)
	if err != nil {
		return nil, err
	}
	mask := image.NewAlpha(image.Rectangle{Max: d.more.frame})
	for span := range spans {
		for y := span.Top; y < span.Bottom; y++ {
			mask.Pix[y*mask.Stride+span.X] = 255
		}
	}
	return mask, nil
}
