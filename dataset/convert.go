package dataset

import (
	"fmt"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// part is what one output makes of one sample.
type part struct {
	shape   shape // zero until the first frame, if a draw or the caller decides it
	indices []int
	clip    *plan.Clip
	draws   stages.Binding // only what random stages draw from
	data    []byte         // its room in the batch
	rows    []tensor.Sample

	bound // to this sample's draws
}

// bound is a plan, and what it was made from.
type bound struct {
	plan     *plan.Plan
	pipeline *stages.Pipeline
	format   tensor.Format
}

// use is a frame's place in a clip.
type use struct {
	*part
	t int
}

func (w *worker) newPart(it *item, s slot, output int, indices []int) part {
	o := &w.Outputs[output]
	p := part{indices: o.take(indices), draws: o.draws(s.order, s.sample), data: s.memory[output]}
	if w.Clip != nil || s.item != nil {
		p.clip = &plan.Clip{Frames: len(p.indices)}
	}
	if known := it.video.output.shapes[output]; !known.isDrawn && s.item == nil {
		p.shape = known.shape
	}
	return p
}

// converter takes frames through the pipeline of one output, for one worker.
type converter struct {
	executor plan.Executor
	fuse     bool
	shared   bound // by all samples, if the pipeline draws nothing
	chains   map[int][]plan.Link
	job      plan.Job
	// A frame that is not made in its place is made beside it.
	onHost, onDevice scratch
}

type scratch struct {
	memory []byte
	free   func()
}

// convert puts a frame at each of its uses. It goes through each plan once, and is copied from there.
func (c *converter) convert(left *stages.Pipeline, frame *tensor.Frame, uses []use) error {
	var done *plan.Plan
	for _, u := range uses {
		if err := c.prepare(u, left, frame); err != nil {
			return err
		}
		if u.plan != done {
			done = u.plan
			isPlaced, err := c.run(frame, u)
			if err != nil {
				return deviceError(err)
			}
			if isPlaced {
				continue
			}
		}
		moves := u.shape.image.Insert(u.data, u.shape.rows, u.t, c.job.Out, c.job.Gap)
		if err := plan.Copy(c.executor, moves...); err != nil {
			return deviceError(err)
		}
	}
	return nil
}

// prepare gives a part its plan and its shape, and at its first frame its rows.
func (c *converter) prepare(u use, left *stages.Pipeline, frame *tensor.Frame) error {
	if err := c.bind(u.part, left, frame.Format); err != nil {
		return err
	}
	made := shapeOf(u.plan, u.clip)
	if u.shape == (shape{}) {
		u.shape = made
	}
	if made != u.shape || made.bytes() > len(u.data) {
		return fmt.Errorf("its size changes: frame %d gives %s, and the first %s", frame.Index, made, u.shape)
	}
	if u.t == 0 {
		s := tensor.Sample{Index: frame.Index, PTS: int64(frame.PTS), Indices: u.indices}
		s.Width, s.Height = frame.Format.Upright()
		u.rows = u.plan.Samples(s)
	}
	return nil
}

// bind draws once for a whole clip.
func (c *converter) bind(p *part, left *stages.Pipeline, format tensor.Format) (err error) {
	kept := &c.shared
	if left.IsRandom() {
		kept = &p.bound
	}
	if kept.plan == nil || kept.pipeline != left || kept.format != format {
		binding := p.draws
		binding.Format, binding.Fuse = format, c.fuse
		kept.pipeline, kept.format = left, format
		kept.plan, err = left.Bind(binding)
	}
	p.bound = *kept
	return err
}

// run leaves a frame's result in the job. That is its place in the clip, if the executor can write there.
func (c *converter) run(frame *tensor.Frame, u use) (isPlaced bool, err error) {
	size := u.plan.Bytes()
	pieces, piece := u.shape.image.Pieces(u.shape.rows)
	spreader, is := c.executor.(plan.Spreader)
	isPlaced = pieces == 1 || is && spreader.Spreads(u.plan)
	c.job.Plan, c.job.Gap = u.plan, 0
	if err := c.job.Read(frame); err != nil {
		return false, err
	}
	if isPlaced {
		c.job.Gap = min(pieces-1, 1) * (len(u.indices) - 1) * piece
		c.job.Out = u.data[u.t*piece:][:size+(pieces-1)*c.job.Gap]
	} else if c.job.Out, err = c.scratchBeside(u.data, size); err != nil {
		return false, err
	}
	return isPlaced, plan.Run(c.chain(len(u.plan.Steps)), &c.job)
}

func (c *converter) chain(steps int) []plan.Link {
	if c.chains == nil {
		c.chains = map[int][]plan.Link{}
	}
	if c.chains[steps] == nil {
		c.chains[steps], _ = c.executor.Chain(steps)
	}
	return c.chains[steps]
}

func (c *converter) scratchOf(size int) ([]byte, error) { return c.onHost.take(c.executor, size) }

func (c *converter) scratchBeside(place []byte, size int) ([]byte, error) {
	if device, has := c.executor.(plan.DeviceMemory); has && device.IsOnDevice(place) {
		return c.onDevice.take(device.OnDevice(), size)
	}
	return c.scratchOf(size)
}

func (c *converter) freeScratch() {
	c.onHost.release()
	c.onDevice.release()
}

func (s *scratch) take(allocator tensor.Allocator, size int) (_ []byte, err error) {
	if len(s.memory) < size {
		s.release()
		s.memory, s.free, err = allocator.Allocate(size)
		if err != nil {
			return nil, err
		}
	}
	return s.memory[:size], nil
}

func (s *scratch) release() {
	if s.memory != nil {
		s.free()
		s.memory = nil
	}
}
