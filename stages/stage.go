// Package stages says what each stage of a pipeline means, and compiles pipelines into plans.
//
// A stage is one file and one line in the table below. Its struct declares its parameters.
package stages

import (
	"math"

	"github.com/x448/float16"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type stage interface {
	// fuses reports whether the stage can join a pass without changing the result.
	// The answer may not depend on the frame's format, because links are made before the first frame.
	fuses(*pass) bool
	// lower adds the stage to a pass, or says why it cannot take that pass's output.
	lower(*pass) error
	// reference applies the stage's formula to a picture.
	reference(in plan.Image, picture plan.Picture) plan.Picture
}

const colorStage = "yuv_to_rgb"

// table gives each stage with its defaults.
var table = map[string]func() stage{
	colorStage:  func() stage { return &yuvToRGB{Matrix: "auto", Range: "auto", Order: "rgb"} },
	"resize":    func() stage { return &resize{} },
	"letterbox": func() stage { return &letterbox{Fill: 114, Center: true, ScaleUp: true} },
	"to_dtype":  func() stage { return &toDType{} },
	"normalize": func() stage { return &normalize{} },
	"layout":    func() stage { return &layout{} },
}

var presets = map[string]string{
	"yolo":       "[letterbox: {width: 640, height: 640}, to_dtype: {dtype: float32, scale: true}, layout: nchw]",
	"yolo_uint8": "[letterbox: {width: 640, height: 640}, layout: nchw]",
}

// cast stores a value in a type and reads it back.
func cast(value float64, dtype tensor.DType) float64 {
	switch dtype {
	case tensor.Uint8:
		return float64(uint8(min(max(value, 0), 255)))
	case tensor.Float16:
		return float64(float16.Fromfloat32(float32(min(max(value, -plan.MaxFloat16), plan.MaxFloat16))).Float32())
	default:
		return float64(float32(value))
	}
}

// round is cast, except that it takes the nearest integer.
func round(value float64, dtype tensor.DType) float64 {
	if dtype == tensor.Uint8 {
		value = math.RoundToEven(value)
	}
	return cast(value, dtype)
}

// mapValues applies a function to each value of a picture.
func mapValues(picture plan.Picture, apply func(channel int, value float64) float64) plan.Picture {
	return func(x, y int) [plan.Channels]float64 {
		pixel := picture(x, y)
		for c, value := range pixel {
			pixel[c] = apply(c, value)
		}
		return pixel
	}
}
