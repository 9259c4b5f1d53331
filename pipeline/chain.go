package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// chain takes an output's frames through a row of goroutines:
//
//	admit ─▶ link ─▶ … ─▶ link ─▶ [ask ─▶] send
type chain struct {
	*output
	attempt    *attempt
	resume     position
	frames     chan decoded
	bound      *plan.Plan
	misfit     int // the last epoch whose frames did not fit the pipeline
	nextGlance time.Time
	failed     atomic.Bool
}

// job carries a frame down the chain. A chain has a fixed number, which bounds its memory and its lag.
type job struct {
	plan.Job
	frame   decoded
	picture *picture
	parcel  *parcel // once it has gone to a detector
	passed  bool
	err     error // a failed job skips the remaining links
}

// hasPlace reports whether there is a tensor to make. A batch may turn a frame away.
func (j *job) hasPlace() bool { return j.err == nil && j.picture.buffer != nil }

func (j *job) decoder() string {
	if j.In[0].Device != 0 {
		return "nvdec"
	}
	return "software"
}

// run returns once frames is closed and drained. It calls stop if the stream cannot go on, or need not.
func (c *chain) run(ctx context.Context, stop func()) error {
	links, depth := c.attempt.Executor.Chain(c.Pipeline.Steps(c.Fuse))
	// With no job to spare, no frame grows stale while it waits for its batch or its detector.
	if c.batcher != nil {
		depth = 1
	} else if c.Pipeline.Detect != nil {
		depth = c.Pipeline.Detect.InFlight
	}
	idle, last := make(chan *job, depth), make(chan *job, depth)
	for range depth {
		idle <- &job{}
	}
	go c.admit(idle, last)
	for i, link := range links {
		in := last
		last = make(chan *job, depth)
		go runLink(c.timed(link, i), i == 0, i == len(links)-1, in, last)
	}
	asking, abandon := context.WithCancel(ctx)
	defer abandon()
	if c.batcher == nil && c.Pipeline.Detect != nil {
		in := last
		last = make(chan *job, depth)
		go c.ask(asking, in, last)
	}
	before := c.passed.Load()
	err := c.sendAll(ctx, func(failed bool) {
		if abandon(); failed || c.attempt.complete() {
			stop()
		}
	}, last, idle)
	if err != nil && c.passed.Load() == before {
		c.attempt.stuck.Store(true)
	}
	return err
}

// offer waits with a file's frame. A live one takes the place of the frame that is still waiting.
func (c *chain) offer(frame decoded) {
	if frame.live {
		select {
		case stale := <-c.frames:
			stale.Release()
			c.meter.waiting.Add(-1)
			c.drops.add(dropBusy)
		default:
		}
	}
	frame.offered = time.Now()
	c.meter.waiting.Add(1)
	c.frames <- frame
}

// admit gives each frame a job. It takes the job first, so that the frame is the newest when work starts.
func (c *chain) admit(idle <-chan *job, out chan<- *job) {
	defer close(out)
	for j := range idle {
		for fits := false; !fits; {
			var more bool
			if j.frame, more = <-c.frames; !more {
				return
			}
			c.meter.waiting.Add(-1)
			c.meter.time(linkWait, j.frame.offered)
			j.picture, j.parcel, j.passed = nil, nil, false
			j.err = c.bind(j.frame.Frame)
			fits = j.err == nil || !c.dropsMisfit(j)
		}
		if j.err == nil {
			j.err = c.prepare(j)
		}
		c.meter.underWay.Add(1)
		out <- j
	}
}

func (c *chain) bind(frame *tensor.Frame) (err error) {
	if c.bound == nil || c.bound.Format != frame.Format || c.Pipeline.IsRandom() {
		c.bound, err = c.Pipeline.Bind(stages.Binding{
			Format: frame.Format, Fuse: c.Fuse, Seed: int64(c.Seed), Stream: c.attempt.config.Name, Index: frame.Index,
		})
	}
	if err != nil {
		return lastingError{err}
	}
	c.hasFitted = true
	c.meter.bound.Store(c.bound)
	return nil
}

// dropsMisfit waits for a camera to go back to a size that the pipeline has worked with.
func (c *chain) dropsMisfit(j *job) bool {
	if !j.frame.live || !c.hasFitted {
		return false
	}
	if c.misfit != j.frame.epoch {
		c.attempt.journal.write(c.log, slog.LevelError, "the pipeline does not fit the camera's new frames", "cause", j.err)
	}
	c.misfit = j.frame.epoch
	c.drops.add(dropFailed)
	j.frame.Release()
	return true
}

func (c *chain) prepare(j *job) (err error) {
	frame := j.frame
	sample := tensor.Sample{Stream: c.attempt.config.Name, Index: frame.Index, PTS: int64(frame.PTS), Damaged: frame.Damaged}
	sample.Width, sample.Height = frame.Format.Upright()
	if !frame.CameraTime.IsZero() {
		sample.Camera = frame.CameraTime.UnixNano()
	}
	if !c.attempt.Export {
		sample.Arrival = frame.Arrival.UnixNano()
	}
	samples := describe(sample, c.bound)
	p := &picture{from: c.output, plan: c.bound, samples: samples, live: frame.live, arrival: frame.Arrival, progress: frame.progress}
	j.Plan, j.In, j.picture = c.bound, frame.Planes, p
	if c.batcher == nil {
		if p.buffer, err = c.pool.Lend(p.extent()); err != nil {
			return deviceError{err}
		}
		p.padded = takeContents(p.buffer).pads(0, p.plan)
	} else if !c.failed.Load() && !c.isComplete() && c.err() == nil { // the frame before is through, since there is one job
		c.batcher.place(p)
	}
	if p.buffer != nil {
		j.Out, j.Padded = p.buffer.Data(), p.padded
	}
	return nil
}

// describe returns a frame's sample for each row.
func describe(sample tensor.Sample, bound *plan.Plan) (samples []tensor.Sample) {
	for _, row := range bound.Rows {
		sample.ToSource, sample.Region, sample.Drawn = row.ToSource, row.Region, row.Drawn
		samples = append(samples, sample)
	}
	return samples
}

func (c *chain) timed(link plan.Link, number int) plan.Link {
	name := fmt.Sprint("pass_", number+1)
	if _, onGPU := c.attempt.Executor.GPU(); onGPU {
		name = [...]string{"upload", "device"}[min(number, 1)]
	}
	return func(job *plan.Job) error {
		defer c.meter.time(name, time.Now())
		return link(job)
	}
}

func runLink(link plan.Link, first, last bool, in <-chan *job, out chan<- *job) {
	defer close(out)
	for j := range in {
		if j.hasPlace() {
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

func (c *chain) ask(ctx context.Context, in <-chan *job, out chan<- *job) {
	defer close(out)
	for j := range in {
		if j.hasPlace() {
			j.parcel = parcelOf(j.picture)
			c.outlet.start(ctx, j.parcel)
		}
		out <- j
	}
}

// sendAll sends results until the first failure. Those behind it are discarded, which keeps a file in order.
func (c *chain) sendAll(ctx context.Context, done func(failed bool), results <-chan *job, idle chan<- *job) (failure error) {
	reported := 0
	for j := range results {
		if failure == nil && !c.isComplete() {
			if failure = j.err; failure == nil {
				if j.frame.epoch != reported {
					c.show(j)
				}
				if j.hasPlace() {
					c.glance(j.picture)
				}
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
			c.drops.add(dropFailed)
		}
		if failure != nil || c.isComplete() {
			c.failed.Store(failure != nil)
			done(failure != nil)
		}
		if j.parcel != nil {
			j.parcel.release()
		}
		if j.picture != nil && j.picture.buffer != nil {
			c.letGo(j)
		}
		c.meter.underWay.Add(-1)
		idle <- j
	}
	return failure
}

// letGo gives a job's buffer to its next user.
func (c *chain) letGo(j *job) {
	p := j.picture
	if c.batcher != nil {
		p.made <- j.passed
	} else if j.err == nil {
		p.buffer.SwapNote(contents{p.plan})
	}
	p.buffer.Release()
}

func (c *chain) send(ctx context.Context, j *job) (err error) {
	if c.batcher == nil {
		if j.parcel == nil {
			j.parcel = parcelOf(j.picture)
		}
		err = c.outlet.finish(ctx, j.parcel)
	} else if !j.hasPlace() {
		err = c.err()
	}
	if j.passed = err == nil; j.passed {
		c.passed.Add(1)
		c.next = position{j.frame.lap, j.frame.Index + 1}
	}
	return err
}
