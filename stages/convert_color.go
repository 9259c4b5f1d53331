package stages

import (
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

const (
	rgb  = "rgb"
	bgr  = "bgr"
	gray = "gray"
	hsv  = "hsv"
)

type convertColor struct {
	To string `key:"to,required,bare" enum:"rgb bgr gray yuv hsv yiq" doc:"gray leaves one channel. yuv, hsv and yiq need floats, with RGB from 0 to 1."`
}

func (*convertColor) meaning() string {
	return "Converts from the image's current colour space. Grey is `0.2989 R + 0.587 G + 0.114 B`. " +
		"YUV, HSV and YIQ are TensorFlow's analogue forms, not video's YCbCr, and the way back is not clamped."
}

var luma = pixel{0.299, 0.587, 0.114}

// fromRGB has the linear colour spaces.
var fromRGB = map[string]matrix{
	rgb:   diagonal(1, 1, 1),
	bgr:   {{0, 0, 1}, {0, 1, 0}, {1, 0, 0}},
	gray:  {plan.GrayWeights, plan.GrayWeights, plan.GrayWeights},
	"yuv": {luma, {-0.14714119, -0.28886916, 0.43601035}, {0.61497538, -0.51496512, -0.10001026}},
	"yiq": {luma, {0.59590059, -0.27455667, -0.32134392}, {0.2115, -0.52273617, 0.31119955}},
}

func toRGB(space string) matrix {
	if space == gray { // its one channel reads as three
		return fromRGB[rgb]
	}
	m := fromRGB[space]
	var inverse matrix
	cofactor := func(i, j int) float64 {
		return m[(i+1)%3][(j+1)%3]*m[(i+2)%3][(j+2)%3] - m[(i+1)%3][(j+2)%3]*m[(i+2)%3][(j+1)%3]
	}
	det := m[0][0]*cofactor(0, 0) + m[0][1]*cofactor(0, 1) + m[0][2]*cofactor(0, 2)
	for i := range inverse {
		for j := range inverse[i] {
			inverse[i][j] = cofactor(j, i) / det
		}
	}
	return inverse
}

func (m *matrix) times(values pixel) (product pixel) {
	for row := range m {
		product[row] = m[row][0]*values[0] + m[row][1]*values[1] + m[row][2]*values[2]
	}
	return product
}

// isVisible reports whether a space's channels are the primaries, so that integers can hold it.
func isVisible(space string) bool { return space == rgb || space == bgr || space == gray }

func (s *convertColor) fuses(p *pass) bool {
	onlyMoves := isVisible(p.color) && (s.To == rgb || s.To == bgr) && !p.hasOps
	return !p.sealed || onlyMoves
}

func (s *convertColor) lower(p *pass) error {
	if s.To == p.color {
		return nil
	}
	if !isVisible(s.To) || !isVisible(p.color) {
		if err := needFloats(p.Out.DType); err != nil {
			return err
		}
		if isVisible(p.color) && math.Abs(p.black)+math.Abs(p.white-1) > 0.01 {
			p.advise("convert_color expects RGB from 0 to 1, not %.3g to %.3g; "+
				"use to_dtype with scale: true, and normalize afterwards", p.black, p.white)
		}
	}
	switch p.color {
	case rgb, gray:
	case bgr:
		p.swapChannels()
	case hsv:
		p.addOp(plan.Op{Kind: plan.FromHSV})
	default:
		p.mix(toRGB(p.color), pixel{})
	}
	switch s.To {
	case rgb:
	case bgr:
		p.swapChannels()
	case hsv:
		p.addOp(plan.Op{Kind: plan.ToHSV})
	default:
		p.mix(fromRGB[s.To], pixel{})
	}
	p.color, p.Out.Channels = s.To, plan.Channels
	if s.To == gray {
		p.Out.Channels = 1
		if !plan.IsFloat(p.Out.DType) {
			p.addOp(plan.Op{Kind: plan.Round})
		}
	}
	return nil
}

func (s *convertColor) reference(in input, picture plan.Picture) plan.Picture {
	if s.To == in.color {
		return picture
	}
	there, back := fromRGB[s.To], toRGB(in.color)
	return func(x, y int) pixel {
		v := picture(x, y)
		if in.color == hsv {
			v[0], v[1], v[2] = fromHSV(v[0], v[1], v[2])
		} else {
			v = back.times(v)
		}
		if s.To == hsv {
			v[0], v[1], v[2] = toHSV(v[0], v[1], v[2])
		} else {
			v = there.times(v)
		}
		return round(v, in.DType)
	}
}
