// Package stages says what each stage of a pipeline means, and compiles pipelines into plans.
// It is not for other programs.
//
// A stage is one file and one line in the table below. Its struct declares its parameters, which
// yields their validation, the JSON Schema and the reference page.
package stages

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/tensor"
)

// stage is an imageStage or a Later.
type stage interface {
	// meaning is the stage's paragraph in the reference.
	meaning() string
}

// imageStage takes the image and gives it. It is also a formula, a random or a splitter.
type imageStage interface {
	// fuses reports whether the stage can join a pass without changing the result. The answer may
	// depend on neither the frame's format nor a draw, because links are made before the first frame.
	fuses(*pass) bool
}

type formula interface {
	// lower adds the formula to a pass, or says why it cannot take that pass's result.
	lower(*pass) error
	// reference applies the formula to a picture.
	reference(in input, picture plan.Picture) plan.Picture
}

type random interface {
	// draw returns what to do to one sample, and what to record of it.
	draw(r *rand.Rand, p *pass) (formulas []formula, drawn map[string]any, err error)
}

// nesting is a stage with a pipeline among its parameters.
type nesting interface {
	readInner(parameters strict.Node, named map[string]*Pipeline) bool
}

type splitter interface {
	// split returns the parts of an image that become rows of the batch.
	split(in plan.Image) ([]region, error)
}

// input describes the picture that a formula is applied to.
type input struct {
	plan.Image
	color string
	frame tensor.Format
}

type declaration struct {
	name   string
	create func() stage // with its defaults
}

const colorStage = "yuv_to_rgb"

var table = []declaration{
	{colorStage, func() stage { return &yuvToRGB{Matrix: "auto", Range: "auto", Order: rgb} }},
	{"resize", func() stage { return &resize{Filter: bilinear} }},
	{"letterbox", func() stage { return &letterbox{Fill: 114, Center: true, ScaleUp: true} }},
	{"crop", func() stage { return &crop{} }},
	{"center_crop", func() stage { return &centerCrop{Round: "even"} }},
	{"flip", func() stage { return &flip{} }},
	{"affine", func() stage { return &affine{warping: warping{Filter: bilinear}} }},
	{"regions", func() stage { return &regions{} }},
	{"tile", func() stage { return &tile{Overlap: 0.2} }},
	{"three_crop", func() stage { return &threeCrop{Round: "up"} }},
	{"convert_color", func() stage { return &convertColor{} }},
	{"to_dtype", func() stage { return &toDType{} }},
	{"normalize", func() stage { return &normalize{} }},
	{"layout", func() stage { return &layout{} }},
	{"random_resized_crop", newRandomResizedCrop},
	{"random_short_side", func() stage { return &randomShortSide{Filter: bilinear, Antialias: true} }},
	{"random_crop", func() stage { return &randomCrop{} }},
	{"random_flip", func() stage { return &randomFlip{Direction: horizontal, P: 0.5} }},
	{"random_affine", func() stage { return &randomAffine{warping: warping{Filter: bilinear}} }},
	{"color_jitter", func() stage { return &colorJitter{} }},
	{"random_grayscale", func() stage { return &randomGrayscale{P: 0.1} }},
	{"random_erasing", newRandomErasing},
	{"detect", func() stage { return &detect{Timeout: 2 * time.Second, InFlight: 2} }},
	{"onnx", newONNX},
	{"nms", newNMS},
	{"classify", newClassify},
	{"tracker", newTracker},
	{"each_box", newEachBox},
	{"zones", newZones},
	{"jpeg", newJPEG},
}

var presets = map[string][]string{
	"yolo":       {"letterbox: {width: 640, height: 640}", "to_dtype: {dtype: float32, scale: true}", "layout: nchw"},
	"yolo_uint8": {"letterbox: {width: 640, height: 640}", "layout: nchw"},
	"imagenet": {
		"resize: {short_side: 256, antialias: true}", "center_crop: {width: 224, height: 224}",
		"to_dtype: {dtype: float32, scale: true}",
		"normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}", "layout: nchw",
	},
	"openai_clip": {
		"resize: {short_side: 224, filter: bicubic, antialias: true}", "center_crop: {width: 224, height: 224}",
		"to_dtype: {dtype: float32, scale: true}",
		"normalize: {mean: [0.48145466, 0.4578275, 0.40821073], std: [0.26862954, 0.26130258, 0.27577711]}", "layout: nchw",
	},
}

type pixel = [plan.Channels]float64

// round is plan.Cast for a whole pixel, except that it takes the nearest integer.
func round(values pixel, dtype tensor.DType) pixel {
	whole := !plan.IsFloat(dtype)
	for c, value := range values {
		if whole {
			value = math.RoundToEven(value)
		}
		values[c] = plan.Cast(value, dtype)
	}
	return values
}

// mapValues applies a function to each value of a picture.
func mapValues(picture plan.Picture, apply func(channel int, value float64) float64) plan.Picture {
	return func(x, y int) pixel {
		values := picture(x, y)
		for c, value := range values {
			values[c] = apply(c, value)
		}
		return values
	}
}
