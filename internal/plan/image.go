package plan

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/x448/float16"

	"github.com/streamd-io/streamd/tensor"
)

// MaxFloat16 is where a cast to float16 saturates.
const MaxFloat16 = 65504

// Image describes a dense tensor that holds one picture.
type Image struct {
	Width, Height int
	DType         tensor.DType
	Planar        bool // channels first
}

// Bytes returns the size of the tensor's data.
func (m Image) Bytes() int { return m.Width * m.Height * Channels * m.DType.Size() }

// Shape returns the tensor's shape as a batch of one.
func (m Image) Shape() []int {
	if m.Planar {
		return []int{1, Channels, m.Height, m.Width}
	}
	return []int{1, m.Height, m.Width, Channels}
}

// Layout names the order of the axes.
func (m Image) Layout() string {
	if m.Planar {
		return "nchw"
	}
	return "nhwc"
}

func (m Image) String() string {
	s := m.Shape()
	return fmt.Sprintf("%s[%d,%d,%d,%d] %s", m.DType, s[0], s[1], s[2], s[3], m.Layout())
}

// Source describes the tensor as the input of a pass.
func (m Image) Source() Source {
	size := m.DType.Size()
	source := Source{DType: m.DType, Format: tensor.Format{Width: m.Width, Height: m.Height, Depth: 8 * size}}
	for c := range source.Components {
		source.Components[c] = tensor.Component{Offset: c * size, Step: Channels * size}
		if m.Planar {
			source.Components[c] = tensor.Component{Plane: c, Step: size}
		}
	}
	return source
}

// Strides returns the bytes from one row to the next, and from one plane to the next if there are several.
func (m Image) Strides() (row, plane int) {
	if m.Planar {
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

// Store writes a picture, whose values the tensor's type can hold, into the tensor's data.
func (m Image) Store(data []byte, picture Picture) {
	source, planes := m.Source(), m.Planes(data)
	for y := range m.Height {
		for x := range m.Width {
			for c, value := range picture(x, y) {
				switch at := source.sample(&planes, c, x, y); m.DType {
				case tensor.Uint8:
					at[0] = uint8(value)
				case tensor.Float16:
					binary.LittleEndian.PutUint16(at, float16.Fromfloat32(float32(value)).Bits())
				default:
					binary.LittleEndian.PutUint32(at, math.Float32bits(float32(value)))
				}
			}
		}
	}
}
