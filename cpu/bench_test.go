package cpu

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// BenchmarkLetterbox finds the ratios and formats that fall off the fast paths. For the peers, see bench.
func BenchmarkLetterbox(b *testing.B) {
	const letterbox = "[letterbox: {width: 640, height: 640}, to_dtype: {dtype: %s, scale: true}, layout: nchw]"
	names := []string{"yuv420p", "nv12", "yuv422p", "yuyv422", "yuv444p", "yuv420p10", "p010", "gray", "rgb24", "bgra"}
	sizes := [][2]int{{640, 360}, {704, 576}, {1280, 720}, {1920, 1080}, {2560, 1440}, {2688, 1520}, {3840, 2160}}
	for _, dtype := range []string{"float32", "float16", "uint8"} {
		for _, name := range names {
			for _, size := range sizes {
				b.Run(fmt.Sprintf("%s/%s/%dx%d", dtype, name, size[0], size[1]), func(b *testing.B) {
					bound := plantest.Bind(b, fmt.Sprintf(letterbox, dtype), plantest.Format(name, size[0], size[1]), true)
					noise := func() [3]tensor.Plane { return plantest.Noise(b, rand.New(rand.NewPCG(0, 0)), bound.Format) }
					timeLevels(b, bound, noise)
				})
			}
		}
	}
}

func BenchmarkLikeFFmpeg(b *testing.B) {
	for _, preset := range []string{"yolo", "imagenet"} {
		for _, size := range [][2]int{{640, 360}, {704, 576}, {1280, 720}, {1920, 1080}} {
			for name, first := range map[string]string{"exact": "", "like": "yuv_to_rgb: {like: ffmpeg}, "} {
				b.Run(fmt.Sprintf("%s/%dx%d/%s", preset, size[0], size[1], name), func(b *testing.B) {
					bound := plantest.Bind(b, "["+first+preset+"]", plantest.Format("yuv420p", size[0], size[1]), true)
					noise := func() [3]tensor.Plane { return plantest.Noise(b, rand.New(rand.NewPCG(0, 0)), bound.Format) }
					timeLevels(b, bound, noise)
				})
			}
		}
	}
}

func BenchmarkFloatResize(b *testing.B) {
	for _, layout := range []string{"nhwc", "nchw"} {
		for _, side := range []int{160, 416, 600, 1280} {
			b.Run(fmt.Sprintf("%s/%d", layout, side), func(b *testing.B) {
				chain := fmt.Sprintf("[to_dtype: float32, layout: %s, resize: {width: %d, height: %[2]d}]", layout, side)
				bound := plantest.Bind(b, chain, plantest.Format("rgb24", 640, 640), false)
				before := bound.Steps[len(bound.Steps)-2][0].Out
				bound.Steps = bound.Steps[len(bound.Steps)-1:]
				timeLevels(b, bound, func() [3]tensor.Plane { return before.Planes(bytes.Repeat([]byte{0x3f}, before.Bytes())) })
			})
		}
	}
}

// timeLevels reports each vector level's median, with rings of frames and results that outgrow a core's own caches.
func timeLevels(b *testing.B, bound *plan.Plan, input func() [3]tensor.Plane) {
	const ring = 4
	var frames [ring][3]tensor.Plane
	var results [ring][]byte
	for i := range ring {
		frames[i] = input()
		result, free, err := executor{}.Allocate(bound.Bytes())
		if err != nil {
			b.Fatal(err)
		}
		defer free()
		results[i] = result
	}
	chains, times := map[string][]plan.Link{}, map[string][]time.Duration{}
	for _, l := range levels[1:] {
		if l.supported {
			chains[l.name], _ = executor{l}.Chain(len(bound.Steps))
		}
	}
	job := &plan.Job{Plan: bound}
	for turn := 0; b.Loop(); {
		for name, links := range chains {
			for range 2 * ring {
				job.In, job.Out, job.Padded = frames[turn%ring], results[turn%ring], turn >= ring
				start := time.Now()
				_ = plan.Run(links, job)
				times[name] = append(times[name], time.Since(start))
				turn++
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, all := range times {
		b.ReportMetric(slices.Sorted(slices.Values(all))[len(all)/2].Seconds()*1000, name+"-ms")
	}
}
