package chain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// branch takes the crops of each frame through a pipeline of their own. One node makes them, and the next adds
// their results to the frame's item. In between, a model may have the crops of several frames.
type branch struct {
	*Output
	link     string
	selector *stages.Selector
	inner    *stages.Pipeline
	passes   *cropPasses
	model    *cropModel // if it has one
	// empty is the result for a frame with no crops. Its tensors have the shapes that were last seen.
	empty          stages.Crops
	surplus, unfit tally
}

// tally counts the boxes that are left out for one reason, and logs that once a minute.
type tally struct {
	total int
	logs  rate.Sometimes
}

func (o *Output) addBranch(name string, stage stages.Branch) {
	b := &branch{Output: o, selector: stage.(stages.Cropper).Selector(o.Pipeline), inner: stage.Inner()}
	b.surplus.logs.Interval, b.unfit.logs.Interval = time.Minute, time.Minute
	b.empty = b.selector.Empty()
	b.passes = newCropPasses(o, b.inner)
	if !b.inner.EndsInFrames() {
		b.model = newCropModel(o, b.empty.Name, b.inner.Later)
	}
	b.link = b.empty.Name + "." + name
	o.nodes = append(o.nodes, node{work: b.begin})
	place := slices.IndexFunc(o.Pipeline.Later, func(later stages.Named) bool { return any(later.Later) == stage })
	o.releaseFrameUnlessIn(o.Pipeline.Later[place+1:])
	o.nodes = append(o.nodes, node{work: b.finish, always: true})
}

func (b *branch) begin(it *item) error {
	name := b.empty.Name
	for other := range it.Tensors {
		if other == name || strings.HasPrefix(other, name+".") {
			return fmt.Errorf("the model's output %.40q is named like the crops; give each_box another name with as", other)
		}
	}
	start := time.Now()
	chosen := b.selector.Select(&it.Item, stages.Binding{
		Format: it.frame.Format, Fuse: b.Fuse, Seed: int64(b.Seed), Stream: b.owner.Settings.Name, Index: it.frame.Index,
	})
	it.LeftOut.Surplus += chosen.Surplus
	it.LeftOut.Unfit += chosen.Unfit
	b.note(&b.surplus, chosen.Surplus, "boxes were left out, since a frame had more than max_boxes", "as", name)
	b.note(&b.unfit, chosen.Unfit, "boxes were left out, since their pipeline cannot take them",
		"as", name, "cause", chosen.Cause)
	it.Crops = append(it.Crops, stages.Crops{Name: name, Rows: chosen.Rows})
	if len(chosen.Rows) == 0 {
		return nil
	}
	it.ifLost(chosen.Undo)
	result := &it.Crops[len(it.Crops)-1]
	if encoder := b.inner.Encoder(); encoder != nil {
		defer it.time(b.link, start)
		files, err := b.passes.encode(it, chosen.Plans, encoder)
		result.Tensors = pictures(files)
		return err
	}
	crops, err := b.passes.batch(it, chosen)
	it.time(b.link, start)
	if err != nil {
		return err
	}
	if b.model != nil {
		return b.model.send(it, crops, result)
	}
	defer crops.free()
	image := tensor.Tensor{DType: crops.Image.DType, Shape: crops.Image.Shape(len(chosen.Rows))}
	image.Data = slices.Clone(crops.buffer.Data()[:len(chosen.Rows)*crops.Image.Bytes()])
	result.Tensors = map[string]tensor.Tensor{"image": image}
	return nil
}

func (b *branch) finish(it *item) error {
	if err := it.await(); err != nil || it.err != nil {
		return err
	}
	result := &it.Crops[len(it.Crops)-1]
	if len(result.Rows) == 0 {
		result.Tensors = b.empty.Tensors
	} else if b.model != nil {
		b.empty.Tensors = rows.Pick(result.Tensors, nil)
	}
	result.Layout, result.Color = b.empty.Layout, b.empty.Color
	return nil
}

func (b *branch) note(t *tally, boxes int, message string, args ...any) {
	if boxes > 0 {
		t.total += boxes
		t.logs.Do(func() { b.log.Warn(message, append(args, "so_far", t.total)...) })
	}
}

// ifLost has a function called once the item is settled, unless it was published.
func (it *item) ifLost(undo func()) {
	before := it.freeReply
	it.freeReply = func() {
		if before != nil {
			before()
		}
		if it.err != nil {
			undo()
		}
	}
}
