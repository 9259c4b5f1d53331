// Package plan is what the stage compiler hands to an executor.
package plan

import (
	"image"

	"github.com/streamd-io/streamd/tensor"
)

// Channels is the number of channels in every image.
const Channels = 3

// Plan is a pipeline bound to one frame format.
type Plan struct {
	Format   tensor.Format
	Passes   []Pass
	Color    string // the result's channel order
	ToSource [6]float64
}

// Output describes the result.
func (p *Plan) Output() Image { return p.Passes[len(p.Passes)-1].Out }

// Pass reads an image once and writes one once. For each pixel of Content it
//
//  1. reads the four nearest pixels of In, turned upright, and converts each by Color;
//  2. blends them, and rounds if In holds integers.
//
// Every other pixel starts as Fill. Each value then becomes value·Scale + Offset and is cast to
// Out's type, truncating to integers and saturating.
type Pass struct {
	Stages        []string
	In            Source
	Color         Color
	Content       image.Rectangle
	Fill          float32
	Scale, Offset [Channels]float32
	Out           Image
	// Reference defines the result. It evaluates the stages' own formulas, and none of the fields above.
	Reference func(in *[3]tensor.Plane) Picture
}

// Picture gives the values of a pixel.
type Picture func(x, y int) [Channels]float64

// Color turns the samples (a, b, c) of a YUV or grey source into three values, each then clamped
// to 0..255 and rounded. With y = a·Luma + Bias, and u and v the distances of b and c from mid-range:
//
//	y + v·FirstV,  y + u·MiddleU + v·MiddleV,  y + u·LastU
type Color struct {
	Luma, Bias                      float64
	FirstV, MiddleU, MiddleV, LastU float64
}

// Tap says which two samples along an axis make an output sample, and the weight of the second.
type Tap struct {
	First, Second int
	Weight        float64
}

// BilinearTap returns the tap for sample i when an axis goes from in samples to out: half-pixel
// centres, edges replicated. Integers keep it exact, so a weight of 0 really is 0.
func BilinearTap(i, in, out int) Tap {
	position := min(max((2*i+1)*in-out, 0), 2*out*(in-1))
	first, remainder := position/(2*out), position%(2*out)
	return Tap{First: first, Second: first + min(remainder, 1), Weight: float64(remainder) / float64(2*out)}
}
