package bench

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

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
)

// stageCase times work on what before makes of a 1080p frame. testdata/peers.py has the same names.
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
	{"color_jitter", "resize: {width: 640, height: 640}, " + planes, "color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}"},
	{"bgr", pixels, "convert_color: bgr"},
	{"gray", pixels, "convert_color: gray"},
	{"to_float32", pixels, "to_dtype: {dtype: float32, scale: true}"},
	{"to_float16", pixels, "to_dtype: {dtype: float16, scale: true}"},
	{"to_int16", pixels, "to_dtype: {dtype: int16, scale: true}"},
	{"to_int64", pixels, "to_dtype: {dtype: int64, scale: true}"},
	{"to_float64", pixels, "to_dtype: {dtype: float64, scale: true}"},
	{"to_nchw", pixels, planes},
	{"to_nhwc", planes, "layout: nhwc"},
	{"float_normalize_nchw", floats + ", " + planes, "normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}"},
	{"float_normalize_nhwc", floats, "normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}"},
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

// peers is testdata/peers.py, run by the python on the path.
type peers struct {
	requests *json.Encoder
	answers  *json.Decoder
}

// pin keeps this goroutine, and any process that it starts, on the first core that it may use. Cores of a shared host differ.
func pin(b *testing.B) {
	runtime.LockOSThread()
	var allowed, first unix.CPUSet
	must(b, unix.SchedGetaffinity(0, &allowed))
	for core := 0; first.Count() == 0; core++ {
		if allowed.IsSet(core) {
			first.Set(core)
		}
	}
	must(b, unix.SchedSetaffinity(0, &first))
}

func startPeers(b *testing.B) peers {
	pin(b)
	command := exec.Command("python", "testdata/peers.py")
	// The peers allocate their results. This keeps that from costing them page faults, as ours cost none.
	command.Env, command.Stderr = append(os.Environ(), "MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=2000000000"), os.Stderr
	in, err := command.StdinPipe()
	must(b, err)
	out, err := command.StdoutPipe()
	must(b, err)
	must(b, command.Start())
	b.Cleanup(func() { _, _ = in.Close(), command.Wait() })
	return peers{json.NewEncoder(in), json.NewDecoder(out)}
}

func ask[T any](b *testing.B, p peers, request map[string]any) (answer map[string]T) {
	must(b, p.requests.Encode(request))
	must(b, p.answers.Decode(&answer))
	return answer
}

func saved(b *testing.B, data []byte, dtype tensor.DType, shape ...int) map[string]any {
	path := filepath.Join(b.TempDir(), "tensor")
	must(b, os.WriteFile(path, data, 0o600))
	return map[string]any{"path": path, "dtype": dtype, "shape": shape}
}

// input returns what a case's work reads of a frame, for us and as a file for the peers.
func (c stageCase) input(b *testing.B, executor plan.Executor, frame *tensor.Frame) ([3]tensor.Plane, map[string]any) {
	if c.before != fromFrame {
		bound := plantest.Bind(b, "["+c.before+"]", frame.Format, true)
		data, free, err := executor.Allocate(bound.Bytes()) // in huge pages, as NumPy's arrays are
		must(b, err)
		b.Cleanup(free)
		copy(data, plantest.Execute(b, executor, bound, frame.Planes))
		image := bound.Output()
		return image.Planes(data), saved(b, data, image.DType, image.Shape(1)[1:]...)
	}
	var i420 []byte
	source := plan.FrameSource(frame.Format)
	for i, plane := range frame.Planes {
		rowBytes, rows := source.Extent(i)
		for y := range rows {
			i420 = append(i420, plane.Data[y*plane.Stride:][:rowBytes]...)
		}
	}
	return frame.Planes, saved(b, i420, tensor.Uint8, source.Height*3/2, source.Width)
}

// BenchmarkStages times stages beside OpenCV and torchvision on one core. The contestants take turns of
// a few frames. Each is judged by its median, without the frames that fill the caches at the start of a turn.
// A random stage's time includes drawing and binding.
func BenchmarkStages(b *testing.B) { atEachLevel(b, timeStages) }

func timeStages(b *testing.B) {
	executor := newExecutor(b)
	others, inputs := startPeers(b), frames(b, "1920x1080")
	for _, c := range stageCases {
		b.Run(c.name, func(b *testing.B) { c.race(b, executor, others, inputs) })
	}
}

func (c stageCase) race(b *testing.B, executor plan.Executor, others peers, frames []*tensor.Frame) {
	const turn, draws = 12, 16
	pin(b)
	pipeline := plantest.Parse(b, "["+strings.TrimPrefix(c.before+", "+c.work, ", ")+"]")
	bind := func(index int) *plan.Plan {
		bound, err := pipeline.Bind(stages.Binding{Format: frames[0].Format, Fuse: c.before == fromFrame, Index: int64(index % draws)})
		must(b, err)
		bound.Steps = bound.Steps[len(bound.Steps)-1:]
		return bound
	}
	inputs, files, drawn := make([][3]tensor.Plane, len(frames)), make([]any, len(frames)), make([]any, draws)
	for i, frame := range frames {
		inputs[i], files[i] = c.input(b, executor, frame)
	}
	for i := 0; i < draws && pipeline.IsRandom(); i++ {
		drawn[i] = bind(i).Rows[0].Drawn[0]
	}
	job := &plan.Job{Plan: bind(0)}
	dtype, reference := job.Plan.Output().DType, plantest.Reference(job.Plan, inputs[0])
	want := make([]float64, len(reference)/dtype.Size())
	for i := range want {
		want[i] = plan.Load(reference[i*dtype.Size():], dtype)
	}
	wide, err := binary.Append(nil, binary.LittleEndian, want)
	must(b, err)
	errors := ask[float64](b, others, map[string]any{"load": c.name, "inputs": files, "draws": drawn, "want": saved(b, wide, tensor.Float64, len(want))})

	out, free, err := executor.Allocate(len(reference))
	must(b, err)
	defer free()
	links, _ := executor.Chain(1)
	done, theirs := 0, map[string][]time.Duration{}
	var ours, traffic []time.Duration
	for job.Out = out; b.Loop(); {
		for i := range turn {
			start := time.Now()
			if job.In = inputs[done%len(inputs)]; pipeline.IsRandom() {
				job.Plan = bind(done)
			}
			must(b, plan.Run(links, job))
			if done++; i >= len(inputs) {
				ours = append(ours, time.Since(start))
			}
		}
		for i := range turn {
			start := time.Now()
			if moveLike(out, inputs[i%len(inputs)]); i >= len(inputs) {
				traffic = append(traffic, time.Since(start))
			}
		}
		for name, times := range ask[[]time.Duration](b, others, map[string]any{"turn": turn}) {
			theirs[name] = append(theirs[name], times[len(inputs):]...)
		}
	}
	var medians []float64
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		medians = append(medians, median(theirs[name]))
		notes = append(notes, fmt.Sprintf("%s %.3f ms, off by %.2g on average", name, median(theirs[name]), errors[name]))
	}
	b.Log(strings.Join(notes, "; "))
	report(b, median(ours), medians)
	b.ReportMetric(median(ours)/median(traffic), "x-memory-alone")
}

// moveLike is the traffic of a stage that needs its whole input: it reads a byte of each cache line, and clears the result.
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
