package plantest

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// geometry has stages that work in any order, and leave room for any of the cuts.
var geometry = []string{
	"resize: {width: 131, height: 90}", "resize: {width: 70, height: 101, antialias: true}",
	"resize: {width: 64, height: 64, filter: area}",
	"resize: {width: 150, height: 150, filter: bicubic}", "letterbox: {width: 141, height: 120, fill: 0}",
	"letterbox: {width: 120, height: 141, fill: 0, center: false}", "flip: horizontal", "flip: vertical", "random_flip",
	"affine: {angle: 70, translate: [3, -2], shear: 10}",
	"affine: {matrix: [0.9, 0.2, -3, -0.1, 1.1, 4], width: 120, height: 110}",
	"random_affine: {degrees: 180, translate: 0.05, scale: [0.9, 1.2], shear: [-9, 9, -9, 9]}",
	"random_resized_crop: {width: 99, height: 80, scale: [0.7, 1]}", "layout: nchw",
	"random_short_side: {range: [70, 110]}, random_crop: {width: 68, height: 66}",
	"random_crop: {width: 90, height: 95, padding: [3, 9], pad_if_needed: true}",
}

var cuts = []string{
	"crop: {x: 3, y: 7, width: 57, height: 53}", "center_crop: {width: 59, height: 60}",
	"tile: {columns: 2, rows: 2, overlap: 0.7}",
	"regions: {a: {x: 1, width: 60, height: 60}, b: {y: 4, width: 60, height: 60}}", "layout: nhwc",
}

// checkMarkers draws a spot in a frame, and finds it again through each row's ToSource.
func checkMarkers(t *testing.T, executor plan.Executor, chains int) {
	found := 0
	for seed := range chains {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		format := Format("gray", 80+r.IntN(9), 70+r.IntN(9))
		format.FullRange, format.Orientation = true, randomOrientation(r)
		in, x, y := spot(r, format)
		stages := []string{pick(r, geometry...), pick(r, cuts...), pick(r, geometry...), pick(r, geometry...)}
		chain := "[" + strings.Join(stages, ", ") + "]"
		bound := Bind(t, chain, format, pick(r, false, true))
		out, image := Execute(t, executor, bound, in), bound.Output()
		for i, row := range bound.Rows {
			planes, m := image.Planes(out[i*image.Bytes():]), row.ToSource
			u, v, mass := centroid(image, image.Source().Picture(&planes))
			// A spot that was cut has moved.
			if math.Abs(mass*math.Abs(m[0]*m[4]-m[1]*m[3])/spotMass-1) > 0.015 {
				continue
			}
			found++
			if math.Hypot(m[0]*u+m[1]*v+m[2]-x, m[3]*u+m[4]*v+m[5]-y) > 0.15 {
				t.Errorf("%s on %+v: the spot at (%.2f, %.2f) is at (%.2f, %.2f) in row %d, whose ToSource is %.3f",
					chain, format, x, y, u, v, i, m)
			}
		}
	}
	if found < chains/2 {
		t.Errorf("the spot was whole in only %d rows of %d chains", found, chains)
	}
}

const (
	spotPeak, spotSigma = 230, 2.5
	spotMass            = 2 * math.Pi * spotSigma * spotSigma * spotPeak
)

// spot returns a grey frame with a soft spot near its middle, and where that is once it is upright.
func spot(r *rand.Rand, format tensor.Format) (in [3]tensor.Plane, x, y float64) {
	x, y = 32+10*r.Float64(), 30+10*r.Float64()
	in[0] = tensor.Plane{Data: make([]byte, format.Width*format.Height), Stride: format.Width}
	for i := range in[0].Data {
		distance := math.Hypot(float64(i%format.Width)+0.5-x, float64(i/format.Width)+0.5-y) / spotSigma
		in[0].Data[i] = byte(math.Round(spotPeak * math.Exp(-distance*distance/2)))
	}
	width, height := format.Upright()
	x, y, _ = centroid(plan.Image{Width: width, Height: height}, plan.FrameSource(format).Picture(&in))
	return in, x, y
}

func centroid(image plan.Image, picture plan.Picture) (x, y, mass float64) {
	for row := range image.Height {
		for column := range image.Width {
			value := picture(column, row)[0]
			x, y, mass = x+value*(float64(column)+0.5), y+value*(float64(row)+0.5), mass+value
		}
	}
	return x / mass, y / mass, mass
}
