package plan

import (
	"fmt"

	"github.com/streamd-io/streamd/tensor"
)

// Swscale says how FFmpeg is to convert a frame, for a pass that reads that RGB in place of the frame's planes.
type Swscale struct {
	Matrix    tensor.Matrix
	FullRange bool
}

// Read makes a frame the input of the job's plan.
func (j *Job) Read(frame *tensor.Frame) error {
	how := j.Plan.Steps[0][0].Swscale
	if how == nil || frame.Swscale == nil && frame.Format.Model == tensor.RGB {
		j.In = frame.Planes
		return nil
	}
	rgb, err := frame.Swscale.ToRGB(j.rgb, how.Matrix, how.FullRange)
	if err != nil {
		return fmt.Errorf("converting frame %d like FFmpeg: %w", frame.Index, err)
	}
	j.rgb, j.In = rgb, [3]tensor.Plane{rgb}
	return nil
}
