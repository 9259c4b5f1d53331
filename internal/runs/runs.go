// Package runs reads masks in COCO's uncompressed run lengths: column by column, starting with a run of zeros.
package runs

import (
	"fmt"
	"image"
	"iter"
)

// maxPixels bounds the memory that a message can make a reader take for one mask.
const maxPixels = 1 << 28

// Span is the pixels of a column from Top up to Bottom, which is not among them.
type Span struct{ X, Top, Bottom int }

// Spans yields a mask's pixels, if its lengths add up to the frame.
func Spans(lengths []int32, frame image.Point) (iter.Seq[Span], error) {
	if frame.X < 1 || frame.Y < 1 || frame.X > maxPixels/frame.Y {
		return nil, fmt.Errorf("a mask has 1 to %d pixels, and the frame is %d×%d", maxPixels, frame.X, frame.Y)
	}
	total, isNegative := int64(0), false
	for _, length := range lengths {
		total += int64(length)
		isNegative = isNegative || length < 0
	}
	if isNegative || total != int64(frame.X*frame.Y) {
		return nil, fmt.Errorf("the mask's run lengths do not add up to the frame's %d×%d pixels", frame.X, frame.Y)
	}
	return func(yield func(Span) bool) {
		at := 0
		for i, length := range lengths {
			end := at + int(length)
			for i%2 == 1 && at < end {
				span := Span{X: at / frame.Y, Top: at % frame.Y}
				span.Bottom = min(span.Top+end-at, frame.Y)
				if !yield(span) {
					return
				}
				at += span.Bottom - span.Top
			}
			at = end
		}
	}, nil
}
