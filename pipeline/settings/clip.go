package settings

import (
	"fmt"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
)

// MaxOpenClips is how many clips of an output may have begun and not ended.
const MaxOpenClips = 4096

// Row describes one row of the tensors that a plan of the output gives: a picture, or a clip of them.
func (o *Output) Row(bound *plan.Plan) plan.Image { return bound.Row(o.Clip) }

// OpenClips returns the most that an output with clips gathers at once.
func (o *Output) OpenClips() int { return (o.Clip.Span() + o.Clip.Step - 1) / o.Clip.Step }

// heldFrames bounds the prepared frames that the open clips hold. They share them, unless each has its own draw.
func (o *Output) heldFrames() int {
	apart := o.OpenClips() * o.Clip.Frames
	if o.Pipeline.IsRandom() {
		return apart
	}
	spacing := o.Clip.Stride // becomes its greatest common divisor with the step
	for rest := o.Clip.Step; rest > 0; {
		spacing, rest = rest, spacing%rest
	}
	return min(apart, (o.Clip.Span()-1)/spacing+1)
}

// HoldsClips returns an error if the output has clips, and those of a plan would be over a limit.
func (o *Output) HoldsClips(bound *plan.Plan) error {
	if o.Clip == nil {
		return nil
	}
	row, rows, remedy := o.Row(bound), len(bound.Rows), "clip.frames"
	if o.Batch != nil {
		rows, remedy = o.Batch.Size, "clip.frames or the batch's size"
	}
	switch held := o.heldFrames(); {
	case rows*row.Frames > plan.MaxClipFrames:
		return fmt.Errorf("%d rows of %d frames are over the limit of %d frames in a message; lower %s",
			rows, row.Frames, plan.MaxClipFrames, remedy)
	case rows*row.Bytes() > stages.MaxTensorBytes:
		return fmt.Errorf("the clips would be %s, over the limit of %d bytes; resize to less, or lower %s",
			row.Describe(rows), stages.MaxTensorBytes, remedy)
	case held > plan.MaxClipFrames || held*bound.Bytes() > stages.MaxTensorBytes:
		return fmt.Errorf("clips that overlap would hold %d frames of %d bytes, over the limit of %d frames or %d bytes; "+
			"resize to less, or raise clip.step", held, bound.Bytes(), plan.MaxClipFrames, stages.MaxTensorBytes)
	}
	return nil
}

func (o *Output) describeClips(bound *plan.Plan) string {
	const mebibyte = 1 << 20
	held := (o.heldFrames()*bound.Bytes() + mebibyte - 1) / mebibyte
	return fmt.Sprintf("clip: %s, with stride %d and step %d, holding up to %d MiB of frames",
		o.Row(bound).Describe(len(bound.Rows)), o.Clip.Stride, o.Clip.Step, held)
}
