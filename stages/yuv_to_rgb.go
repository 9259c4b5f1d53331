package stages

import (
	"cmp"
	"errors"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type yuvToRGB struct {
	Matrix string `key:"matrix" enum:"auto bt601 bt709 bt2020"`
	Range  string `key:"range" enum:"auto limited full"`
	Order  string `key:"order" enum:"rgb bgr"`

	format tensor.Format
}

var matrices = map[string]tensor.Matrix{"bt601": tensor.BT601, "bt709": tensor.BT709, "bt2020": tensor.BT2020}

// withFormat returns the stage for frames of a format, with the user's choices in place of its tags.
func (s yuvToRGB) withFormat(format tensor.Format) *yuvToRGB {
	format.Matrix = cmp.Or(matrices[s.Matrix], format.Matrix, tensor.BT601)
	if s.Range != "auto" {
		format.FullRange = s.Range == "full"
	}
	s.format = format
	return &s
}

// levels returns the sample value of black, and how many steps luma and chroma span.
func (s *yuvToRGB) levels() (black, lumaSpan, chromaSpan float64) {
	k := float64(int(1) << (s.format.Depth - 8))
	if s.format.FullRange {
		return 0, 256*k - 1, 256*k - 1
	}
	return 16 * k, 219 * k, 224 * k
}

func (*yuvToRGB) fuses(*pass) bool { return false }

func (s *yuvToRGB) lower(p *pass) error {
	if len(p.whole.Passes) > 0 {
		return errors.New("it must be the first stage, and come only once")
	}
	s = s.withFormat(p.In.Format)
	p.whole.Color = s.Order
	black, lumaSpan, chromaSpan := s.levels()
	p.Color = plan.Color{Luma: 255 / lumaSpan, Bias: -255 * black / lumaSpan}
	first, last := s.format.Matrix.Kr, s.format.Matrix.Kb
	// BGR needs no kernel of its own: the formulas are symmetric in red and blue.
	if c := &p.In.Components; s.Order == "bgr" && s.format.Model == tensor.RGB {
		c[0], c[2] = c[2], c[0]
	} else if s.Order == "bgr" {
		c[1], c[2], first, last = c[2], c[1], last, first
	}
	if s.format.Model == tensor.YUV {
		p.Color.FirstV, p.Color.LastU = 2*(1-first)*255/chromaSpan, 2*(1-last)*255/chromaSpan
		p.Color.MiddleV, p.Color.MiddleU = -p.Color.FirstV*first/(1-first-last), -p.Color.LastU*last/(1-first-last)
	}
	return nil
}

func (s *yuvToRGB) reference(_ plan.Image, samples plan.Picture) plan.Picture {
	black, lumaSpan, chromaSpan := s.levels()
	neutral := float64(int(1) << (s.format.Depth - 1))
	kr, kb := s.format.Matrix.Kr, s.format.Matrix.Kb
	return func(x, y int) [plan.Channels]float64 {
		pixel := samples(x, y)
		if s.format.Model != tensor.RGB {
			luma, cb, cr := (pixel[0]-black)/lumaSpan, 0.0, 0.0
			if s.format.Model == tensor.YUV {
				cb, cr = (pixel[1]-neutral)/chromaSpan, (pixel[2]-neutral)/chromaSpan
			}
			r, b := luma+2*(1-kr)*cr, luma+2*(1-kb)*cb
			for c, value := range [...]float64{r, (luma - kr*r - kb*b) / (1 - kr - kb), b} {
				pixel[c] = round(255*value, tensor.Uint8)
			}
		}
		if s.Order == "bgr" {
			pixel[0], pixel[2] = pixel[2], pixel[0]
		}
		return pixel
	}
}
