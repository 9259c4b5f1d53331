package cpu

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/test/plantest"
)

// BenchmarkCrops times a frame's crops with plans that are bound anew, as each_box must, and with one that is kept.
func BenchmarkCrops(b *testing.B) {
	const crops = 8
	binding := stages.Binding{Format: plantest.Format("yuv420p", 1920, 1080), Fuse: true}
	selector := plantest.Selector(b, "[detect: m, nms: boxes, each_box: {pipeline: imagenet}]")
	e, _ := New("")
	links, _ := e.Chain(1)
	for _, size := range [][2]float32{{60, 150}, {300, 700}} {
		it := &stages.Item{}
		for i := range crops {
			x := float32(101 * i)
			it.Boxes = append(it.Boxes, plan.Box{Corners: [4]float32{x, 33, x + size[0], 33 + size[1]}})
		}
		bind := func() *plan.Plan { return plan.Join(selector.Select(it, binding).Plans) }
		job := &plan.Job{Plan: bind(), In: plantest.Noise(b, rand.New(rand.NewPCG(0, 0)), binding.Format)}
		job.Out = make([]byte, job.Plan.Bytes())
		for _, binds := range []bool{true, false} {
			b.Run(fmt.Sprintf("%gx%g/binds=%v", size[0], size[1], binds), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if binds {
						job.Plan = bind()
					}
					if err := plan.Run(links, job); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*crops), "µs/crop")
			})
		}
	}
}
