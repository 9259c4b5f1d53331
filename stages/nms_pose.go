package stages

import "github.com/streamd-io/streamd/tensor"

const cocoKeypoints = 17

func isPose(format string) bool { return format == "yolov8_pose" || format == "end_to_end_pose" }

func readPose(c *candidates) bool { return c.inOne(c.only(), true, 4, c.keypoints*c.keypointValues) }

// keypoint returns one of a candidate's. Where the model gives no score, it is 1.
func (c *candidates) keypoint(row, i, point int) (x, y, score float32) {
	first := point * c.keypointValues
	score = 1
	if c.keypointValues == 3 {
		score = c.extras.At(row, i, first+2)
	}
	return c.extras.At(row, i, first), c.extras.At(row, i, first+1), score
}

// keypointsOf gives x, y and a score for each point. They are clipped to the frame, as the boxes are.
func keypointsOf(c *candidates, kept []sighting) (map[string]tensor.Tensor, error) {
	values := make([]float32, 0, len(kept)*c.keypoints*3)
	for _, seen := range kept {
		for i := range c.keypoints {
			x, y, score := c.keypoint(seen.row, int(seen.Index), i)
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
