package stages

import (
	"cmp"
	"errors"
	"image"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

// tieBreak sends a place that is half-way between two pixels to the later one, however it was rounded on the way.
const tieBreak = 1e-6

// warping holds the parameters that affine and random_affine share.
type warping struct {
	Filter string  `key:"filter" enum:"nearest bilinear" doc:"How the image is sampled."`
	Fill   float64 `key:"fill" range:"-65535 65535" doc:"The value outside the image, in its own units."`
}

func (*warping) fuses(p *pass) bool { return p.canWarp() }

type affine struct {
	Angle     *float64  `key:"angle" range:"-36000 36000" doc:"Degrees clockwise about the centre."`
	Translate []float64 `key:"translate" count:"2" range:"-1e6 1e6" doc:"Pixels to the right and down."`
	Scale     *float64  `key:"scale" range:"0.001 1000" doc:"The enlargement."`
	Shear     []float64 `key:"shear" count:"1 2" range:"-89 89" doc:"Degrees along x, and along y."`
	Matrix    []float64 `key:"matrix" count:"6" range:"-1e6 1e6" doc:"Instead of those four: [a, b, c, d, e, f] takes the pixel (x, y) to (ax+by+c, dx+ey+f)."`
	Width     int       `key:"width" range:"1 16384" doc:"With matrix: the width of the result, if not the image's."`
	Height    int       `key:"height" range:"1 16384" doc:"With matrix: the height of the result, if not the image's."`
	warping
}

func (*affine) meaning() string {
	return "Turns, moves, scales and shears, as torchvision's `affine` or, with `matrix`, as OpenCV's `warpAffine`."
}

func (s *affine) size(in plan.Image) image.Point {
	return image.Pt(cmp.Or(s.Width, in.Width), cmp.Or(s.Height, in.Height))
}

// back returns the way from a pixel of the result to its place in the image.
func (s *affine) back(in plan.Image) transform {
	if m := s.Matrix; m != nil {
		return plan.Invert(transform(m))
	}
	var translate, shear [2]float64
	copy(translate[:], s.Translate)
	copy(shear[:], s.Shear)
	const degree = math.Pi / 180
	t, sx, sy := *cmp.Or(s.Angle, new(0.0))*degree, shear[0]*degree, shear[1]*degree
	a, c := math.Cos(t-sy)/math.Cos(sy), math.Sin(t-sy)/math.Cos(sy)
	b, d := -a*math.Tan(sx)-math.Sin(t), -c*math.Tan(sx)+math.Cos(t)
	scale := *cmp.Or(s.Scale, new(1.0))
	x, y := float64(in.Width-1)/2, float64(in.Height-1)/2
	turn := transform{d / scale, -b / scale, 0, -c / scale, a / scale, 0}
	return compose(shift(x, y), turn, shift(-x-translate[0], -y-translate[1]))
}

func (s *affine) lower(p *pass) error {
	back := s.back(p.Out)
	const most = 1e7 // beyond this, float64 no longer finds a pixel
	switch {
	case s.Matrix != nil && (s.Angle != nil || s.Translate != nil || s.Scale != nil || s.Shear != nil):
		return errors.New("give either matrix, or angle, translate, scale and shear")
	case s.Matrix == nil && s.Width+s.Height > 0:
		return errors.New("width and height go with matrix; add a crop or a resize instead")
	case !(max(math.Abs(back[0]), math.Abs(back[1]), math.Abs(back[3]), math.Abs(back[4])) < most):
		return errors.New("it flattens the image into a line; in a matrix, a·e − b·d may not be 0")
	}
	fill, err := fillValue(s.Fill, p.Out.DType)
	p.warp(back, s.size(p.Out), s.Filter == nearest, fill)
	p.sizeIsMadeUp = p.sizeIsMadeUp && s.Width*s.Height == 0
	return err
}

func (s *affine) reference(in input, picture plan.Picture) plan.Picture {
	m, fill := s.back(in.Image), plan.Cast(s.Fill, in.DType)
	read := func(x, y float64) pixel {
		if x < 0 || y < 0 || x >= float64(in.Width) || y >= float64(in.Height) {
			return pixel{fill, fill, fill}
		}
		return picture(int(x), int(y))
	}
	return func(column, row int) (sum pixel) {
		x, y := m[0]*float64(column)+m[1]*float64(row)+m[2], m[3]*float64(column)+m[4]*float64(row)+m[5]
		if s.Filter == nearest {
			return read(math.Floor(x+0.5+tieBreak), math.Floor(y+0.5+tieBreak))
		}
		for _, top := range [...]float64{math.Floor(y), math.Floor(y) + 1} {
			for _, left := range [...]float64{math.Floor(x), math.Floor(x) + 1} {
				for c, value := range read(left, top) {
					sum[c] += value * (1 - math.Abs(x-left)) * (1 - math.Abs(y-top))
				}
			}
		}
		return round(sum, in.DType)
	}
}
