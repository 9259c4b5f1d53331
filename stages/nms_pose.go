package stages

import "github.com/streamd-io/streamd/tensor"

const cocoKeypoints = 17

func readPose(c *candidates) bool { return c.inOne(c.only(), true, 4, 3*c.keypoints) }

// keypointsOf gives x, y and a score for each point. They are clipped to the frame, as the boxes are.
func keypointsOf(c *candidates, kept []sighting) (map[string]tensor.Tensor, error) {
	values := make([]float32, 0, len(kept)*c.keypoints*3)
	for _, seen := range kept {
		value := func(i int) float32 { return c.extras.At(seen.row, int(seen.Index), i) }
		for i := range c.keypoints {
			x, y, score := value(3*i), value(3*i+1), value(3*i+2)
			if !allFinite(x, y, score) {
				values = append(values, 0, 0, 0)
				continue
			}
			at := seen.point(float64(x), float64(y))
			values = append(values, seen.clip(0, float32(at[0])), seen.clip(1, float32(at[1])), score)
		}
	}
	return map[string]tensor.Tensor{"keypoints": tensor.Of(values, len(kept), c.keypoints, 3)}, nil
}
