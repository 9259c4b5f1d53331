package stages

import (
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
)

// InputOf returns the image that a model takes, and its layout. An extent of 0 is any.
func InputOf(file *onnxfile.Model) (image plan.Image, layout string) {
	want := wantedBy(file.Input, layoutsByRank[len(file.Input.Axes)][0], plan.Channels)
	return plan.Image{
		Width: want.width, Height: want.height, Channels: want.channels, Frames: want.frames, DType: want.dtype,
		Planar: !strings.HasSuffix(want.layout, "c"), TimeFirst: strings.HasPrefix(want.layout, "nt"),
	}, want.layout
}

// HasONNX reports whether a list of stages has one, without opening its file or fitting the image to it.
func HasONNX(list strict.Node, named map[string]*Pipeline) bool {
	return list.Exists() && slices.ContainsFunc(list.Items(), func(item strict.Node) bool {
		if !item.IsScalar() {
			return item.At("onnx") != item
		}
		part := named[item.Name()]
		return part != nil && slices.ContainsFunc(part.Later, func(later Named) bool { return later.Name == "onnx" })
	})
}
