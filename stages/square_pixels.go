package stages

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// WithSquarePixels returns the pipeline with a stretch at its start, for stored pixels that are so many times as wide
// as they are high. With 0, each frame's tag says that.
func (p *Pipeline) WithSquarePixels(aspect float64) *Pipeline {
	stretched := *p
	stretch := entry{&squarePixels{aspect}, "pixel_aspect", p.items[0].node}
	stretched.items = slices.Insert(slices.Clone(p.items), 1, stretch)
	return &stretched
}

// squarePixels is a key of the stream and not in the table, because the streams that share a pipeline differ in it.
type squarePixels struct{ aspect float64 }

func (*squarePixels) meaning() string { return "" }

// size only ever enlarges, which loses no detail.
func (s *squarePixels) size(in plan.Image, frame tensor.Format) image.Point {
	aspect := cmp.Or(s.aspect, frame.PixelAspect, 1)
	if frame.Orientation.Transpose {
		aspect = 1 / aspect
	}
	stretch := func(length int, by float64) int { return int(math.Round(float64(length) * max(by, 1))) }
	return image.Pt(stretch(in.Width, aspect), stretch(in.Height, 1/aspect))
}

func (*squarePixels) fuses(p *pass) bool { return p.canResample(bilinearKernel) }

func (s *squarePixels) lower(p *pass) error {
	size := s.size(p.Out, p.frame)
	if max(size.X, size.Y) > tensor.MaxSide {
		return fmt.Errorf("it would make the frame %dx%d, over the limit of %d pixels a side",
			size.X, size.Y, tensor.MaxSide)
	}
	p.resample(bilinearKernel, image.Rectangle{Max: size}, size)
	return nil
}

func (s *squarePixels) reference(in input, picture plan.Picture) plan.Picture {
	return bilinearKernel.resize(in.Image, s.size(in.Image, in.frame), picture)
}
