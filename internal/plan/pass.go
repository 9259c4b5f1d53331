package plan

import (
	"image"
	"slices"
	"structs"

	"github.com/streamd-io/streamd/tensor"
)

// Channels is the number of values in a pixel. An image with one channel reads as three that are equal.
const Channels = 3

// Pass reads an image once and writes one once. For each pixel of Content it
//
//  1. reads pixels of In and converts each by Color;
//  2. samples those by Warp, if there is one;
//  3. blends those by Columns and Rows.
//
// Every other pixel starts as Fill. Each pixel then goes through Ops. Last, each value becomes
// value·Scale + Offset and is cast to Out's type, truncating to integers and saturating.
type Pass struct {
	Stages []string
	// Parent is the pass of the step before whose result is In. Start is where Out lies in this step's result.
	Parent, Start int

	In      Source   // its orientation is already part of what follows
	Swscale *Swscale // makes In of the frame, if it is set
	Color   Color
	Warp    *Warp
	// Columns and Rows run along the axes of what they read. With Transpose, Columns gives Content's rows.
	Columns, Rows Taps
	Transpose     bool
	// Rounds clamps blended values to In's ValueType and rounds them.
	Rounds  bool
	Content image.Rectangle
	Fill    float32

	Ops           []Op
	Scale, Offset [Channels]float64
	// Doubles applies Scale and Offset in float64, not float32. Floor, which needs it, rounds down before the cast.
	Doubles, Floor bool
	Out            Image
	// Patches replace parts of the result after all that.
	Patches []Patch

	// Transposition, if set, is all that the pass does.
	Transposition *Transposition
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
	// Floors rounds y and each product down before they are added. It is for 8-bit samples, and swscale's weights.
	Floors bool
}

// Warp samples an image along a slanted grid. Integers are rounded.
type Warp struct {
	// Matrix [a b c d e f] puts pixel (x, y) at (ax+by+c, dx+ey+f) of the stored image, whose pixels are at whole numbers.
	Matrix [6]float64
	// Nearest takes the pixel at that place rounded down, and does not blend the four around it.
	Nearest bool
	// Fill is read outside Bounds.
	Bounds image.Rectangle
	Fill   float32
}

// Taps resample one axis. Result i is the sum of the Count samples from First[i] on, each times its
// weight from Weights[i·Count:]. All of them exist. With a Count of 1, samples only move.
type Taps struct {
	Count   int
	First   []int32
	Weights []float32
}

// Op changes a pixel's values, in float32. Multiplications and additions are fused only where it says so.
// The kernels read it as it lies in memory, so their headers repeat its fields.
type Op struct {
	_    structs.HostLayout
	Kind OpKind
	// Matrix is for Mix. Each row is three weights and an offset, to which the products are added in turn, fused.
	Matrix [Channels][Channels + 1]float32
	// Factor, Top and Whole are for the blends. With Whole, the grey and the result are rounded down.
	Factor, Top float32
	Whole       bool
}

//go:generate go run ./codegen

// OpKind says what an Op does. `make generate` gives these numbers to the kernels.
type OpKind int32

// A blend makes each value other·(1−Factor) + value·Factor, the first product fused, and clamps it to 0..Top.
const (
	Mix OpKind = iota
	Round
	ToHSV
	FromHSV
	BlendWithBlack
	BlendWithGray
	// BlendWithMean takes the mean grey of all of Content, which costs a sweep of its own. A pass has at most one.
	BlendWithMean
)

// GrayWeights are those of red, green and blue in grey.
var GrayWeights = [Channels]float64{0.2989, 0.587, 0.114}

// Measured returns how many ops come before the one that needs a mean, or -1 if none does.
func (p *Pass) Measured() int {
	return slices.IndexFunc(p.Ops, func(op Op) bool { return op.Kind == BlendWithMean })
}
