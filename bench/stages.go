package main

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

const (
	fromFrame = ""
	pixels    = "yuv_to_rgb"
	planes    = "layout: nchw"
	floats    = "resize: {width: 640, height: 640}, to_dtype: {dtype: float32, scale: true}"
	jolt      = "random_affine: {degrees: 10, translate: 0.1, scale: [0.8, 1.2]"
	odd       = "resize: {width: 796, height: 448"
	normalize = "normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}"
)

// stageCase times work on what before makes of a 1080p frame. peers/stages.py has the same names.
type stageCase struct{ name, before, work string }

var stageCases = []stageCase{
	{"imagenet", fromFrame, "imagenet"},
	{"random_affine", fromFrame, jolt + "}"},
	{"random_affine_nearest", fromFrame, jolt + ", filter: nearest}"},
	{"yuv_to_rgb", fromFrame, pixels},
	{"bilinear_3to1", pixels, "resize: {width: 640, height: 360}"},
	{"bilinear_2to1", pixels, "resize: {width: 960, height: 540}"},
	{"bilinear", pixels, odd + "}"},
	{"bilinear_up", pixels, "resize: {width: 2560, height: 1440}"},
	{"nearest", pixels, odd + ", filter: nearest}"},
	{"bicubic", pixels, odd + ", filter: bicubic}"},
	{"bicubic_up", pixels, "resize: {width: 2560, height: 1440, filter: bicubic}"},
	{"area", pixels, odd + ", filter: area}"},
	{"area_3to1", pixels, "resize: {width: 640, height: 360, filter: area}"},
	{"area_2to1", pixels, "resize: {width: 960, height: 540, filter: area}"},
	{"antialias", pixels, odd + ", antialias: true}"},
	{"antialias_bicubic", pixels, odd + ", antialias: true, filter: bicubic}"},
	{"letterbox", pixels, "letterbox: {width: 640, height: 640}"},
	{"crop", pixels, "crop: {x: 301, y: 100, width: 1280, height: 720}"},
	{"tile", pixels, "tile: {columns: 2, rows: 2}"},
	{"flip_horizontal", pixels, "flip: horizontal"},
	{"flip_vertical", pixels, "flip: vertical"},
	{"affine", pixels, jolt + "}"},
	{"affine_nearest", pixels, jolt + ", filter: nearest}"},
	{"random_resized_crop", pixels, "random_resized_crop: {width: 224, height: 224}"},
	{"color_jitter", "resize: {width: 640, height: 640}, " + planes,
		"color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}"},
	{"bgr", pixels, "convert_color: bgr"},
	{"gray", pixels, "convert_color: gray"},
	{"to_float32", pixels, "to_dtype: {dtype: float32, scale: true}"},
	{"to_float16", pixels, "to_dtype: {dtype: float16, scale: true}"},
	{"to_int16", pixels, "to_dtype: {dtype: int16, scale: true}"},
	{"to_int64", pixels, "to_dtype: {dtype: int64, scale: true}"},
	{"to_float64", pixels, "to_dtype: {dtype: float64, scale: true}"},
	{"to_nchw", pixels, planes},
	{"to_nhwc", planes, "layout: nhwc"},
	{"float_normalize_nchw", floats + ", " + planes, normalize},
	{"float_normalize_nhwc", floats, normalize},
	{"float_to_uint8", floats, "to_dtype: {dtype: uint8, scale: true}"},
	{"float_to_float16", floats, "to_dtype: float16"},
	{"float_to_bfloat16", floats, "to_dtype: bfloat16"},
	{"float_to_nchw", floats, planes},
	{"float_to_nhwc", floats + ", " + planes, "layout: nhwc"},
	{"float_gray", floats, "convert_color: gray"},
	{"float_yuv", floats, "convert_color: yuv"},
	{"float_yiq_to_rgb", floats + ", convert_color: yiq", "convert_color: rgb"},
	{"float_hsv", floats, "convert_color: hsv"},
	{"float_hsv_to_rgb", floats + ", convert_color: hsv", "convert_color: rgb"},
	{"float_bilinear", floats, "resize: {width: 416, height: 416}"},
	{"float_bicubic", floats, "resize: {width: 416, height: 416, filter: bicubic}"},
	{"float_flip", floats, "flip: horizontal"},
	{"float_affine", floats, jolt + "}"},
}

func startStagePeers(sc *scope) peers {
	pin(sc)
	// The peers allocate their results. This keeps that from costing them page faults, as ours cost none.
	environment := []string{"MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=2000000000"}
	return startPeers(sc, newUnpinnedProcess(environment, "python", "bench/peers/stages.py"))
}

func saved(sc *scope, data []byte, dtype tensor.DType, shape ...int) map[string]any {
	path := filepath.Join(sc.tempDir(), "tensor")
	sc.must(os.WriteFile(path, data, 0o600))
	return map[string]any{"path": path, "dtype": dtype, "shape": shape}
}

func savedAsFloat64(sc *scope, data []byte, dtype tensor.DType) map[string]any {
	values := make([]float64, len(data)/dtype.Size())
	for i := range values {
		values[i] = plan.Load(data[i*dtype.Size():], dtype)
	}
	wide, err := binary.Append(nil, binary.LittleEndian, values)
	sc.must(err)
	return saved(sc, wide, tensor.Float64, len(values))
}

// input returns what a case's work reads of a frame, for us and as a file for the peers.
func (c stageCase) input(sc *scope, executor plan.Executor, frame *tensor.Frame) ([3]tensor.Plane, map[string]any) {
	if c.before != fromFrame {
		bound := plantest.Bind(sc, "["+c.before+"]", frame.Format, true)
		data, free, err := executor.Allocate(bound.Bytes()) // in huge pages, as NumPy's arrays are
		sc.must(err)
		sc.Cleanup(free)
		copy(data, plantest.Execute(sc, executor, bound, frame.Planes))
		image := bound.Output()
		return image.Planes(data), saved(sc, data, image.DType, image.Shape(1)[1:]...)
	}
	var i420 []byte
	source := plan.FrameSource(frame.Format)
	for i, plane := range frame.Planes {
		rowBytes, rows := source.Extent(i)
		for y := range rows {
			i420 = append(i420, plane.Data[y*plane.Stride:][:rowBytes]...)
		}
	}
	return frame.Planes, saved(sc, i420, tensor.Uint8, source.Height*3/2, source.Width)
}

// timeStages times stages beside OpenCV and torchvision on one core. The contestants take turns of
// a few frames. Each is judged by its median, without the frames that fill the caches at the start of a turn.
// A random stage's time includes drawing and binding.
func timeStages(sc *scope) {
	executor := newExecutor(sc)
	others := startStagePeers(sc)
	inputs := testPattern(sc)
	for _, c := range stageCases {
		sc.run(c.name, func(sc *scope) { c.race(sc, executor, others, inputs) })
	}
}

func (c stageCase) race(sc *scope, executor plan.Executor, others peers, frames []*tensor.Frame) {
	const turn, draws = 12, 16
	pin(sc)
	pipeline := plantest.Parse(sc, "["+strings.TrimPrefix(c.before+", "+c.work, ", ")+"]")
	bind := func(index int) *plan.Plan {
		binding := stages.Binding{Format: frames[0].Format, Fuse: c.before == fromFrame, Index: int64(index % draws)}
		bound, err := pipeline.Bind(binding)
		sc.must(err)
		bound.Steps = bound.Steps[len(bound.Steps)-1:]
		return bound
	}
	inputs, files := make([][3]tensor.Plane, len(frames)), make([]any, len(frames))
	for i, frame := range frames {
		inputs[i], files[i] = c.input(sc, executor, frame)
	}
	drawn := make([]any, draws)
	for i := 0; i < draws && pipeline.IsRandom(); i++ {
		drawn[i] = bind(i).Rows[0].Drawn[0]
	}
	job := &plan.Job{Plan: bind(0)}
	reference := plantest.Reference(job.Plan, inputs[0])
	want := savedAsFloat64(sc, reference, job.Plan.Output().DType)
	errors := ask[float64](sc, others, map[string]any{"load": c.name, "inputs": files, "draws": drawn, "want": want})

	out, free, err := executor.Allocate(len(reference))
	sc.must(err)
	defer free()
	links, _ := executor.Chain(1)
	job.Out = out
	done := 0
	var ours, traffic []time.Duration
	theirs := map[string][]time.Duration{}
	for range *rounds {
		for i := range turn {
			start := time.Now()
			job.In = inputs[done%len(inputs)]
			if pipeline.IsRandom() {
				job.Plan = bind(done)
			}
			sc.must(plan.Run(links, job))
			done++
			if i >= len(inputs) {
				ours = append(ours, time.Since(start))
			}
		}
		for i := range turn {
			start := time.Now()
			moveLike(out, inputs[i%len(inputs)])
			if i >= len(inputs) {
				traffic = append(traffic, time.Since(start))
			}
		}
		for name, times := range ask[[]time.Duration](sc, others, map[string]any{"turn": turn}) {
			theirs[name] = append(theirs[name], times[len(inputs):]...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		sc.logf("%s: %.3f ms, off by %.2g on average", name, median(theirs[name]), errors[name])
	}
	sc.logf("streamd: %.3f ms, which is %.3g times memory alone; the fastest peer takes %.3g times as long",
		median(ours), median(ours)/median(traffic), fastest(theirs)/median(ours))
}

// moveLike is the traffic of a stage that needs its whole input: it reads a byte of each cache line, and clears the
// result.
func moveLike(out []byte, in [3]tensor.Plane) {
	var sum byte
	for i, plane := range in {
		if i > 0 && &plane.Data[0] == &in[0].Data[0] { // the channels are interleaved
			break
		}
		for at := 0; at < len(plane.Data); at += cacheLine {
			sum += plane.Data[at]
		}
	}
	touched = sum
	clear(out)
}
