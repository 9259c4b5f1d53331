package tensor

import "time"

// MaxSide is the greatest width or height of a frame or of an image tensor.
const MaxSide = 16384

// Frame is one decoded picture. Its planes belong to the decoder and are valid until Release.
type Frame struct {
	Format  Format
	Planes  [3]Plane
	Index   int64         // place in display order, skipped frames included
	PTS     time.Duration // the source's own time
	Arrival time.Time
	// CameraTime is when the camera says that it took the frame, or zero.
	CameraTime time.Time
	// Damaged marks a picture that has errors, or was predicted from one that is damaged or missing.
	Damaged bool
	// Swscale converts the picture as FFmpeg does. It is nil if the planes hold RGB just as it was decoded.
	Swscale Swscaler
	// Release gives the planes back. Call it once.
	Release func()
}

// Plane is a block of rows that start Stride bytes apart.
type Plane struct {
	Data   []byte
	Stride int
	// Device is the block's address if it is in a GPU's memory, and then there is no Data.
	Device uintptr
}

// Format says where a frame's samples lie and what they mean. Formats compare with ==.
type Format struct {
	Width, Height int // as stored, before Orientation
	Model         Model
	// Components are Y, U, V or R, G, B. U and V have the same Step and shifts. A grey format repeats its only one.
	Components [3]Component
	// Depth is the bits in a sample. Above 8, a sample is a little-endian word with Shift unused low bits.
	Depth, Shift int
	Matrix       Matrix
	FullRange    bool
	Orientation  Orientation
	// PixelAspect is a stored pixel's width over its height, if it is tagged as other than square.
	PixelAspect float64
}

// Model is what a format's components stand for.
type Model uint8

// The colour models.
const (
	RGB Model = iota
	YUV
	Gray
)

// Component places the sample for pixel (x, y) at byte Offset + (x>>ShiftX)·Step of row y>>ShiftY of a plane.
type Component struct {
	Plane, Offset, Step int
	ShiftX, ShiftY      int
}

// Matrix gives the weights of red and blue in luma. The zero Matrix is an untagged one.
type Matrix struct{ Kr, Kb float64 }

// The matrices of ITU-R BT.601, BT.709 and BT.2020.
var (
	BT601  = Matrix{Kr: 0.299, Kb: 0.114}
	BT709  = Matrix{Kr: 0.2126, Kb: 0.0722}
	BT2020 = Matrix{Kr: 0.2627, Kb: 0.0593}
)

// Orientation turns a stored picture upright: first the flips, then the transposition.
type Orientation struct{ FlipX, FlipY, Transpose bool }

// Upright returns the size of the picture once it is turned upright.
func (f Format) Upright() (width, height int) {
	if f.Orientation.Transpose {
		return f.Height, f.Width
	}
	return f.Width, f.Height
}
