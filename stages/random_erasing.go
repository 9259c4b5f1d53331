package stages

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
)

type randomErasing struct {
	P     float64   `key:"p,bare" range:"0 1" doc:"The probability."`
	Scale []float64 `key:"scale" count:"2" range:"0 1" doc:"The rectangle's least and greatest share of the image's area."`
	Ratio []float64 `key:"ratio" count:"2" range:"0.001 1000" doc:"Its least and greatest height over width."`
	Value []string  `key:"value" count:"1 3" json:"-" values:"1 or 3 numbers, or random" doc:"What it is filled with, in the image's own units: 0 if left out. random is standard normal noise, and needs floats."`

	Numbers []float64 // of Value, and none for noise
}

func newRandomErasing() stage {
	return &randomErasing{P: 0.5, Scale: []float64{0.02, 0.33}, Ratio: []float64{0.3, 3.3}, Numbers: []float64{0}}
}

func (*randomErasing) meaning() string {
	return "Fills a random rectangle in some of the samples, as torchvision's `RandomErasing`. It costs least as the " +
		"last stage. It records `erased`, and then the rectangle's `x`, `y`, `width` and `height`."
}

func (s *randomErasing) check(node strict.Node) bool {
	if s.Value != nil {
		s.Numbers = nil
	}
	if slices.Equal(s.Value, []string{"random"}) {
		return true
	}
	for _, text := range s.Value {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || !(math.Abs(number) <= math.MaxUint16) {
			node.At("value").Errorf("value must be random, or 1 or 3 numbers from -65535 to 65535")
			return false
		}
		s.Numbers = append(s.Numbers, number)
	}
	return true
}

func (*randomErasing) fuses(*pass) bool { return true }

func (s *randomErasing) checkValue(in plan.Image) error {
	if s.Numbers == nil {
		return needFloats(in.DType)
	}
	if len(s.Numbers) > in.Channels {
		return errors.New("the image has one channel here, so give one value")
	}
	for _, number := range s.Numbers {
		if low, high := plan.Limits(in.DType); !plan.IsFloat(in.DType) && plan.Cast(number, in.DType) != number {
			return fmt.Errorf("the image is %s here, so value must be a whole number from %.0f to %.0f, not %g",
				in.DType, low, high, number)
		}
	}
	return nil
}

func (s *randomErasing) draw(r *rand.Rand, p *pass) ([]formula, map[string]any, error) {
	scale, scaleErr := readInterval("scale", s.Scale, 1)
	ratio, ratioErr := readInterval("ratio", s.Ratio, 1)
	if err := cmp.Or(scaleErr, ratioErr, s.checkValue(p.Out)); err != nil {
		return nil, nil, err
	}
	p.close() // whatever is drawn, so that later stages fuse alike
	e := &erasure{}
	if r.Float64() < s.P {
		e.area = drawArea(r, p.Out, scale, ratio)
	}
	if e.area.Empty() {
		return nil, map[string]any{"erased": false}, nil
	}
	size := e.area.Size()
	if s.Numbers == nil {
		e.values = noise(r, size)
	} else {
		number := func(c int) float64 { return s.Numbers[c%len(s.Numbers)] }
		e.values, e.isPlain = func(int, int) pixel { return pixel{number(0), number(1), number(2)} }, true
	}
	drawn := map[string]any{"erased": true, "x": e.area.Min.X, "y": e.area.Min.Y, "width": size.X, "height": size.Y}
	return []formula{e}, drawn, nil
}

// drawArea tries ten times for a rectangle that is smaller than the image both ways, and then gives an empty one.
func drawArea(r *rand.Rand, in plan.Image, scale, ratio interval) image.Rectangle {
	for range 10 {
		height, width := drawSides(r, in, scale, ratio)
		if width < in.Width && height < in.Height {
			return image.Rect(0, 0, width, height).Add(image.Pt(r.IntN(in.Width-width+1), r.IntN(in.Height-height+1)))
		}
	}
	return image.Rectangle{}
}

// noise draws only once it is looked at, which a pipeline that is merely tried never does.
func noise(r *rand.Rand, size image.Point) plan.Picture {
	pixels := sync.OnceValue(func() []singles {
		all := make([]singles, size.X*size.Y)
		for i := range all {
			all[i] = singles{float32(r.NormFloat64()), float32(r.NormFloat64()), float32(r.NormFloat64())}
		}
		return all
	})
	return func(x, y int) pixel {
		v := pixels()[y*size.X+x]
		return pixel{float64(v[0]), float64(v[1]), float64(v[2])}
	}
}

// erasure is what random_erasing does to one sample.
type erasure struct {
	area    image.Rectangle
	values  plan.Picture // from the area's corner on
	isPlain bool         // they are all alike
}

func (e *erasure) lower(p *pass) error { //nolint:unparam // it is a formula
	p.erasures = append(slices.Clip(p.erasures), e)
	return nil
}

func (e *erasure) reference(in input, picture plan.Picture) plan.Picture {
	return func(x, y int) pixel {
		if image.Pt(x, y).In(e.area) {
			return round(e.values(x-e.area.Min.X, y-e.area.Min.Y), in.DType)
		}
		return picture(x, y)
	}
}

// patches returns the values as each plane of a result holds them.
func (e *erasure) patches(out plan.Image) (patches []plan.Patch) {
	part, repeats := out, 1
	part.Width, part.Height = e.area.Dx(), e.area.Dy()
	if e.isPlain {
		part.Height, repeats = 1, e.area.Dy()
	}
	data := make([]byte, part.Bytes())
	part.Store(data, e.values)
	pitch, _ := out.Strides()
	rowBytes, _ := part.Strides()
	start := e.area.Min.Y*pitch + e.area.Min.X*(pitch/out.Width)
	for plane := range slices.Chunk(data, rowBytes*part.Height) {
		patch := plan.Patch{Plane: len(patches), Start: start, RowBytes: rowBytes, Data: slices.Repeat(plane, repeats)}
		patches = append(patches, patch)
	}
	return patches
}
