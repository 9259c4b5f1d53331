package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/tensor"
)

// Image describes a dense tensor that holds one picture, or a clip of them. Passes read and write only pictures.
type Image struct {
	Width, Height int
	Channels      int // 3 or 1
	DType         tensor.DType
	Planar        bool // channels first
	Frames        int  // of a clip, and 0 for a picture
	TimeFirst     bool // a clip's frames come before its channels
}

// Bytes returns the size of the tensor's data.
func (m Image) Bytes() int { return max(m.Frames, 1) * m.pictureBytes() }

func (m Image) pictureBytes() int { return m.Width * m.Height * m.Channels * m.DType.Size() }

// Shape returns the shape of a batch of such tensors.
func (m Image) Shape(rows int) []int {
	shape := []int{rows, m.Height, m.Width, m.Channels}
	if m.Planar {
		shape = []int{rows, m.Channels, m.Height, m.Width}
	}
	if m.Frames > 0 {
		return slices.Insert(shape, m.timeAxis(), m.Frames)
	}
	return shape
}

// Layout names the order of the axes.
func (m Image) Layout() string {
	layout := "nhwc"
	if m.Planar {
		layout = "nchw"
	}
	if m.Frames > 0 {
		return layout[:m.timeAxis()] + "t" + layout[m.timeAxis():]
	}
	return layout
}

// Describe gives the type, shape and layout of a batch of such tensors.
func (m Image) Describe(rows int) string {
	return fmt.Sprintf("%s%s %s", m.DType, ShapeText(m.Shape(rows)), m.Layout())
}

// ShapeText is like [1,3,640,640].
func ShapeText(shape []int) string { return strings.ReplaceAll(fmt.Sprint(shape), " ", ",") }

// Interleaved reports whether other values lie between those of a channel.
func (m Image) Interleaved() bool { return !m.Planar && m.Channels > 1 }

// Source describes the tensor as the input of a pass.
func (m Image) Source() Source {
	size := m.DType.Size()
	source := Source{DType: m.DType, Format: tensor.Format{Width: m.Width, Height: m.Height, Depth: 8 * size}}
	for c := range source.Components {
		source.Components[c] = tensor.Component{Plane: c % m.Channels, Step: size}
		if m.Interleaved() {
			source.Components[c] = tensor.Component{Offset: c * size, Step: Channels * size}
		}
	}
	return source
}

// Strides returns the bytes from one row to the next, and from one plane to the next if there are several.
func (m Image) Strides() (row, plane int) {
	if m.Planar && m.Channels > 1 {
		return m.Width * m.DType.Size(), m.Bytes() / Channels
	}
	return m.Bytes() / m.Height, 0
}

// Planes splits the tensor's data into the planes that Source speaks of.
func (m Image) Planes(data []byte) (planes [3]tensor.Plane) {
	row, plane := m.Strides()
	for c := range planes {
		planes[c] = tensor.Plane{Data: data[c*plane:][:row*m.Height], Stride: row}
	}
	return planes
}

// Store writes a picture into the tensor's data.
func (m Image) Store(data []byte, picture Picture) {
	source, planes := m.Source(), m.Planes(data)
	for y := range m.Height {
		for x := range m.Width {
			pixel := picture(x, y)
			for c := range m.Channels {
				store(source.sample(&planes, c, x, y), m.DType, pixel[c])
			}
		}
	}
}
