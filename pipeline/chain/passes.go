package chain

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// maker makes the tensor of each item that is admitted: passes do, or else clips.
type maker interface {
	// reserve waits until it has room for another item.
	reserve()
	// bind gives the item its plan, Image and Samples.
	bind(*item) error
	nodes() []node
}

// passes runs an output's image stages, fused into a plan, on the executor. Each of its links is a node.
type passes struct {
	*Output
	links []plan.Link
	jobs  chan *plan.Job // that are idle. Each has scratch memory of its own
	next  *plan.Job      // for the next item
	bound atomic.Pointer[plan.Plan]
}

func newPasses(o *Output) *passes {
	links, depth := o.Executor.Chain(o.Pipeline.Steps(o.Fuse))
	p := &passes{Output: o, links: links, jobs: make(chan *plan.Job, depth)}
	for range depth {
		p.jobs <- &plan.Job{}
	}
	return p
}

func (p *passes) nodes() []node {
	nodes := []node{{work: p.prepare}}
	_, onGPU := p.Executor.GPU()
	for i, link := range p.links {
		name := fmt.Sprint("pass_", i+1)
		if onGPU {
			name = [...]string{"upload", "device"}[min(i, 1)]
		}
		nodes = append(nodes, node{inline: i == 0 && !onGPU, always: true, work: func(it *item) error {
			if it.err == nil && it.jobErr == nil {
				defer it.time(name, time.Now())
				it.jobErr = link(it.job)
			}
			return nil
		}})
	}
	return append(nodes, node{work: p.finish, inline: true, always: true})
}

// reserve waits until the executor has room for another frame.
func (p *passes) reserve() { p.next = <-p.jobs }

func (p *passes) bind(it *item) (err error) {
	it.job = p.next
	it.plan, err = p.planFor(it.frame)
	if err == nil {
		it.Image, it.Samples = it.plan.Output(), p.samplesOf(it.frame, it.plan)
	}
	return err
}

// planFor returns the last plan again, unless the format is new or there are random stages.
func (p *passes) planFor(frame Frame) (*plan.Plan, error) {
	before := p.bound.Load()
	if before != nil && before.Format == frame.Format && !p.Pipeline.IsRandom() {
		return before, nil
	}
	bound, err := p.Pipeline.Bind(stages.Binding{
		Format: frame.Format, Fuse: p.Fuse, Seed: int64(p.Seed), Stream: p.owner.Settings.Name, Index: frame.Index,
	})
	if err == nil {
		err = p.HoldsClips(bound)
	}
	switch {
	case err != nil && before == nil:
		return nil, neverFitted{err}
	case err != nil && frame.Live:
		return nil, fmt.Errorf("the pipeline does not fit the camera's new frames: %w", err)
	case err != nil:
		return nil, err
	case before == nil && frame.Live: // a camera may come to a size that fits
		p.clearFailure()
	}
	p.bound.Store(bound)
	return bound, nil
}

func (p *passes) samplesOf(frame Frame, bound *plan.Plan) []tensor.Sample {
	sample := tensor.Sample{Stream: p.owner.Settings.Name, Index: frame.Index, PTS: int64(frame.PTS)}
	sample.Damaged = frame.Damaged
	sample.Width, sample.Height = frame.Format.Upright()
	if !frame.CameraTime.IsZero() {
		sample.Camera = frame.CameraTime.UnixNano()
	}
	if !p.Export {
		sample.Arrival = frame.Arrival.UnixNano()
	}
	return bound.Samples(sample)
}

// prepare gives the image its place in the message, unless it has one in a batch or among the frames of clips.
func (p *passes) prepare(it *item) error {
	if it.buffer == nil {
		p.freeBuffer(it)
		if err := p.lend(it, it, len(it.Samples)); err != nil {
			return err
		}
		it.isPadded = takeContents(it.buffer).pads(0, it.plan)
	}
	it.job.Padded = it.isPadded
	it.job.Plan, it.job.Out = it.plan, it.buffer.Data()
	return p.try(it, func() error { return it.job.Read(it.Frame) })
}

func (p *passes) finish(it *item) error {
	job, err := it.job, it.jobErr
	if err != nil {
		*job = plan.Job{}
		err = p.retry(it, err, func() error {
			links, _ := p.Executor.Chain(len(it.plan.Steps)) // the usual ones are busy with later frames
			again := &plan.Job{Plan: it.plan, Out: it.buffer.Data()}
			if err := again.Read(it.Frame); err != nil {
				return err
			}
			return plan.Run(links, again)
		})
	}
	it.job = nil
	p.jobs <- job
	if err != nil || it.err != nil {
		return err
	}
	it.hasImage = true
	if it.batch == nil {
		it.buffer.SwapNote(contents{it.plan})
	}
	p.owner.OnImage(p.Output, it.frame, it.plan, it.buffer.Data())
	return nil
}

// lend gives an item a buffer for so many rows like those of a frame.
func (c *chain) lend(it, like *item, rows int) error {
	return like.output.try(like, func() (err error) {
		it.buffer, err = c.pool.Lend(sink.ExtentOf(rows, like.Image.Bytes(), like.Samples))
		return err
	})
}

// copy makes moves between buffers for a frame, which a GPU may fail as it may a pass.
func (c *chain) copy(frame *item, moves ...plan.Move) error {
	return frame.output.try(frame, func() error { return plan.Copy(c.Executor, moves...) })
}

// contents are the plans whose results lie in a buffer, one after the other. They are noted on it once they are whole.
type contents []*plan.Plan

func takeContents(buffer *sink.Buffer) contents {
	before, _ := buffer.SwapNote(nil).(contents)
	return before
}

// pads reports whether a result that starts at a byte would find its padding there.
func (c contents) pads(start int, next *plan.Plan) bool {
	for _, earlier := range c {
		if start == 0 {
			return earlier.PadsLike(next)
		}
		start -= earlier.Bytes()
	}
	return false
}
