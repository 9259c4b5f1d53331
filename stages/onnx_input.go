package stages

import (
	"strings"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/plan"
)

// InputOf returns the image that a model takes, and its layout. An extent of 0 is any.
func InputOf(file *onnxfile.Model) (image plan.Image, layout string) {
	want := wantedBy(file.Input, layoutsByRank[len(file.Input.Axes)][0], plan.Channels)
	return plan.Image{
		Width: want.width, Height: want.height, Channels: want.channels, Frames: want.frames, DType: want.dtype,
		Planar: !strings.HasSuffix(want.layout, "c"), TimeFirst: strings.HasPrefix(want.layout, "nt"),
	}, want.layout
}
