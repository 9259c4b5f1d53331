package plan

import "github.com/streamd-io/streamd/tensor"

// Source describes what a pass reads: a frame, or the tensor from the pass before.
type Source struct {
	tensor.Format
	DType tensor.DType // of a stored sample
}

// FrameSource describes a frame as the input of a pass.
func FrameSource(format tensor.Format) Source {
	if format.Depth > 8 {
		return Source{format, tensor.Uint16}
	}
	return Source{format, tensor.Uint8}
}

// ValueType returns the type of a pixel's values once its colour is converted.
func (s *Source) ValueType() tensor.DType {
	if s.Model != tensor.RGB {
		return tensor.Uint8
	}
	return s.DType
}

// Extent returns the part of a plane that holds samples, which is nothing for an unused plane.
func (s *Source) Extent(plane int) (rowBytes, rows int) {
	for _, c := range s.Components {
		if c.Plane == plane {
			rowBytes = max(rowBytes, c.Offset+((s.Width-1)>>c.ShiftX)*c.Step+s.DType.Size())
			rows = max(rows, (s.Height-1)>>c.ShiftY+1)
		}
	}
	return rowBytes, rows
}

// Picture returns the upright picture of the samples in planes, with no colour conversion.
func (s Source) Picture(planes *[3]tensor.Plane) Picture {
	return func(x, y int) (pixel [Channels]float64) {
		if s.Orientation.Transpose {
			x, y = y, x
		}
		if s.Orientation.FlipX {
			x = s.Width - 1 - x
		}
		if s.Orientation.FlipY {
			y = s.Height - 1 - y
		}
		for c := range pixel {
			pixel[c] = Load(s.sample(planes, c, x, y), s.DType)
			if s.DType == tensor.Uint16 {
				pixel[c] = float64(int(pixel[c]) >> s.Shift & (1<<s.Depth - 1))
			}
		}
		return pixel
	}
}

func (s *Source) sample(planes *[3]tensor.Plane, component, x, y int) []byte {
	c := &s.Components[component]
	plane := &planes[c.Plane]
	return plane.Data[(y>>c.ShiftY)*plane.Stride+c.Offset+(x>>c.ShiftX)*c.Step:]
}
