package stages

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/streamd-io/streamd/internal/plan"
)

type randomResizedCrop struct {
	Width     int       `key:"width,required" range:"1 16384" doc:"The width of the result."`
	Height    int       `key:"height,required" range:"1 16384" doc:"The height of the result."`
	Scale     []float64 `key:"scale" count:"2" range:"0 1" doc:"The crop's least and greatest share of the image's area."`
	Ratio     []float64 `key:"ratio" count:"2" range:"0.001 1000" doc:"The crop's least and greatest width over height."`
	Filter    string    `key:"filter" enum:"nearest bilinear bicubic area" doc:"As in resize."`
	Antialias bool      `key:"antialias" doc:"As in resize."`
}

func newRandomResizedCrop() stage {
	scale, ratio := []float64{0.08, 1}, []float64{3. / 4, 4. / 3}
	return &randomResizedCrop{Scale: scale, Ratio: ratio, Filter: bilinear, Antialias: true}
}

func (*randomResizedCrop) meaning() string {
	return "Crops at random and resizes, as torchvision's `RandomResizedCrop`. " +
		"It records the crop's `x`, `y`, `width` and `height`."
}

func (s *randomResizedCrop) resize() *resize {
	return &resize{Width: s.Width, Height: s.Height, Filter: s.Filter, Antialias: s.Antialias}
}

func (s *randomResizedCrop) fuses(p *pass) bool { return s.resize().fuses(p) }

func (s *randomResizedCrop) draw(r *rand.Rand, p *pass) ([]formula, map[string]any, error) {
	scale, scaleErr := readInterval("scale", s.Scale, 1)
	ratio, ratioErr := readInterval("ratio", s.Ratio, 1)
	c := drawCrop(r, p.Out, scale, ratio)
	drawn := map[string]any{"x": c.X, "y": c.Y, "width": c.Width, "height": c.Height}
	return []formula{c, s.resize()}, drawn, cmp.Or(scaleErr, ratioErr)
}

// drawSides returns those of a rectangle with a share of the image's area. The ratio is of the first to the second.
func drawSides(r *rand.Rand, in plan.Image, scale, ratio interval) (first, second int) {
	area := float64(in.Width*in.Height) * scale.draw(r)
	shape := math.Exp(interval{math.Log(ratio.low), math.Log(ratio.high)}.draw(r))
	return wholeSide(math.Sqrt(area * shape)), wholeSide(math.Sqrt(area / shape))
}

func wholeSide(side float64) int { return int(math.RoundToEven(side)) }

// drawCrop tries ten times for a crop that fits, and then takes the largest middle one whose shape is allowed.
func drawCrop(r *rand.Rand, in plan.Image, scale, ratio interval) *crop {
	for range 10 {
		width, height := drawSides(r, in, scale, ratio)
		if min(width, height) > 0 && width <= in.Width && height <= in.Height {
			return &crop{r.IntN(in.Width - width + 1), r.IntN(in.Height - height + 1), width, height}
		}
	}
	width := min(in.Width, max(wholeSide(float64(in.Height)*ratio.high), 1))
	height := min(in.Height, max(wholeSide(float64(in.Width)/ratio.low), 1))
	return &crop{(in.Width - width) / 2, (in.Height - height) / 2, width, height}
}
