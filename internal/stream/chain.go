package stream

import (
	"context"
	"errors"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// chain takes an output's frames through a row of goroutines:
//
//	admit ─▶ link ─▶ … ─▶ link ─▶ send
type chain struct {
	*output
	attempt *attempt
	resume  position
	frames  chan decoded
}

// job carries a frame down the chain. A chain has a fixed number, which bounds its memory and its lag.
type job struct {
	plan.Job
	frame   decoded
	samples []tensor.Sample
	buffer  sink.Buffer
	err     error // a failed job skips the remaining links
}

// run returns once frames is closed and drained. It calls stop if the stream cannot go on, or need not.
func (c *chain) run(ctx context.Context, stop func()) error {
	links, depth := c.attempt.Executor.Chain(c.Pipeline.Steps(c.Fuse))
	jobs, idle := make([]job, depth), make(chan *job, depth)
	for i := range jobs {
		idle <- &jobs[i]
		defer jobs[i].buffer.Free()
	}
	last := make(chan *job, depth)
	go c.admit(idle, last)
	for i, link := range links {
		in := last
		last = make(chan *job, depth)
		go runLink(link, i == 0, i == len(links)-1, in, last)
	}
	return c.sendAll(ctx, stop, last, idle)
}

// offer waits with a file's frame. A live one takes the place of the frame that is still waiting.
func (c *chain) offer(frame decoded) {
	if frame.live {
		select {
		case stale := <-c.frames:
			stale.Release()
			c.drops.add(dropBusy, 1)
		default:
		}
	}
	c.frames <- frame
}

// admit gives each frame a job. It takes the job first, so that the frame is the newest when work starts.
func (c *chain) admit(idle <-chan *job, out chan<- *job) {
	defer close(out)
	var bound *plan.Plan
	for j := range idle {
		var more bool
		if j.frame, more = <-c.frames; !more {
			return
		}
		j.err = nil
		if bound == nil || bound.Format != j.frame.Format || c.Pipeline.IsRandom() {
			bound, j.err = c.Pipeline.Bind(stages.Binding{
				Format: j.frame.Format, Fuse: c.Fuse, Seed: int64(c.Seed), Stream: c.attempt.config.Name, Index: j.frame.Index,
			})
		}
		if j.err == nil {
			j.Plan, j.In, j.samples = bound, j.frame.Planes, c.describe(j.samples[:0], j.frame.Frame, bound)
			if j.Out, j.err = j.buffer.Lend(c.attempt.Executor, bound.Bytes(), j.samples); j.err != nil {
				j.err = deviceError{j.err}
			}
		}
		out <- j
	}
}

func (c *chain) describe(samples []tensor.Sample, frame *tensor.Frame, bound *plan.Plan) []tensor.Sample {
	sample := tensor.Sample{Stream: c.attempt.config.Name, Index: frame.Index, PTS: int64(frame.PTS)}
	sample.Width, sample.Height = frame.Format.Upright()
	if !c.attempt.Export {
		sample.Arrival = frame.Arrival.UnixNano()
	}
	for _, row := range bound.Rows {
		sample.ToSource, sample.Region, sample.Drawn = row.ToSource, row.Region, row.Drawn
		samples = append(samples, sample)
	}
	return samples
}

func runLink(link plan.Link, first, last bool, in <-chan *job, out chan<- *job) {
	defer close(out)
	for j := range in {
		if j.err == nil {
			if err := link(&j.Job); err != nil {
				j.err = deviceError{err}
			}
		}
		if onGPU := j.frame.Planes[0].Device != 0; onGPU && last || !onGPU && first {
			j.frame.Release()
		}
		out <- j
	}
}

// sendAll sends results until the first failure. Those behind it are discarded, which keeps a file in order.
func (c *chain) sendAll(ctx context.Context, stop func(), results <-chan *job, idle chan<- *job) (failure error) {
	reported := 0
	for j := range results {
		if failure == nil && !c.attempt.isComplete(c.output) {
			if failure = j.err; failure == nil {
				failure = c.send(ctx, j)
			}
			if failure == nil && j.frame.epoch != reported {
				c.reportFormat(j, reported == 0)
				reported = j.frame.epoch
			}
		} else if errors.Is(j.err, plan.ErrDeviceLost) {
			failure = j.err
		}
		if failure != nil && j.frame.live {
			c.drops.add(dropFailed, 1)
		}
		if failure != nil || c.attempt.complete() {
			stop()
		}
		idle <- j
	}
	return failure
}

func (c *chain) send(ctx context.Context, j *job) error {
	s, image := c.attempt.stream, j.Plan.Output()
	meta := tensor.Metadata{Seq: c.sent.Load(), Run: s.run, Layout: image.Layout(), Color: j.Plan.Color, Samples: j.samples}
	body, err := j.buffer.Seal(meta, image.DType, j.Plan.Shape())
	if err != nil {
		return err
	}
	for {
		err = s.Sink.Send(s.config.Topic(c.Output), meta, body)
		if !errors.Is(err, sink.ErrUnavailable) {
			break
		}
		if j.frame.live || ctx.Err() != nil {
			c.drops.add(dropNATS, 1)
			return nil //nolint:nilerr // a counted drop is no failure
		}
		sleep(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return err
	}
	c.sent.Add(1)
	if c.next = (position{j.frame.lap, j.frame.Index + 1}); s.OnSent != nil {
		s.OnSent(s.published(), j.frame.progress)
	}
	return nil
}
