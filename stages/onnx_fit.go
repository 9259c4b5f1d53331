package stages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/tensor"
)

// The layouts of an image and of a clip, each letter an axis.
var layoutsByRank = map[int][]string{4: {"nchw", "nhwc"}, 5: {"ncthw", "ntchw", "nthwc"}}

// modelFile returns nil unless the image goes to a model in the daemon. The place is among the written stages.
func (p *Pipeline) modelFile() (file *onnxfile.Model, place int) {
	place = len(p.written) - len(p.Later)
	if len(p.Later) > 0 {
		if stage, is := p.Later[0].Later.(*onnx); is {
			file = stage.file
		}
	}
	return file, place
}

// checkModel holds the model against the stages on both sides of it, as far as that does not depend on the frame.
func (p *Pipeline) checkModel(trial *compiler) bool {
	file, place := p.modelFile()
	if file == nil {
		return true
	}
	if refusal := p.misfit(trial); refusal != nil {
		refusal.node.Errorf("onnx: %v", refusal.cause)
		return false
	}
	image, rows := trial.rows[0].Out, cmp.Or(file.Batch(), 1)
	isSettled, outputs := true, map[string]tensor.Tensor{}
	for _, output := range file.Outputs {
		shape := file.Shape(output, rows)
		isSettled = isSettled && shape != nil
		outputs[output.Name] = tensor.Tensor{DType: output.Type.DType(), Shape: shape}
	}
	if trial.rows[0].sizeIsMadeUp {
		return true
	}
	if len(file.Input.Axes) == 4 && (!isSettled || !file.HasFixedSize()) {
		check := func(outputs map[string]tensor.Tensor) error { return p.checkReply(outputs, image, 1) }
		p.trial = &plan.Trial{Image: image, Check: check}
	}
	if !isSettled {
		return true
	}
	err := p.checkReply(outputs, image, rows)
	if err != nil {
		p.written[place+1].node.Errorf("%v", err)
	}
	return err == nil
}

func (p *Pipeline) checkReply(outputs map[string]tensor.Tensor, image plan.Image, rows int) error {
	if len(p.Later) > 1 {
		if next, checks := p.Later[1].Later.(ReplyChecker); checks {
			return next.CheckReply(outputs, image, rows)
		}
	}
	return nil
}

// misfit returns nil if the model takes what has been compiled, and otherwise says which stages to change.
func (p *Pipeline) misfit(c *compiler) *refusal {
	file, place := p.modelFile()
	if file == nil {
		return nil
	}
	row, input := c.rows[0], file.Input
	has, want := row.Out, wantedBy(input, layoutOf(row, len(input.Axes)), row.Out.Channels)
	var changes []string
	if want.dtype != has.DType {
		parameters := fmt.Sprintf("{dtype: %s}", want.dtype)
		if plan.IsFloat(want.dtype) {
			parameters += " (with scale: true, if the model takes values from 0 to 1)"
		}
		changes = append(changes, p.advise(parameters, "to_dtype"))
	}
	if want.layout != layoutOf(row, len(input.Axes)) {
		changes = append(changes, p.advise(want.layout, "layout"))
	}
	switch want.channels {
	case 0, has.Channels:
	case 1:
		changes = append(changes, p.advise(gray, "convert_color"))
	case plan.Channels:
		changes = append(changes, p.advise(rgb, "convert_color"))
	default:
		changes = append(changes, "an image has 1 or 3 channels, so export the model for one of those")
	}
	width, height := cmp.Or(want.width, has.Width), cmp.Or(want.height, has.Height)
	if !row.sizeIsMadeUp && (width != has.Width || height != has.Height) {
		size := fmt.Sprintf("{width: %d, height: %d}", width, height)
		sizers := []string{"letterbox", "resize", "center_crop", "crop", "random_resized_crop", "random_crop", "three_crop"}
		changes = append(changes, p.advise(size, sizers...))
	}
	if changes == nil {
		return nil
	}
	gets := has.Describe(len(c.rows))
	if row.sizeIsMadeUp {
		gets = fmt.Sprintf("%s %s", has.DType, has.Layout())
	}
	cause := fmt.Errorf("the model takes %s, and would get %s; %s", input, gets, strings.Join(changes, "; "))
	return &refusal{p.written[place], cause}
}

// wanted is what a model takes. A size of 0 is any.
type wanted struct {
	dtype                           tensor.DType
	layout                          string
	frames, channels, height, width int
}

func layoutOf(row *pass, rank int) string {
	switch {
	case rank == 4:
		return row.Out.Layout()
	case !row.Out.Planar:
		return "nthwc"
	case row.timeFirst:
		return "ntchw"
	default:
		return "ncthw"
	}
}

// wantedBy reads an input in the layout that puts the channels on the likeliest axis. The pipeline's own wins a tie.
func wantedBy(input onnxfile.Value, own string, channels int) wanted {
	size := func(layout string, axis rune) int {
		if at := strings.IndexRune(layout, axis); at >= 0 {
			return input.Axes[at].Size
		}
		return 0
	}
	// A picture is never as narrow as its channels are few.
	isNarrow := func(side int) bool { return side == 1 || side == plan.Channels }
	likelihood := func(layout string) int {
		found := size(layout, 'c')
		if found == 0 && (isNarrow(size(layout, 'h')) || isNarrow(size(layout, 'w'))) {
			return -1
		}
		return slices.Index([]bool{isNarrow(found) && found != channels, found == 0 || found == channels}, true)
	}
	layouts := slices.Concat([]string{own}, layoutsByRank[len(input.Axes)])
	best := slices.MaxFunc(layouts, func(a, b string) int { return likelihood(a) - likelihood(b) })
	return wanted{input.Type.DType(), best, size(best, 't'), size(best, 'c'), size(best, 'h'), size(best, 'w')}
}

// advise says to give parameters to the last stage of these names, or to add the first of them.
func (p *Pipeline) advise(parameters string, names ...string) string {
	for _, item := range slices.Backward(p.items) {
		if !slices.Contains(names, item.name) {
			continue
		}
		advice := fmt.Sprintf("change %s at %s to %s", item.name, item.node.Place(), parameters)
		if preset := item.node.Name(); presets[preset] != nil {
			advice += fmt.Sprintf(", after writing out the preset as `streamd stages %s` shows", preset)
		}
		return advice
	}
	return fmt.Sprintf("add %s: %s before it", names[0], parameters)
}

// CheckFrames records a mistake unless a model in the daemon takes clips of so many frames, or for 0 single images.
func (p *Pipeline) CheckFrames(frames int) {
	for _, later := range p.Later {
		if branch, is := later.Later.(Branch); is {
			branch.Inner().CheckFrames(0)
		}
	}
	file, place := p.modelFile()
	if file == nil {
		return
	}
	trial, _ := p.try(true)
	row, rank := trial.rows[0], len(file.Input.Axes)
	want := wantedBy(file.Input, layoutOf(row, rank), row.Out.Channels)
	switch at, input := p.written[place].node, strict.Own(file.Input.String()); {
	case rank == 4 && frames > 0:
		at.Errorf("onnx: the model takes single images, %s, and would get clips; remove clip", input)
	case rank == 5 && frames == 0:
		at.Errorf("onnx: the model takes clips, %s, and would get single images; add clip: {frames: %d} to the stream",
			input, cmp.Or(want.frames, 16))
	case want.frames != 0 && want.frames != frames:
		at.Errorf("onnx: the model takes %s, and would get clips of %d; set the clip's frames to %d",
			input, frames, want.frames)
	}
}
