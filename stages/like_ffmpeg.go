package stages

import (
	"math"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const likeFFmpeg = "ffmpeg"

// hasSwscaleFormula reports whether swscale converts a format pixel by pixel. For the others it filters the chroma,
// or dithers. NV12 counts as planar 4:2:0, so that it does not matter whether NVDEC has decoded a video.
func hasSwscaleFormula(f tensor.Format) bool {
	luma, chroma := f.Components[0], f.Components[1]
	if f.Model != tensor.YUV || f.Depth != 8 {
		return f.Model == tensor.Gray && f.Depth == 8
	}
	isPlanar := luma.Step == 1 && (chroma.Step == 1 || chroma.ShiftY == 1)
	return isPlanar && chroma.ShiftX == 1 && f.Height%2 == 0
}

// swscaleFormula is the arithmetic of swscale's x86 code: an offset in eighths of a level, and weights in 8192ths.
type swscaleFormula struct{ offset, luma, redV, greenU, greenV, blueU int }

func swscaleFormulaFor(format tensor.Format) swscaleFormula {
	// Its tables have 16 bits of fraction, and are for the limited range.
	weight := func(exact float64) int {
		tabled := int(math.Round(exact * 255 / 224 * (1 << 16)))
		if format.FullRange {
			tabled = tabled * 224 / 255
		}
		return (tabled + 4) >> 3
	}
	f := swscaleFormula{luma: 1 << 13}
	if !format.FullRange {
		f.offset, f.luma = 8*16, (255<<16/219+4)>>3
	}
	if kr, kb := format.Matrix.Kr, format.Matrix.Kb; format.Model == tensor.YUV {
		red, blue, kg := 2*(1-kr), 2*(1-kb), 1-kr-kb
		f.redV, f.greenU, f.greenV, f.blueU = weight(red), weight(-blue*kb/kg), weight(-red*kr/kg), weight(blue)
	}
	return f
}

func (f swscaleFormula) convert(samples pixel) pixel {
	y := (8*int(samples[0]) - f.offset) * f.luma >> 16
	u, v := 8*int(samples[1])-1024, 8*int(samples[2])-1024
	red, green, blue := y+v*f.redV>>16, y+u*f.greenU>>16+v*f.greenV>>16, y+u*f.blueU>>16
	return round(pixel{float64(red), float64(green), float64(blue)}, tensor.Uint8)
}

func (f swscaleFormula) color() plan.Color {
	scaled := func(weight int) float64 { return float64(weight) / (1 << 13) }
	return plan.Color{
		Luma: scaled(f.luma), Bias: -scaled(f.luma*f.offset) / 8, Floors: true,
		FirstV: scaled(f.redV), MiddleU: scaled(f.greenU), MiddleV: scaled(f.greenV), LastU: scaled(f.blueU),
	}
}

// readFromSwscale has the first pass read the RGB that swscale itself makes of a frame.
func (p *pass) readFromSwscale(frame tensor.Format) {
	rgb := plan.Image{Width: frame.Width, Height: frame.Height, Channels: plan.Channels, DType: tensor.Uint8}.Source()
	if frame.Model == tensor.RGB && frame.Components != rgb.Components {
		return // only its order differs: a frame of other depths has been repacked, and so has these components
	}
	rgb.Orientation = frame.Orientation
	p.In, p.Reference = rgb, rgb.Picture
	p.Swscale = &plan.Swscale{Matrix: frame.Matrix, FullRange: frame.FullRange}
}
