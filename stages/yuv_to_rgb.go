package stages

import (
	"cmp"
	"errors"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type yuvToRGB struct {
	Matrix string `key:"matrix" enum:"auto bt601 bt709 bt2020" doc:"auto follows each frame's tags, and is bt601 if there are none."`
	Range  string `key:"range" enum:"auto limited full" doc:"auto follows the tags. Untagged colour is limited, and untagged grey is full."`
	Order  string `key:"order" enum:"rgb bgr" doc:"The order of the channels."`
	Like   string `key:"like" json:",omitempty" enum:"ffmpeg" doc:"ffmpeg gives the bytes of FFmpeg's default conversion on x86, as torchcodec does. They are about a level darker than the exact ones."`

	format tensor.Format
}

func (*yuvToRGB) meaning() string {
	return "Converts the frame to uint8 RGB. Every pipeline starts with it, so write it only to set a parameter. It " +
		"repeats chroma samples, leaves the transfer curve alone, and passes an RGB source through."
}

var matrices = map[string]tensor.Matrix{"bt601": tensor.BT601, "bt709": tensor.BT709, "bt2020": tensor.BT2020}

// withFormat returns the stage for frames of a format, with the user's choices in place of its tags.
func (s yuvToRGB) withFormat(format tensor.Format) *yuvToRGB {
	format.Matrix = cmp.Or(matrices[s.Matrix], format.Matrix, tensor.BT601)
	if s.Range != "auto" {
		format.FullRange = s.Range == "full"
	} else if s.Like == likeFFmpeg && format.Model == tensor.Gray {
		format.FullRange = true // FFmpeg ignores the tag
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
	if p.color != "" {
		return errors.New("it must be the first stage, and come only once")
	}
	s = s.withFormat(p.frame)
	switch {
	case s.Like != likeFFmpeg:
		p.Color = s.exactColor()
	case hasSwscaleFormula(s.format):
		p.Color = swscaleFormulaFor(s.format).color()
	default:
		p.readFromSwscale(s.format)
	}
	p.color = s.Order
	if s.Order == bgr {
		p.swapChannels()
	}
	return nil
}

func (s *yuvToRGB) exactColor() plan.Color {
	black, lumaSpan, chromaSpan := s.levels()
	c := plan.Color{Luma: 255 / lumaSpan, Bias: -255 * black / lumaSpan}
	if kr, kb := s.format.Matrix.Kr, s.format.Matrix.Kb; s.format.Model == tensor.YUV {
		c.FirstV, c.LastU = 2*(1-kr)*255/chromaSpan, 2*(1-kb)*255/chromaSpan
		c.MiddleV, c.MiddleU = -c.FirstV*kr/(1-kr-kb), -c.LastU*kb/(1-kr-kb)
	}
	return c
}

func (s *yuvToRGB) convertExactly(samples pixel) pixel {
	black, lumaSpan, chromaSpan := s.levels()
	luma, cb, cr := (samples[0]-black)/lumaSpan, 0.0, 0.0
	if neutral := float64(int(1) << (s.format.Depth - 1)); s.format.Model == tensor.YUV {
		cb, cr = (samples[1]-neutral)/chromaSpan, (samples[2]-neutral)/chromaSpan
	}
	kr, kb := s.format.Matrix.Kr, s.format.Matrix.Kb
	r, b := luma+2*(1-kr)*cr, luma+2*(1-kb)*cb
	return round(pixel{255 * r, 255 * (luma - kr*r - kb*b) / (1 - kr - kb), 255 * b}, tensor.Uint8)
}

func (s *yuvToRGB) reference(in input, samples plan.Picture) plan.Picture {
	s = s.withFormat(in.frame)
	convert := func(rgb pixel) pixel { return rgb }
	switch {
	case s.Like != likeFFmpeg && s.format.Model != tensor.RGB:
		convert = s.convertExactly
	case s.Like == likeFFmpeg && hasSwscaleFormula(s.format):
		convert = swscaleFormulaFor(s.format).convert
	}
	return func(x, y int) pixel {
		values := convert(samples(x, y))
		if s.Order == bgr {
			values[0], values[2] = values[2], values[0]
		}
		return values
	}
}
