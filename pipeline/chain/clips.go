package chain

import (
	"errors"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// clip is the prepared frames of one sample. Its last frame's item takes it through the chain.
type clip struct {
	start   ClipStart
	plan    *plan.Plan
	samples []tensor.Sample
	indices []int
	frames  []*sink.Buffer // which it shares with the clips that it overlaps
	damaged bool
}

// release takes nil too.
func (c *clip) release() {
	if c != nil {
		c.keepLast(0)
	}
}

func (c *clip) keepLast(count int) {
	first := len(c.frames) - count
	for _, frame := range c.frames[:first] {
		frame.Release()
	}
	c.frames = slices.Delete(c.frames, 0, first)
}

// clips makes an output's frames into clips, in two nodes. gather runs the passes as each frame is offered, so that
// no busy model can cost it one. Only whole clips wait in the mailbox, and layOut writes out those that are admitted.
type clips struct {
	*passes
	counter
	preparing []node
	frames    *sink.Pool
	open      []*clip // the oldest is first
}

func newClips(p *passes) *clips {
	c := &clips{passes: p, preparing: p.nodes(), frames: p.pool.Beside()}
	c.frames.KeepSpares() // a clip's frames come back all at once
	p.closers = append(p.closers, c.discard, c.frames.Close)
	return c
}

func (c *clips) discard() {
	for _, open := range c.open {
		open.release()
	}
	c.open = nil
}

// gather gives the item the clip that its frame ends, and else ends the item.
func (c *clips) gather(it *item) error {
	if c.isComplete() {
		return meter.Limit
	}
	err := c.take(it)
	if err == nil {
		err = c.judgeMotion(it)
	}
	it.position.Clip = c.resumeAt(it.frame, c.open)
	switch {
	case err != nil:
		return err
	case it.clip == nil:
		return meter.Clip
	case c.gate != nil && c.stillFor >= max(c.Clip.Span(), c.Clip.Step):
		return meter.Motion
	}
	return nil
}

// judgeMotion lets no frame be left out, which would make a hole. It only counts those since the last change.
func (c *clips) judgeMotion(it *item) error {
	if c.gate == nil {
		return nil
	}
	err := c.gate.judge(it)
	if errors.Is(err, meter.Motion) {
		c.stillFor++
		return nil
	}
	c.stillFor = 0
	return err
}

// take counts a frame, and adds it to the clips that it is in. If it fails, the count starts again.
func (c *clips) take(it *item) error {
	if !c.count(it.frame) {
		c.discard()
	}
	c.warnOfLowRate(it.frame)
	err := c.begin(it.frame)
	if err == nil {
		err = c.share(it)
	}
	if err != nil {
		c.discard()
		c.place = -1
		return err
	}
	if len(c.open) > 0 && len(c.open[0].frames) == c.Clip.Frames {
		it.clip, it.plan = c.open[0], c.open[0].plan
		c.open = slices.Delete(c.open, 0, 1)
	}
	return nil
}

// begin opens a clip if the frame is the first of one. Random stages draw here, for all its frames.
func (c *clips) begin(frame Frame) error {
	if c.place%int64(c.Clip.Step) != 0 {
		return nil
	}
	bound, err := c.planFor(frame)
	if err == nil {
		c.open = append(c.open, &clip{start: c.startAt(frame), plan: bound, samples: c.samplesOf(frame, bound)})
	}
	return err
}

// share prepares a frame once for all the clips that have it, unless they have drawn different plans.
func (c *clips) share(it *item) error {
	defer it.releaseBuffer()
	for _, open := range c.open {
		if (c.place-open.start.Place)%int64(c.Clip.Stride) != 0 {
			continue
		}
		if open.plan != it.plan {
			if err := c.runPasses(it, open.plan); err != nil {
				return err
			}
		}
		it.buffer.Hold()
		open.frames = append(open.frames, it.buffer)
		open.indices = append(open.indices, int(it.frame.Index))
		open.damaged = open.damaged || it.frame.Damaged
	}
	return nil
}

func (c *clips) runPasses(it *item, bound *plan.Plan) error {
	it.releaseBuffer()
	err := c.try(it, func() (err error) {
		it.buffer, err = c.frames.Lend(sink.ExtentOf(1, bound.Bytes(), nil))
		return err
	})
	if err != nil {
		return err
	}
	it.plan, it.job, it.jobErr = bound, <-c.jobs, nil
	it.isPadded = takeContents(it.buffer).pads(0, bound)
	for i := range c.preparing {
		c.preparing[i].process(it)
	}
	return it.err
}

// warnOfLowRate speaks up where a dataset would repeat frames, and so give other clips.
func (c *clips) warnOfLowRate(frame Frame) {
	if c.FPS != nil && c.place > 0 && !c.hasWarned && c.skipsInterval(frame, *c.FPS) {
		c.hasWarned = true
		c.log.Warn("the source has fallen below fps, so its clips last longer than a dataset's; lower fps")
	}
}

// reserve has nothing to wait for, since the passes have been run.
func (*clips) reserve() {}

func (c *clips) bind(it *item) error {
	it.Image, it.Samples = c.Row(it.plan), it.clip.samples
	for i := range it.Samples {
		sample := &it.Samples[i]
		sample.Indices, sample.Damaged = it.clip.indices, it.clip.damaged
		if !c.Export { // its age counts from when it could first be made
			sample.Arrival = it.frame.Arrival.UnixNano()
		}
	}
	return nil
}

func (c *clips) nodes() []node { return []node{{work: c.layOut}} }

// layOut copies a clip's frames into its message, or into its rows of a batch.
func (c *clips) layOut(it *item) error {
	defer it.time("clip", time.Now())
	if it.buffer == nil {
		if err := c.lend(it, it, len(it.Samples)); err != nil {
			return err
		}
	}
	var moves []plan.Move
	for t, frame := range it.clip.frames {
		moves = append(moves, it.Image.Insert(it.buffer.Data(), len(it.Samples), t, frame.Data(), 0)...)
	}
	if err := c.copy(it, moves...); err != nil {
		return err
	}
	it.clip.keepLast(1)
	return nil
}

// showLastFrame makes the item of a clip that has been published into that of its last frame, for viewers.
func (it *item) showLastFrame() {
	if it.clip != nil {
		it.releaseBuffer()
		it.buffer, it.Image = it.clip.frames[0], it.plan.Output()
		it.buffer.Hold()
	}
}
