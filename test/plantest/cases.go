package plantest

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const (
	toUnit = "to_dtype: {dtype: float32, scale: true}"
	toHalf = "to_dtype: {dtype: float16, scale: true}"
)

// checkCameraSizes covers the ratios of real cameras, with their whole, half and long strides.
func checkCameraSizes(t *testing.T, executor plan.Executor) {
	for _, width := range []int{352, 640, 1280, 1920, 2560, 2688, 3840, 7680, tensor.MaxSide} {
		for _, name := range []string{"yuv420p", "nv12", "p010", "rgb24"} {
			agrees(t, executor, "resize: {width: 640, height: 2}, layout: nchw", Format(name, width, 6), 2, 0.05)
		}
	}
	// These blend rows too, with and without a chroma row in common, and end in a part of a vector.
	for _, name := range slices.Sorted(maps.Keys(formats)) {
		for i, width := range []int{70, 154, 231, 323, 462, 900} {
			cast := []string{toUnit, toHalf + ", normalize: {mean: [0.1, 0.2, 0.3]}", "to_dtype: uint8"}[i%3]
			level := []float64{1. / 255, 1. / 255, 1}[i%3]
			chain := "resize: {width: 77, height: 9}, layout: nchw, " + cast
			agrees(t, executor, chain, Format(name, width, 20), 2*level, 0.1*level)
		}
	}
	agrees(t, executor, "resize: {width: 455, height: 2, antialias: true}", Format("nv12", tensor.MaxSide, 3), 2, 0.05)
	agrees(t, executor, "affine: {angle: 0.01, translate: [0.3, 0]}", Format("yuv420p", tensor.MaxSide, 3), 2, 0.05)
	agrees(t, executor, "affine: {angle: 0.01, translate: [0, 0.3]}", Format("yuv420p", 3, tensor.MaxSide), 2, 0.05)
}

// checkSingleStages covers ties, whose rounding must not add up to a bias, and filters with hundreds of taps.
func checkSingleStages(t *testing.T, executor plan.Executor) {
	for _, stage := range []string{
		"resize: {width: 65, height: 60}", "resize: {width: 65, height: 120}", "resize: {width: 130, height: 60}",
		"resize: {width: 260, height: 240, filter: bicubic}", "resize: {width: 65, height: 60, antialias: true}",
		"resize: {width: 400, height: 1, filter: area}", "resize: {width: 400, height: 2, filter: bicubic, antialias: true}",
		"affine: {translate: [0.5, 0]}", "affine: {translate: [0, 0.5]}",
		"affine: {angle: 33, shear: [10, -5], fill: 255}", "convert_color: gray",
	} {
		agrees(t, executor, stage, Format("rgb24", 130, 120), 1, 0.05)
	}
}

// checkArithmetic covers the stages whose bounds are tighter than a level, and the clamps that fusion must keep.
func checkArithmetic(t *testing.T, executor plan.Executor) {
	const jitter = "color_jitter: {brightness: 0.5, contrast: 0.5, saturation: 0.5, hue: 0.5}"
	for chain, limit := range map[string]float64{
		toUnit: 0,
		toHalf: 0,
		toUnit + ", to_dtype: {dtype: uint8, scale: true}":                          0,
		toHalf + ", layout: nchw, to_dtype: {dtype: uint8, scale: true}":            0,
		toUnit + ", normalize: {mean: [.485, .456, .406], std: [.229, .224, .225]}": 1e-6,
		"to_dtype: float32, normalize: {scale: 1.5, offset: -64}, to_dtype: uint8":  0,
		"to_dtype: float32, normalize: {scale: 0.25}, to_dtype: uint8, " + toUnit:   0,
		"to_dtype: float16, normalize: {scale: 512}, normalize: {std: 512}":         0,
		"to_dtype: float32, normalize: {scale: -512}, to_dtype: float16, " + toUnit: 0,
		"to_dtype: {dtype: float64, scale: true}, normalize: {mean: 0.1, std: 0.3}": 1e-14,
		"to_dtype: {dtype: uint16, scale: true}, to_dtype: int8, to_dtype: float32": 0,

		toUnit + ", convert_color: gray": 1e-5,
		toUnit + ", convert_color: hsv":  1e-4,
		toUnit + ", layout: nchw, convert_color: bgr, convert_color: hsv, convert_color: yiq":                        1e-4,
		toUnit + ", convert_color: hsv, convert_color: bgr":                                                          1e-4,
		toUnit + ", convert_color: yuv, convert_color: gray, convert_color: rgb":                                     1e-4,
		"to_dtype: {dtype: float64, scale: true}, convert_color: hsv, letterbox: {width: 259, height: 9, fill: 0.5}": 1e-4,
		"letterbox: {width: 259, height: 9}, " + toUnit + ", convert_color: hsv":                                     1e-4,

		toUnit + ", resize: {width: 100, height: 2}":                                    1e-5,
		toUnit + ", layout: nchw, resize: {width: 31, height: 4}":                       1e-5,
		toUnit + ", convert_color: gray, letterbox: {width: 170, height: 9, fill: 0.5}": 1e-5,

		"random_grayscale: 1": 0,
		"convert_color: bgr, random_grayscale: 1, layout: nchw":                               0,
		toUnit + ", normalize: {mean: 2}, convert_color: bgr, random_grayscale: 1":            1e-6,
		toHalf + ", layout: nchw, random_erasing: {p: 1, ratio: [0.01, 0.02], value: random}": 0,

		jitter: 0,
		"convert_color: bgr, flip: vertical, " + jitter + ", " + jitter: 0,
		toUnit + ", " + jitter: 1e-4,
	} {
		agrees(t, executor, chain, Format("rgb24", 259, 5), limit, limit)
	}
}

// checkCasts takes values of both signs, and beyond the range of most types, from each type to each other.
func checkCasts(t *testing.T, executor plan.Executor) {
	for _, from := range plan.DTypes {
		_, top := plan.Limits(from)
		if plan.IsFloat(from) {
			top = 1
		}
		for _, to := range plan.DTypes {
			for _, scale := range []bool{false, true} {
				if scale && plan.IsFloat(from) && from.Size() >= 4 && plan.ValueBits(to) >= 8*from.Size()-1 {
					continue // refused
				}
				const form = "to_dtype: float64, normalize: {mean: 128, std: [%g, 0.37, 1e-18]}, to_dtype: %s"
				spread := fmt.Sprintf(form, 120/top, from)
				checkCast(t, executor, fmt.Sprintf("[%s, to_dtype: {dtype: %s, scale: %t}]", spread, to, scale))
			}
		}
	}
}

// checkCast gives the last stage's reference the very input that the executor had.
func checkCast(t *testing.T, executor plan.Executor, chain string) {
	format := Format("rgb24", 131, 2)
	in, bound := Noise(t, rand.New(rand.NewPCG(3, 3)), format), Bind(t, chain, format, false)
	before, last := *bound, len(bound.Steps)-1
	before.Steps = bound.Steps[:last]
	pass, want := &bound.Steps[last][0], make([]byte, bound.Bytes())
	planes := bound.Input(last, pass, nil, Execute(t, executor, &before, in))
	pass.Out.Store(want, pass.Reference(&planes))
	if got := Execute(t, executor, bound, in); !bytes.Equal(got, want) {
		worst, _ := Difference(pass.Out.DType, got, want)
		t.Errorf("%s: off by %g", chain, worst)
	}
}

// CheckLayouts moves the channels of tensors with one, two and three spatial axes, which no pipeline makes.
func CheckLayouts(t *testing.T, executor plan.Executor) {
	r := rand.New(rand.NewPCG(4, 4))
	for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Int16, tensor.Float32, tensor.Int64} {
		for _, spatial := range [][]int{{1}, {131}, {9, 15}, {3, 5, 13}} {
			for _, channels := range []int{1, 2, 3, 4, 70} {
				const batch = 2
				last, first := slices.Concat([]int{batch}, spatial, []int{channels}), slices.Concat([]int{batch, channels}, spatial)
				there := plan.MoveChannels(last, len(spatial), dtype.Size(), true)
				back := plan.MoveChannels(first, len(spatial), dtype.Size(), false)
				flat := plan.Image{Width: batch * there.Rows * channels, Height: 1, Channels: 1, DType: dtype}
				pixels, planes := guarded(t, flat.Bytes(), true), guarded(t, flat.Bytes(), true)
				for i := range pixels {
					element, places := i/dtype.Size(), flat.Width/batch/channels
					n, place, c := element/channels/places, element/channels%places, element%channels
					pixels[i] = byte(r.Uint32())
					planes[((n*channels+c)*places+place)*dtype.Size()+i%dtype.Size()] = pixels[i]
				}
				move := func(how plan.Transposition, data []byte) []byte {
					bound := &plan.Plan{Steps: []plan.Step{{{In: flat.Source(), Out: flat, Transposition: &how}}}}
					return Execute(t, executor, bound, [3]tensor.Plane{{Data: data}})
				}
				if !bytes.Equal(move(there, pixels), planes) || !bytes.Equal(move(back, planes), pixels) {
					t.Errorf("%s %v and %v are not turned into each other", dtype, last, first)
				}
			}
		}
	}
}
