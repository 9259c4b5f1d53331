package stream

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// decoded is a frame as the source hands it over.
type decoded struct {
	*tensor.Frame
	progress float64
	live     bool // it may be dropped
}

// job carries a frame down the chain. A stream has a fixed number, which bounds its memory and its lag.
type job struct {
	plan.Job
	frame  decoded
	buffer sink.Buffer
	err    error // a failed job skips the remaining links
}

// attempt runs the source once, through a chain of goroutines:
//
//	decode ─▶ admit ─▶ link ─▶ … ─▶ link ─▶ send
//
// Whatever ends it, the source stops first and each goroutine then drains its channel.
func (s *stream) attempt(ctx context.Context, source *ingest.Source) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	links, depth := s.Executor.Chain(s.config.Pipeline.Passes(s.config.Fuse))
	jobs, idle := make([]job, depth), make(chan *job, depth)
	for i := range jobs {
		idle <- &jobs[i]
		defer jobs[i].buffer.Free()
	}

	var running sync.WaitGroup
	var sourceErr error
	frames, admitted := make(chan decoded, 1), make(chan *job, depth)
	running.Go(func() {
		defer close(frames)
		sourceErr = source.Run(ctx, func(frame *tensor.Frame, progress float64) {
			s.offer(frames, decoded{frame, progress, source.Live() && !s.Export})
		})
	})
	running.Go(func() { s.admit(frames, idle, admitted) })
	last := admitted
	for i, link := range links {
		in, out := last, make(chan *job, depth)
		running.Go(func() { runLink(link, i == 0, in, out) })
		last = out
	}
	err := s.sendAll(ctx, stop, last, idle)
	running.Wait()
	return cmp.Or(err, sourceErr)
}

// offer waits with a file's frame. A live one takes the place of the frame that is still waiting.
func (s *stream) offer(frames chan decoded, frame decoded) {
	if frame.live {
		select {
		case stale := <-frames:
			stale.Release()
			s.drops.add(dropBusy, 1)
		default:
		}
	}
	frames <- frame
}

// admit gives each frame a job. It takes the job first, so that the frame is the newest when work starts.
func (s *stream) admit(frames <-chan decoded, idle <-chan *job, out chan<- *job) {
	defer close(out)
	var bound *plan.Plan
	for j := range idle {
		var more bool
		if j.frame, more = <-frames; !more {
			return
		}
		j.err = nil
		if bound == nil || bound.Format != j.frame.Format {
			bound, j.err = s.config.Pipeline.Bind(j.frame.Format, s.config.Fuse)
		}
		if j.err == nil {
			j.Plan, j.In = bound, j.frame.Planes
			if j.Out, j.err = j.buffer.Lend(s.Executor, bound.Output().Bytes()); j.err != nil {
				j.err = deviceError{j.err}
			}
		}
		out <- j
	}
}

func runLink(link plan.Link, readsFrame bool, in <-chan *job, out chan<- *job) {
	defer close(out)
	for j := range in {
		if j.err == nil {
			if err := link(&j.Job); err != nil {
				j.err = deviceError{err}
			}
		}
		if readsFrame {
			j.frame.Release()
		}
		out <- j
	}
}

// sendAll sends results until the first failure. Those behind it are discarded, which keeps a file in order.
func (s *stream) sendAll(ctx context.Context, stop func(), results <-chan *job, idle chan<- *job) (failure error) {
	var reported *plan.Plan
	for j := range results {
		if failure == nil && !s.complete() {
			if failure = j.err; failure == nil {
				failure = s.send(ctx, j)
			}
			if failure == nil && j.Plan != reported {
				s.reportFormat(j.Plan, reported == nil)
				reported = j.Plan
			}
		} else if errors.Is(j.err, plan.ErrDeviceLost) {
			failure = j.err
		}
		if failure != nil && j.frame.live {
			s.drops.add(dropFailed, 1)
		}
		if failure != nil || s.complete() {
			stop()
		}
		idle <- j
	}
	return failure
}

func (s *stream) send(ctx context.Context, j *job) error {
	image := j.Plan.Output()
	sample := tensor.Sample{Stream: s.config.Name, Index: j.frame.Index, PTS: int64(j.frame.PTS), ToSource: j.Plan.ToSource}
	sample.Width, sample.Height = j.frame.Format.Upright()
	if !s.Export {
		sample.Arrival = j.frame.Arrival.UnixNano()
	}
	meta := tensor.Metadata{Seq: s.sent, Run: s.run, Layout: image.Layout(), Color: j.Plan.Color, Samples: []tensor.Sample{sample}}
	body, err := j.buffer.Seal(meta, image.DType, image.Shape())
	if err != nil {
		return err
	}
	for {
		err = s.Sink.Send(s.config.Name, meta, body)
		if !errors.Is(err, sink.ErrUnavailable) {
			break
		}
		if j.frame.live || ctx.Err() != nil {
			s.drops.add(dropNATS, 1)
			return nil //nolint:nilerr // a counted drop is no failure
		}
		sleep(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return err
	}
	s.sent, s.nextIndex = s.sent+1, j.frame.Index+1
	if s.OnSent != nil {
		s.OnSent(s.sent, j.frame.progress)
	}
	return nil
}
