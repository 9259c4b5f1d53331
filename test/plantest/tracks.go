package plantest

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// AfterNMS returns a function that takes one output's items through stages that follow nms, such as "tracker".
func AfterNMS(t Failer, list string) func(*stages.Item) {
	var steps []func(*stages.Item) error
	for _, stage := range Parse(t, "[detect: m, nms: boxes, "+list+"]").Later[2:] {
		steps = append(steps, stage.Later.(stages.Processor).Start(nil))
	}
	return func(it *stages.Item) {
		for _, step := range steps {
			if err := step(it); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// Detected returns the item of a frame at a time, as nms leaves it.
func Detected(width, height int, at time.Duration, boxes []plan.Box) *stages.Item {
	sample := tensor.Sample{Width: width, Height: height, PTS: int64(at)}
	return &stages.Item{Boxes: boxes, Samples: []tensor.Sample{sample}, Clock: stages.Clock{Played: at}}
}

// Walkers returns the boxes of people who walk in circles in a square of a side, as a detector would find them.
// A tenth of them are weak. Each person has the same place in every frame.
func Walkers(r *rand.Rand, people int, side float64, frames int, fps float64) [][]plan.Box {
	const width, height, radius = 30, 80, 100
	scene := make([][]plan.Box, frames)
	for range people {
		x, y := 2*radius+r.Float64()*(side-4*radius), 2*radius+r.Float64()*(side-4*radius)
		phase, pace := r.Float64()*2*math.Pi, (r.Float64()-0.5)*1.5/fps
		for frame := range scene {
			sin, cos := math.Sincos(phase + pace*float64(frame))
			left, top := x+radius*cos, y+radius*sin
			box := plan.Box{Score: 0.9}
			for i, edge := range [...]float64{left, top, left + width, top + height} {
				box.Corners[i] = float32(edge + r.NormFloat64())
			}
			if r.IntN(10) == 0 {
				box.Score = 0.3
			}
			scene[frame] = append(scene[frame], box)
		}
	}
	return scene
}
