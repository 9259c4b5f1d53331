package stages

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// within returns the stages for a crop of a frame that an outer pipeline reads. The crop is the second.
func (s *eachBox) within(outer *Pipeline) []entry {
	first := s.inner.items[0]
	color, outerColor := *first.stage.(*yuvToRGB), outer.items[0].stage.(*yuvToRGB)
	if color.Matrix == "auto" {
		color.Matrix = outerColor.Matrix
	}
	if color.Range == "auto" {
		color.Range = outerColor.Range
	}
	color.Like = cmp.Or(color.Like, outerColor.Like)
	items := []entry{{&color, first.name, first.node}, {&crop{Width: 1, Height: 1}, "crop", first.node}}
	for _, item := range outer.items {
		if _, stretches := item.stage.(*squarePixels); stretches {
			items = append(items, item)
		}
	}
	return append(items, s.inner.items[1:]...)
}

// bindCrop is Bind for a rectangle of the frame. Only what a pass writes must be within the limits: imagenet stretches
// a box of 2x1000 to 256x128000, but makes only the middle of that.
func bindCrop(items []entry, binding Binding, part image.Rectangle) (*plan.Plan, error) {
	c := &compiler{Binding: binding, rows: []*pass{firstPass(binding.Format, false)}}
	for i, item := range items {
		if i == 1 {
			item.stage = &crop{part.Min.X, part.Min.Y, part.Dx(), part.Dy()}
		}
		if i > 0 && (!c.Fuse || !item.stage.(imageStage).fuses(c.rows[0])) {
			c.steps = append(c.steps, c.rows)
			c.rows = []*pass{c.rows[0].next(0)}
		}
		row := c.rows[0]
		row.Stages = append(row.Stages, item.name)
		var err error
		if drawing, isRandom := item.stage.(random); isRandom {
			err = c.draw(item.name, drawing)
		} else {
			err = row.apply(item.stage.(formula))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", item.node.Place(), item.name, err)
		}
	}
	c.steps = append(c.steps, c.rows)
	for _, step := range c.steps {
		if out := step[0].Out; max(out.Width, out.Height) > tensor.MaxSide || out.Bytes() > MaxTensorBytes {
			return nil, fmt.Errorf("it would become %s, over the limit of %d pixels a side or %d bytes",
				out.Describe(1), tensor.MaxSide, MaxTensorBytes)
		}
	}
	return c.plan(), nil
}

// DescribeLater returns a line for each stage after the image, and below a branch the plan of its crops.
func (p *Pipeline) DescribeLater(fuse bool) (lines []string) {
	for _, later := range p.Later {
		lines = append(lines, later.Name+": "+later.Summary())
		if branch, is := later.Later.(*eachBox); is {
			for _, line := range slices.Concat(branch.describePasses(p, fuse), branch.inner.DescribeLater(fuse)) {
				lines = append(lines, "  "+line)
			}
		}
	}
	return lines
}

func (s *eachBox) describePasses(outer *Pipeline, fuse bool) (lines []string) {
	items := s.within(outer)
	items[1].stage = &anyCrop{}
	compiled, refusal := (&Pipeline{items: items}).try(fuse)
	if refusal != nil {
		return []string{fmt.Sprint("warning: ", refusal.cause)}
	}
	for i, step := range compiled.steps {
		result := strings.Replace(step[0].Out.Describe(1), "[1,", "[N,", 1)
		if step[0].sizeIsMadeUp {
			result = fmt.Sprintf("%s images of several sizes", step[0].Out.DType)
		}
		lines = append(lines, fmt.Sprintf("pass %d: %s -> %s", i+1, strings.Join(step[0].Stages, " + "), result))
	}
	for _, advice := range compiled.rows[0].advice {
		lines = append(lines, "warning: "+advice)
	}
	return lines
}

// anyCrop stands for a box in a trial, where the size stays made up.
type anyCrop struct{ crop }

func (*anyCrop) lower(*pass) error { return nil }

// noCrops returns the tensors that a pipeline's config alone shows it to end with, each with no rows.
func (p *Pipeline) noCrops() map[string]tensor.Tensor {
	none := func(dtype tensor.DType, shape ...int) tensor.Tensor {
		return tensor.Tensor{DType: dtype, Shape: append([]int{0}, shape...)}
	}
	if p.EndsInImage() {
		row := p.Fixed().Output()
		return map[string]tensor.Tensor{"image": {DType: row.DType, Shape: row.Shape(0)}}
	}
	lengths := none(tensor.Int32)
	switch last := p.Later[len(p.Later)-1].Later.(type) {
	case *onnx:
		outputs := map[string]tensor.Tensor{}
		for _, output := range last.file.Outputs {
			if shape := last.file.Shape(output, 1); shape != nil {
				outputs[output.Name] = none(output.Type.DType(), shape[1:]...)
			}
		}
		return outputs
	case *classify:
		return map[string]tensor.Tensor{"classes": none(tensor.Int32, last.Top), "scores": none(tensor.Float32, last.Top)}
	case *jpeg:
		return map[string]tensor.Tensor{"jpeg": none(tensor.Uint8), "jpeg.lengths": lengths}
	case *nms:
		return map[string]tensor.Tensor{
			"boxes": none(tensor.Float32, 4), "scores": none(tensor.Float32), "classes": none(tensor.Int32),
			"boxes.lengths": lengths, "scores.lengths": lengths, "classes.lengths": lengths,
		}
	}
	return nil
}
